//! `apply` and `destroy`: take the stack, plan, get consent, execute, report.

use std::io::BufRead;

use anyhow::{bail, ensure};
use itertools::Itertools;
use stackfleet_schemas::Address;
use tokio_util::sync::CancellationToken;

use super::{
    saved_plan::{self, Promise},
    session::{Job, Session, holding},
    settling::settled_plan,
};
use crate::{
    Exit,
    cli::{ApplyArgs, DestroyArgs, RunArgs},
    execute::{self, Run},
    ledger::{Record, Writer, unix_time},
    plan::Plan,
    report::{self, Document, Feed, Outcome, Progress},
    settings::Settings,
};

/// What the user has agreed to before seeing the plan.
struct Consent<'a> {
    unasked: bool,
    /// `*` stands for every address.
    data_loss: &'a [Address],
    /// A saved plan, which this one must equal.
    promise: Option<Promise>,
}

pub async fn apply(args: &ApplyArgs, settings: &Settings) -> anyhow::Result<Exit> {
    let (job, promise) = match saved_plan::open(&args.run, settings)? {
        Some((job, promise)) => (job, Some(promise)),
        None => (Job::from_config(&args.run, false, settings).await?, None),
    };
    let consent =
        Consent { unasked: args.auto_approve || promise.is_some(), data_loss: &args.allow_data_loss, promise };
    run(&args.run, settings, job, consent).await
}

pub async fn destroy(args: &DestroyArgs, settings: &Settings) -> anyhow::Result<Exit> {
    let consent = Consent { unasked: args.auto_approve, data_loss: &[], promise: None };
    run(&args.run, settings, Job::from_config(&args.run, true, settings).await?, consent).await
}

async fn run(args: &RunArgs, settings: &Settings, job: Job, consent: Consent<'_>) -> anyhow::Result<Exit> {
    holding(settings, &job.config.origin, async |backend, ledger, writer| {
        let session = Session::start(settings, backend, &job, ledger, !job.options.destroy).await?;
        let plan = settled_plan(&session, &job, writer).await?;
        approve(args, &session, &job, &plan, &consent)?;
        let command = if job.options.destroy { "destroy" } else { "apply" };
        let (outcome, result) = carry_out(command, &session, &job, &plan, writer, super::stop_signal()?).await;
        // An error before the first step leaves nothing to report but itself.
        if result.is_ok() || outcome.has_begun() {
            outcome.publish(args.json)?;
            Document::write_all(&args.report, || outcome.account(&job.config.desired, &session.ledger))?;
        }
        result.map(|()| if outcome.succeeded() { Exit::Success } else { Exit::Failure })
    })
    .await
}

fn approve(args: &RunArgs, session: &Session, job: &Job, plan: &Plan, consent: &Consent<'_>) -> anyhow::Result<()> {
    if let Some(promise) = &consent.promise {
        promise.check(plan, session)?;
    }
    if plan.changes.is_empty() {
        return Ok(());
    }
    let shown = Outcome::planned(&job.config.origin.stack, plan).text();
    match (args.json, consent.unasked) {
        (false, _) => report::print(&shown)?,
        (true, false) => anstream::eprint!("{shown}"),
        (true, true) => {}
    }
    execute::check(plan, &session.hands)?;

    let everything = Address::from_iter(["*"]);
    let allowed = |address: &Address| {
        job.options.destroy || consent.data_loss.iter().any(|each| *each == everything || each.contains(address))
    };
    let losses = plan
        .changes
        .iter()
        .filter(|(address, change)| change.data_loss.is_some() && !allowed(address))
        .map(|(address, _)| address)
        .collect_vec();
    if consent.unasked {
        let listed = losses.iter().take(10).join(", ");
        ensure!(
            losses.is_empty(),
            "nothing was changed: this plan has {} with data loss ({listed}); consent with --allow-data-loss, or --allow-data-loss=ADDRESS",
            report::counted(losses.len(), "step")
        );
        return Ok(());
    }
    let warning = if losses.is_empty() {
        String::new()
    } else {
        format!(", including {} with data loss", report::counted(losses.len(), "step"))
    };
    anstream::eprint!(
        "\n{} `{}`{warning}? Only `yes` goes on: ",
        if job.options.destroy { "Destroy" } else { "Apply this to" },
        report::printable(&job.config.origin.stack)
    );
    match std::io::stdin().lock().lines().next().transpose()? {
        Some(answer) if answer.trim() == "yes" => Ok(()),
        Some(_) => bail!("cancelled; nothing was changed"),
        None => {
            anstream::eprintln!();
            bail!("nothing was changed: there is nobody to ask; use --auto-approve")
        }
    }
}

/// Executes `plan`, and tells of it as it goes. Returns what became of it, and the error that cut it short.
pub(super) async fn carry_out<'a>(
    command: &'static str,
    session: &Session,
    job: &'a Job,
    plan: &'a Plan,
    writer: &mut dyn Writer,
    stop: CancellationToken,
) -> (Outcome<'a>, anyhow::Result<()>) {
    let Session { hands, key, ledger, tuning, .. } = session;
    let origin = &job.config.origin;
    let started_at = unix_time();
    let mut progress = Progress::new(&origin.stack, plan);
    let feed = Feed::start(hands, &origin.stack, plan, command, writer.epoch());
    let header = Some(session.header(origin)).filter(|header| ledger.header.as_ref() != Some(header));
    let mut result = Ok(plan.outputs.clone());
    let has_records = !plan.records.is_empty() || !plan.abandonment.is_empty();
    if !plan.steps.is_empty() || has_records || (header.is_some() && ledger.binding().is_some()) {
        let run = Run { stack: &origin.stack, plan, hands, key, parallelism: tuning.parallelism, stop };
        let mut tell = |event| {
            feed.tell(&event);
            progress.show(event);
        };
        result = execute::execute(run, writer, header.map(Record::Header).into_iter().collect(), &mut tell).await;
    }
    let outcome = progress.finish(result.as_ref().cloned().unwrap_or_default());
    if result.is_ok() || outcome.has_begun() {
        let succeeded = result.is_ok() && outcome.succeeded();
        let run = outcome.past_run(command, started_at, succeeded, &job.config.desired, ledger);
        if let Err(error) = writer.remember(run).await {
            report::notice(&format!("This run is missing from `stackfleet runs`: {error:#}"));
        }
    }
    feed.finish(&outcome, result.as_ref().err()).await;
    (outcome, result.map(drop))
}
