//! What an HCL config says about its cloud and its past, checked before anything is planned.

use anyhow::{bail, ensure};
use stackfleet_schemas::{kinds, message::Question};

use crate::{
    ledger::Ledger,
    link::Hands,
    load::Config,
    model::{Login, Resource},
    observed::Observed,
    settings::Settings,
};

/// Going on without Terraform's IDs could make a second copy of each object that has no name.
pub fn refuse_foreign_state(config: &Config, ledger: &Ledger) -> anyhow::Result<()> {
    match &config.foreign_state {
        Some(state) if ledger.header.is_none() => bail!(
            "Terraform may already manage this config, by {state}, and going on could duplicate its objects. Take them over \
             with `stackfleet import --tfstate FILE` (`tofu state pull` writes a backend's state); if there are none, remove it"
        ),
        _ => Ok(()),
    }
}

/// The fleet knows a ledger by its stack's name alone, and many a folder is called `prod` or `terraform`.
pub fn refuse_other_folder(Config { origin, desired, .. }: &Config, ledger: &Ledger) -> anyhow::Result<()> {
    let Some(header) = ledger.binding().filter(|_| !origin.is_named) else { return Ok(()) };
    let is_known = |resource: &Resource| {
        [&resource.address].into_iter().chain(&resource.controls.formerly).any(|it| ledger.entries.contains_key(it))
    };
    let other = match &header.folder {
        Some(folder) if *folder != origin.folder.display().to_string() => folder,
        // The ledger is a YAML config's, or has just moved here.
        None if origin.is_hcl && !desired.resources.iter().any(is_known) => "another config",
        _ => return Ok(()),
    };
    bail!(
        "the fleet's stack `{}` was applied from {other}, and this config could delete what that declares; {} with a \
         name of its own, or with that stack's if it is the same config",
        origin.stack,
        origin.how_to_name("NAME")
    )
}

/// As in Terraform, a provider block wins over the environment.
pub fn settings_for(login: &Login, settings: &Settings) -> anyhow::Result<Settings> {
    // The ironic provider has no `cloud` argument, so there the settings must name it.
    let is_only_ironic = login.options.keys().all(|name| name.starts_with("baremetal_"));
    ensure!(
        settings.nats().is_none()
            || login.options.is_empty()
            || login.cloud.is_some()
            || (is_only_ironic && settings.cloud.is_some()),
        "in the fleet the agents log in, and a provider block's credentials are never sent; so that this is the cloud \
         that you mean, name the agents' with `cloud = \"NAME\"` in the block, or for an ironic \
         block with --os-cloud (`stackfleet status` shows the name)"
    );
    let mut settings = settings.clone();
    // A block with an address of its own does not mean the cloud that `OS_CLOUD` names.
    settings.cloud = login.cloud.clone().or(settings.cloud.filter(|_| !login.options.contains_key("auth_url")));
    settings.region = login.region.clone().or(settings.region);
    Ok(settings)
}

/// The agents' own project is where objects go unless they name one.
pub async fn refuse_other_project(login: &Login, hands: &Hands) -> anyhow::Result<()> {
    let (id, name) = (login.options.get("project_id"), login.options.get("project_name"));
    let (Some(wanted), Some(kind)) = (id.or(name), kinds::named("project")) else { return Ok(()) };
    let (own, region) = (hands.cloud.caller.project.clone().unwrap_or_default(), &hands.cloud.place.region);
    let mut observed = Observed::default();
    if id.is_none() && !own.is_empty() {
        hands.observe([(region.clone(), [Question::ById(kind, own.clone())].into())].into(), &mut observed).await?;
    }
    let found = observed.object(kind, region, &own).map_or(own.as_str(), |project| project.text("name"));
    ensure!(
        found == wanted,
        "the provider block is for the project `{wanted}`, and the agents work in `{found}`; take the project out of \
         the block and give each resource its `tenant_id`, or run without the fleet"
    );
    Ok(())
}
