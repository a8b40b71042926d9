//! What each command does.

mod apply;
mod events;
mod explain;
mod fleet;
pub mod graph;
mod import;
mod inventory;
pub mod ledger;
mod loading;
mod manual;
mod output;
mod provider;
pub mod runs;
mod saved_plan;
mod session;
mod settling;
pub mod setup;
#[cfg(test)]
mod simulation;
mod status;
mod watch;

use anyhow::ensure;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use self::session::{Job, Session};
use crate::{
    Exit,
    cli::{Cli, Command, ConfigArgs, PlanArgs},
    load::{self, Config},
    observed::Observed,
    report::{self, Document, Outcome},
    settings::Settings,
};

pub async fn run(cli: Cli) -> anyhow::Result<Exit> {
    let settings = || Settings::load(&cli.settings);
    match &cli.command {
        Command::Validate(config) => validate(config),
        Command::Render(config) => report::print(&load_nonempty(config)?.render()?).map(|()| Exit::Success),
        Command::Graph(args) => graph::graph(args),
        Command::Explain { kind } => explain::explain(kind.as_deref()),
        Command::Schema => report::print(&format!("{}\n", load::schema::json_schema())).map(|()| Exit::Success),
        Command::Output(args) => output::output(args, &settings()?).await,
        Command::Inventory(args) => inventory::inventory(args, &settings()?).await,
        Command::Plan(args) => plan(args, &settings()?).await,
        Command::Apply(args) => apply::apply(args, &settings()?).await,
        Command::Destroy(args) => apply::destroy(args, &settings()?).await,
        Command::Import(args) => import::import(args, &settings()?).await,
        Command::Watch(args) => watch::watch(args, &settings()?).await,
        Command::Events(args) => events::events(args, &settings()?).await,
        Command::Agent { service } => fleet::agent(*service, &settings()?).await,
        Command::Status { json } => status::status(*json, &settings()?).await,
        Command::Ledger(command) => ledger::run(command, &settings()?).await,
        Command::Runs(args) => runs::run(args, &settings()?).await,
        Command::Fleet(command) => setup::run(command, settings).await,
        Command::Completions { shell } => manual::completions(*shell),
        Command::ManPages { folder } => manual::man_pages(folder),
        Command::Keygen { file } => fleet::keygen(file),
    }
}

fn load_nonempty(args: &ConfigArgs) -> anyhow::Result<Config> {
    let config = load::load(&args.path, &args.variables)?;
    config.notices.iter().for_each(|notice| report::notice(notice));
    ensure!(
        !config.desired.resources.is_empty(),
        "{} declares nothing; to delete a whole stack, use `stackfleet destroy`",
        args.path.display()
    );
    Ok(config)
}

fn validate(args: &ConfigArgs) -> anyhow::Result<Exit> {
    let config = load_nonempty(args)?;
    config.doubts().iter().for_each(|doubt| report::notice(&format!("warning: {doubt}")));
    if let Some((address, field)) = config.awaits.first() {
        report::notice(&format!(
            "Blocks that a data source repeats, such as by `{address}.{field}`, are checked by a plan."
        ));
    }
    let count = config.desired.resources.iter().filter(|resource| resource.lookup.is_none()).count();
    report::print(&format!(
        "The config of `{}` is valid: {}.\n",
        report::printable(&config.origin.stack),
        report::counted(count, "resource")
    ))?;
    leave_to_exit(config);
    Ok(Exit::Success)
}

async fn plan(args: &PlanArgs, settings: &Settings) -> anyhow::Result<Exit> {
    let job = Job::from_config(&args.run, args.destroy, settings).await?;
    let session = Session::look(settings, &job, args.out.is_some()).await?;
    let mut observed = Observed::default();
    let plan = session.plan_from(&job, &mut observed).await?;
    leave_to_exit(observed);

    let outcome = Outcome::planned(&job.config.origin.stack, &plan);
    outcome.publish(args.run.json)?;
    Document::write_all(&args.run.report, || outcome.account(&job.config.desired, &session.ledger))?;
    let blocked = plan.changes.values().filter(|change| !change.blockers.is_empty()).count();
    if let Some(path) = &args.out {
        saved_plan::save(path, job, &plan, &session)?;
        report::notice(&format!("Saved. To carry it out: stackfleet apply {}", path.display()));
    } else {
        leave_to_exit((job, session.ledger));
    }
    ensure!(
        blocked == 0,
        "{} blocked by objects that are not this stack's to delete",
        report::counted(blocked, "delete")
    );
    Ok(if args.detailed_exitcode && !plan.changes.is_empty() { Exit::Changes } else { Exit::Success })
}

/// Freeing a large stack piece by piece takes a tenth of the command's time.
fn leave_to_exit<T>(data: T) {
    std::mem::forget(data);
}

/// Fires at the first Ctrl-C or SIGTERM. A second one ends the process.
fn stop_signal() -> anyhow::Result<CancellationToken> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let stop = CancellationToken::new();
    let fired = stop.clone();
    tokio::spawn(async move {
        for _ in 0..2 {
            tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
            fired.cancel();
        }
        std::process::exit(130);
    });
    Ok(stop)
}
