//! `stackfleet output`.

use anyhow::{Context, bail};
use itertools::Itertools;
use stackfleet_schemas::{Json, plain};

use super::session::{Job, Session};
use crate::{Exit, cli::OutputArgs, report, settings::Settings};

pub async fn output(args: &OutputArgs, settings: &Settings) -> anyhow::Result<Exit> {
    let mut job = Job::as_is(&args.config, settings, |_| false).await?;
    let declared = &mut job.config.desired.outputs;
    if let Some(name) = &args.name {
        let names = declared.keys().join(", ");
        *declared = [declared
            .remove_entry(name)
            .with_context(|| format!("the config has no output `{name}`; it has: {names}"))?]
        .into();
    }
    let outputs = Session::look(settings, &job, false).await?.plan(&job).await?.outputs;
    if let Some((name, missing)) = outputs.iter().find_map(|(name, term)| Some((name, term.attributes().pop()?.0))) {
        bail!("the output `{name}` needs `{missing}`, which does not exist yet; apply first");
    }

    let named = outputs.values().find_map(|term| term.known()).filter(|_| args.name.is_some());
    let shown = report::shown_outputs(&outputs);
    report::print(&match (named, args.json) {
        (Some(value), true) => report::json_text(value),
        (Some(value), false) => plain(value).lines().map(|line| report::printable(line) + "\n").collect(),
        (None, true) => report::json_text(&Json::from(shown)),
        (None, false) => {
            shown.iter().map(|(name, value)| report::printable(&format!("{name} = {value}")) + "\n").collect()
        }
    })?;
    Ok(Exit::Success)
}
