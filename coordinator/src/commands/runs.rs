//! `runs`: who applied a stack and when, and what came of it.

use std::time::{Duration, UNIX_EPOCH};

use anyhow::Context;
use clap::Args;
use stackfleet_schemas::{Json, json, plain, subject::RUNS_KEPT};

use super::ledger::StackArgs;
use crate::{
    Exit,
    ledger::history::PastRun,
    report::{self, Document, counted, table},
    settings::Settings,
};

#[derive(Args)]
pub struct RunsArgs {
    #[command(flatten)]
    stack: StackArgs,
    /// Show this run's report
    #[arg(long, value_name = "ID")]
    show: Option<u64>,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
    /// Also write the run's report as HTML or Markdown, by the file's ending
    #[arg(long, value_name = "FILE", requires = "show")]
    report: Vec<Document>,
}

pub async fn run(args: &RunsArgs, settings: &Settings) -> anyhow::Result<Exit> {
    let (stack, store) = args.stack.open(settings).await?;
    let runs = store.runs(&stack).await?;
    let text = match args.show {
        Some(id) => {
            let run = runs.iter().rfind(|run| run.id == id);
            let run = run.with_context(|| format!("`{stack}` has no run {id}; its last {RUNS_KEPT} are kept"))?;
            Document::write_all(&args.report, || run.report.clone())?;
            if args.json { report::json_text(&document(run, "report", &run.report)) } else { page(run)? }
        }
        None if args.json => {
            let runs = runs.iter().rev().map(|run| document(run, "summary", &run.report["summary"]));
            report::json_text(&json!({"stack": stack, "runs": runs.collect::<Json>()}))
        }
        None => {
            let row = |run: &PastRun| {
                let headline = plain(&run.report["headline"]);
                [run.id.to_string(), time(run.started_at), run.command.clone(), run.who.clone(), headline]
            };
            table(["ID", "STARTED", "COMMAND", "WHO", "RESULT"], runs.iter().rev().map(row))
        }
    };
    report::print(&text).map(|()| Exit::Success)
}

fn time(seconds: u64) -> String {
    const END_OF_YEAR_9999: u64 = 253_402_300_799;
    humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_secs(seconds.min(END_OF_YEAR_9999))).to_string()
}

fn document(run: &PastRun, name: &str, details: &Json) -> Json {
    json!({
        "id": run.id,
        "command": run.command,
        "who": run.who,
        "started": time(run.started_at),
        "finished": time(run.finished_at),
        "succeeded": run.succeeded,
        "omitted": run.omitted,
        name: details,
    })
}

fn page(run: &PastRun) -> anyhow::Result<String> {
    if run.omitted > 0 {
        report::notice(&format!(
            "The report was too large to keep whole, and lacks {}.",
            counted(run.omitted, "change")
        ));
    }
    let title = format!("Run {}: {} by {} at {}", run.id, run.command, run.who, time(run.started_at));
    Ok(format!("{}\n{}", report::printable(&title), Document::as_text(&run.report)?))
}
