//! `stackfleet import`: write a config for what exists, or take over what a config describes. It never writes to the cloud.

use std::{fs, io::Write, path::Path};

use anyhow::{Context, ensure};
use itertools::Itertools;
use stackfleet_schemas::{Address, event::Action, json};

use super::{
    loading,
    session::{Job, Session, holding},
};
use crate::{
    Exit,
    cli::{ConfigArgs, ImportArgs},
    import::{self, Draft, Notes, tfstate::State},
    ledger::{Ledger, Record, Writer},
    load::{self, Config, Origin},
    model::Desired,
    observed::Observed,
    plan::{Options, Plan},
    report,
    settings::Settings,
};

pub async fn import(args: &ImportArgs, settings: &Settings) -> anyhow::Result<Exit> {
    if args.declared {
        declared(args, settings).await
    } else if let Some(state) = &args.tfstate {
        terraform(args, state, settings).await
    } else if args.openstack_config.is_empty() {
        cloud(args, settings).await
    } else {
        ansible(args)
    }
}

async fn cloud(args: &ImportArgs, settings: &Settings) -> anyhow::Result<Exit> {
    let path = &args.config.path;
    let state = if path.is_file() { path.clone() } else { path.join("terraform.tfstate") };
    ensure!(
        !state.is_file() || state.extension().is_none_or(|ending| ending != "tfstate"),
        "to take over what Terraform manages, run `stackfleet import --tfstate {}` in the folder of its .tf files",
        state.display()
    );
    let origin = new_config(path)?;
    let mut job = Job { config: Config::saved(origin.clone(), Desired::default()), options: Options::default() };
    holding(settings, &origin, async |backend, ledger, writer| {
        ensure!(
            ledger.binding().is_none(),
            "the stack `{}` exists already; import into a folder of another name",
            origin.stack
        );
        let mut session = Session::start(settings, backend, &job, ledger, false).await?;
        let mut observed = Observed::default();
        let draft = import::from_cloud(&session.hands, &args.filter, &mut observed).await?;
        write_files(&draft, &args.config.path)?;
        let owned = async {
            job.config = super::load_nonempty(&args.config)?;
            for resource in &mut job.config.desired.resources {
                resource.controls.import = draft.ids.get(&resource.address).cloned();
            }
            take_over(&mut session, &mut job, &mut observed, writer, |_| true).await
        };
        let advice =
            "The files are written, but the ledger is not. Mend them, then run `stackfleet import --declared`.";
        let owned = owned.await.inspect_err(|_| report::notice(advice))?;
        publish(args, draft.files.keys().collect(), Some(&owned), &draft.notes)
    })
    .await
}

async fn declared(args: &ImportArgs, settings: &Settings) -> anyhow::Result<Exit> {
    let mut job = existing_config(args, settings).await?;
    let is_wanted = |address: &Address| args.target.is_empty() || args.target.iter().any(|each| each.contains(address));
    holding(settings, &job.config.origin.clone(), async |backend, ledger, writer| {
        let mut session = Session::start(settings, backend, &job, ledger, true).await?;
        let owned = take_over(&mut session, &mut job, &mut Observed::default(), writer, is_wanted).await?;
        publish(args, Vec::new(), Some(&owned), &Notes::default())
    })
    .await
}

async fn terraform(args: &ImportArgs, state: &Path, settings: &Settings) -> anyhow::Result<Exit> {
    let mut notes = Notes::default();
    let state = State::read(state, &mut notes)?;
    let mut job = existing_config(args, settings).await?;
    job.config.foreign_state = None;
    holding(settings, &job.config.origin.clone(), async |backend, ledger, writer| {
        let mut session = Session::start(settings, backend, &job, ledger, true).await?;
        let (mut observed, key) = (Observed::default(), session.key.seal_key());
        let resources = &mut job.config.desired.resources;
        let theirs = state.assign(resources, (&session.hands, &key), &mut observed, &mut notes).await?;
        let owned = take_over(&mut session, &mut job, &mut observed, writer, |each| theirs.contains(each)).await?;
        publish(args, Vec::new(), Some(&owned), &notes)
    })
    .await
}

fn ansible(args: &ImportArgs) -> anyhow::Result<Exit> {
    let draft = import::ansible::convert(&args.openstack_config)?;
    new_config(&args.config.path)?;
    write_files(&draft, &args.config.path)?;
    let loaded = load::load(&args.config.path, &args.config.variables);
    let exit = publish(args, draft.files.keys().collect(), None, &draft.notes)?;
    loaded.inspect_err(|_| report::notice("The files are written, but need attention:")).map(|_| exit)
}

async fn existing_config(args: &ImportArgs, settings: &Settings) -> anyhow::Result<Job> {
    let config = loading::completed(super::load_nonempty(&args.config)?, &args.config, settings).await?;
    Ok(Job { config, options: Options::default() })
}

/// Makes the folder if need be. Files that are there already would become part of the config.
fn new_config(path: &Path) -> anyhow::Result<Origin> {
    fs::create_dir_all(path).with_context(|| format!("cannot make the folder {}", path.display()))?;
    ensure!(
        load::stack_of_folder(path).is_none(),
        "{} holds a config already; import into another folder, or take over what that one describes with --declared",
        path.display()
    );
    let folder = path.canonicalize()?;
    let stack = folder.file_name().unwrap_or_default().to_string_lossy().into_owned();
    Ok(Origin { stack, folder, ..Origin::default() })
}

fn write_files(draft: &Draft, folder: &Path) -> anyhow::Result<()> {
    if draft.files.is_empty() {
        draft.notes.show();
        anyhow::bail!("there is nothing to import");
    }
    for (name, text) in &draft.files {
        let path = folder.join(name);
        let written = fs::File::create_new(&path).and_then(|mut file| file.write_all(text.as_bytes()));
        written.with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}

struct Owned {
    /// The entries that were not the stack's own before.
    addresses: Vec<Address>,
    /// What an apply would do now.
    plan: Plan,
}

/// Enters the object of each wanted declaration in the ledger, as if the stack had made it.
async fn take_over(
    session: &mut Session,
    job: &mut Job,
    observed: &mut Observed,
    writer: &mut dyn Writer,
    is_wanted: impl Fn(&Address) -> bool,
) -> anyhow::Result<Owned> {
    let before = session.ledger.clone();
    let found = session.plan_from(job, observed).await?;
    let is_kept = |address: &Address| found.changes.get(address).is_none_or(|change| change.action != Action::Replace);
    let declared = job.config.desired.resources.iter().filter(|resource| resource.lookup.is_none());
    let wanted = declared.map(|resource| resource.address.clone()).filter(is_wanted).collect_vec();
    for address in &wanted {
        let records = found.records.get(address).filter(|_| is_kept(address));
        records.into_iter().flatten().for_each(|record| session.ledger.apply(record.clone()));
        session.ledger.entries.entry(address.clone()).and_modify(|entry| entry.adopted = false);
    }

    // Once more as every later run will see it, with only the ledger to go by.
    job.config.desired.resources.iter_mut().for_each(|resource| resource.controls.import = None);
    let plan = session.plan_from(job, observed).await?;
    let settled = wanted.iter().filter(|address| !plan.changes.contains_key(address));
    settled
        .filter_map(|address| plan.records.get(address))
        .flatten()
        .for_each(|record| session.ledger.apply(record.clone()));

    let header = session.header(&job.config.origin);
    writer.commit([Record::Header(header)].into_iter().chain(difference(&before, &session.ledger)).collect()).await?;
    let is_own = |ledger: &Ledger, address: &Address| ledger.entries.get(address).is_some_and(|entry| !entry.adopted);
    let addresses = wanted.into_iter().filter(|address| is_own(&session.ledger, address) && !is_own(&before, address));
    Ok(Owned { addresses: addresses.sorted().collect(), plan })
}

fn difference(before: &Ledger, after: &Ledger) -> Vec<Record> {
    let changed = after.entries.values().filter(|entry| before.entries.get(&entry.address) != Some(entry));
    let gone = before.entries.keys().filter(|address| !after.entries.contains_key(address));
    changed.cloned().map(Record::Put).chain(gone.cloned().map(Record::Remove)).collect()
}

fn publish(args: &ImportArgs, files: Vec<&String>, owned: Option<&Owned>, notes: &Notes) -> anyhow::Result<Exit> {
    let ConfigArgs { path, .. } = &args.config;
    let spelled = |addresses: &mut dyn Iterator<Item = &Address>| addresses.map(Address::to_string).collect_vec();
    let taken = spelled(&mut owned.iter().flat_map(|owned| &owned.addresses));
    let pending = spelled(&mut owned.iter().flat_map(|owned| owned.plan.changes.keys()));
    if args.json {
        let document = json!({"files": files, "owned": taken, "pending": pending, "left_out": notes.json()});
        return report::print(&report::json_text(&document)).map(|()| Exit::Success);
    }
    notes.show();
    let mut lines = files.iter().map(|name| format!("Wrote {}", path.join(name).display())).collect_vec();
    let next = match pending.len() {
        0 => "The plan is empty".to_owned(),
        count => format!("`stackfleet plan` shows {}", report::counted(count, "change")),
    };
    lines.push(match owned {
        Some(_) => format!("The stack took over {}. {next}.", report::counted(taken.len(), "resource")),
        None => {
            "`stackfleet plan` compares it with the cloud, and `stackfleet import --declared` takes over what is there."
                .to_owned()
        }
    });
    report::print(&lines.iter().map(|line| report::printable(line) + "\n").join("")).map(|()| Exit::Success)
}
