//! `ledger`: looking at a stack's ledger, and changing it without touching the cloud.

use anyhow::{Context, ensure};
use clap::{Args, Subcommand, ValueEnum};
use itertools::Itertools;
use stackfleet_agents::fleet::Nats;
use stackfleet_schemas::{Address, Json, json};

use crate::{
    Exit,
    cli::ConfigArgs,
    ledger::{
        Entry, Ledger, Record, Store,
        file::{self, FileStore},
        kv::KvStore,
        moving::{End, move_ledger},
        this_process,
    },
    load,
    report::{self, counted, table},
    settings::Settings,
};

#[derive(Subcommand)]
pub enum LedgerCommand {
    /// List the objects that are the stack's
    Show {
        #[command(flatten)]
        stack: StackArgs,
        /// Print one JSON document
        #[arg(long)]
        json: bool,
    },
    /// Drop entries from the ledger, and leave their objects in the cloud
    Forget {
        #[command(flatten)]
        stack: StackArgs,
        /// This address, and what lies under it
        #[arg(long, value_name = "ADDRESS", required = true)]
        target: Vec<Address>,
    },
    /// Print the ledger as a ledger file
    Export(StackArgs),
    /// Move the ledger between the config's folder and the fleet; runs against the old place are then refused
    Move {
        #[command(flatten)]
        stack: StackArgs,
        /// Where it is to live
        #[arg(long)]
        to: Home,
    },
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Home {
    File,
    Fleet,
}

#[derive(Args)]
pub struct StackArgs {
    #[command(flatten)]
    config: ConfigArgs,
    /// The stack's name, so that no config is read; PATH is then only the folder of a ledger file
    #[arg(long, value_name = "NAME")]
    stack: Option<String>,
}

impl StackArgs {
    /// The stack's name, and where its ledger is in process.
    fn locate(&self) -> anyhow::Result<(String, FileStore)> {
        let path = &self.config.path;
        if let Some(stack) = &self.stack {
            ensure!(path.is_dir(), "with --stack, {} must be a folder", path.display());
            return Ok((stack.clone(), FileStore { folder: std::path::absolute(path)? }));
        }
        let origin = load::load(path, &self.config.variables)?.origin;
        Ok((origin.stack, FileStore { folder: origin.folder }))
    }

    /// The stack's name, and the store that a run would use.
    pub async fn open(&self, settings: &Settings) -> anyhow::Result<(String, Box<dyn Store>)> {
        let (stack, file) = self.locate()?;
        Ok(match settings.nats() {
            Some(options) => (stack, Box::new(KvStore { nats: Nats::connect(&options).await? })),
            None => (stack, Box::new(file)),
        })
    }

    async fn read(&self, settings: &Settings) -> anyhow::Result<Ledger> {
        let (stack, store) = self.open(settings).await?;
        let ledger = store.read(&stack).await?;
        let place = if settings.nats().is_some() { "the fleet" } else { "its folder" };
        ensure!(ledger.header.is_some(), "the stack `{stack}` has no ledger in {place}");
        Ok(ledger)
    }
}

pub async fn run(command: &LedgerCommand, settings: &Settings) -> anyhow::Result<Exit> {
    let text = match command {
        LedgerCommand::Show { stack, json: false } => listing(&stack.read(settings).await?),
        LedgerCommand::Show { stack, json: true } => report::json_text(&document(&stack.read(settings).await?)),
        LedgerCommand::Export(stack) => {
            report::escaped(String::from_utf8(file::contents(&stack.read(settings).await?)?)?)
        }
        LedgerCommand::Forget { stack, target } => forget(stack, target, settings).await?,
        LedgerCommand::Move { stack, to } => relocate(stack, *to, settings).await?,
    };
    report::print(&text).map(|()| Exit::Success)
}

fn listing(ledger: &Ledger) -> String {
    let row = |entry: &Entry| {
        let remarks =
            [(entry.adopted, "adopted"), (entry.protect, "protected"), (entry.digest.is_empty(), "unfinished")];
        [
            entry.address.to_string(),
            entry.kind.to_string(),
            entry.region.to_string(),
            entry.id().unwrap_or("(create sent)").to_owned(),
            remarks.iter().filter(|(holds, _)| *holds).map(|(_, word)| word).join(", "),
        ]
    };
    table(["ADDRESS", "KIND", "REGION", "ID", "REMARKS"], ledger.entries.values().map(row))
}

fn document(ledger: &Ledger) -> Json {
    let entries = ledger.entries.values().map(|entry| {
        json!({
            "address": entry.address.to_string(),
            "kind": entry.kind,
            "region": entry.region,
            "id": entry.id(),
            "adopted": entry.adopted,
            "protect": entry.protect,
        })
    });
    let header = json!(ledger.header);
    json!({"stack": header["stack"], "place": header["place"], "entries": entries.collect::<Json>()})
}

async fn forget(args: &StackArgs, targets: &[Address], settings: &Settings) -> anyhow::Result<String> {
    let (stack, store) = args.open(settings).await?;
    let (ledger, mut writer) = store.lock(&stack, this_process()).await?;
    let work = async {
        let mut forgotten = Vec::new();
        for target in targets {
            let under = ledger.entries.keys().filter(|address| target.contains(address)).collect_vec();
            ensure!(!under.is_empty(), "the ledger of `{stack}` has nothing at {target}, so nothing was forgotten");
            forgotten.extend(under);
        }
        let forgotten = forgotten.into_iter().unique().collect_vec();
        writer.commit(forgotten.iter().map(|address| Record::Remove((*address).clone())).collect()).await?;
        Ok(forgotten.iter().map(|address| report::printable(&format!("forgot {address}")) + "\n").collect())
    };
    let result = work.await;
    writer.release().await.and(result)
}

async fn relocate(args: &StackArgs, home: Home, settings: &Settings) -> anyhow::Result<String> {
    let (stack, folder) = args.locate()?;
    let options = settings.nats().context("a move needs the fleet's NATS: give --nats URL, or set `nats`")?;
    let fleet = KvStore { nats: Nats::connect(&options).await? };
    let (in_folder, mut folder_writer) = folder.lock_even_if_moved(&stack, this_process()).await?;
    let (in_fleet, mut fleet_writer) = fleet.lock_even_if_moved(&stack, this_process()).await?;

    let file = End { name: "a file in its config's folder", ledger: &in_folder, writer: &mut *folder_writer };
    let fleet = End { name: "the fleet", ledger: &in_fleet, writer: &mut *fleet_writer };
    let (from, to) = match home {
        Home::Fleet => (file, fleet),
        Home::File => (fleet, file),
    };
    let said =
        format!("Moved the ledger of `{stack}` to {}: {}.", to.name, counted(from.ledger.entries.len(), "object"));
    let moved = move_ledger(from, to).await;
    moved.and(fleet_writer.release().await).and(folder_writer.release().await)?;
    Ok(report::printable(&said) + "\n")
}
