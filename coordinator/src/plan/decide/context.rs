//! What a declaration takes from the cloud that it is planned for: a service, and the caller's scope.

use itertools::Itertools;
use stackfleet_schemas::{Json, field::Fallback, message::Question};

use crate::{
    model::{Resource, Term, Terms},
    plan::{Halt, view::View},
};

/// Whether the cloud has the kind's service, in a version that has the declared fields.
pub(super) fn check_service(view: &View<'_>, resource: &Resource, region: &str) -> Result<(), Halt> {
    let Some(api) = resource.kind.api else { return Ok(()) };
    if !view.cloud.offers(resource.kind, region) {
        let regions = view.cloud.caller.apis.keys().join(", ");
        let error = resource
            .error("", format!("a {} needs {api}, which the catalog does not list in region {region}", resource.kind));
        let help = format!(
            "remove the entry, use a region that has it (the regions are {regions}), or set `TYPE_endpoint_override` in clouds.yaml"
        );
        return Err(error.help(help).into());
    }
    for (name, since) in resource.fields.keys().filter_map(|name| Some((name, resource.kind.field(name)?.since?))) {
        view.ask(region, Question::NewestMicroversion(api))?;
        if let Some(newest) = view.observed.newest_microversion(region, api).filter(|newest| *newest < since) {
            return Err(resource
                .error(name, format!("`{name}` needs {api} microversion {since}, and this cloud has {newest}"))
                .into());
        }
    }
    Ok(())
}

pub fn callers(view: &View<'_>, fallback: &Fallback) -> Option<Json> {
    view.cloud.caller.scope(fallback).map(Json::from)
}

pub(super) fn add_callers_scope(view: &View<'_>, resource: &Resource, terms: &mut Terms) -> Result<(), Halt> {
    for field in resource.kind.fields.iter().filter(|field| !resource.fields.contains_key(field.name)) {
        match callers(view, &field.default) {
            Some(value) => drop(terms.insert(field.name.into(), Term::Known(value))),
            None if field.default == Fallback::CallerProject => {
                return Err(resource
                    .error("", format!("give `{}`: the credentials are not scoped to a project", field.name))
                    .into());
            }
            None => {}
        }
    }
    Ok(())
}
