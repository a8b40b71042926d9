//! Loading a config whose `count` or `for_each` comes from a data source: load and observe take turns.

use std::mem::take;

use anyhow::Context;

use super::session::{Job, Session};
use crate::{
    cli::ConfigArgs,
    load::{self, Config, hcl::Facts},
    model::{Resource, Term},
    plan::{Options, Selection},
    settings::Settings,
};

/// `config` as it is once the cloud has answered what it awaits.
pub async fn completed(mut config: Config, args: &ConfigArgs, settings: &Settings) -> anyhow::Result<Config> {
    config.forget_documents();
    let mut facts = Facts::new();
    while !config.awaits.is_empty() {
        let awaits = take(&mut config.awaits);
        let name = |(address, field): &(_, String)| format!("{address}.{field}");
        config.desired.outputs =
            awaits.iter().map(|it| (name(it), Term::Attribute(it.0.clone(), it.1.clone()))).collect();
        // What the data sources depend on is looked at too: if it is missing, their answers are yet to change.
        let sources = config.desired.resources.iter().filter(|each| each.lookup.is_some());
        let selection = Selection::Exactly(sources.flat_map(Resource::needs).cloned().collect());
        config.foreign_state = None;
        let job = Job { config, options: Options { as_is: true, selection, ..Options::default() } };
        let answers = Session::look(settings, &job, false).await?.plan(&job).await?.outputs;
        for attribute in awaits {
            let answer = answers.get(&name(&attribute)).and_then(Term::known).with_context(|| {
                format!(
                    "`{}` decides what the config declares, and is not known until something else has been applied; \
                     apply the config without the blocks that it repeats first",
                    name(&attribute)
                )
            })?;
            facts.insert(attribute, answer.clone());
        }
        config = load::load_knowing(&args.path, &args.variables, &facts)?;
    }
    Ok(config)
}
