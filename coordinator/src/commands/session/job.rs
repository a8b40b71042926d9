//! A config, and what is to be done with it.

use crate::{
    cli::{ConfigArgs, RunArgs},
    commands::{load_nonempty, loading},
    load::{self, Config},
    model::Resource,
    plan::{Options, Selection},
    settings::Settings,
};

/// What the user asked for.
pub struct Job {
    pub config: Config,
    pub options: Options,
}

impl Job {
    pub async fn from_config(args: &RunArgs, destroy: bool, settings: &Settings) -> anyhow::Result<Self> {
        let config = if destroy {
            load::load(&args.config.path, &args.config.variables)?
        } else {
            loading::completed(load_nonempty(&args.config)?, &args.config, settings).await?
        };
        let selection = if args.target.is_empty() { Selection::All } else { Selection::Under(args.target.clone()) };
        Ok(Self {
            config,
            options: Options { destroy, skip_refresh: !args.refresh, rekey: args.rekey, as_is: false, selection },
        })
    }

    /// To look at the `wanted` resources, and the outputs, as they are.
    pub async fn as_is(
        args: &ConfigArgs,
        settings: &Settings,
        wanted: impl Fn(&&Resource) -> bool,
    ) -> anyhow::Result<Self> {
        let config = loading::completed(load_nonempty(args)?, args, settings).await?;
        let selection = Selection::Exactly(
            config.desired.resources.iter().filter(wanted).map(|each| each.address.clone()).collect(),
        );
        Ok(Self { config, options: Options { as_is: true, selection, ..Options::default() } })
    }
}
