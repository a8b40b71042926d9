//! What can be checked only once every resource is known: duplicates, contradictions and cycles.

use hashbrown::HashMap;
use std::collections::BTreeMap;

use itertools::Itertools;
use petgraph::{algo::kosaraju_scc, graph::DiGraph};
use stackfleet_schemas::{Address, Json, field::Fallback};

use super::{circles, conflicts, implied};
use crate::{
    diagnostic::Diagnostic,
    model::{Resource, Term, digest},
};

pub fn link(mut resources: BTreeMap<Address, Resource>, errors: &mut Vec<Diagnostic>) -> Vec<Resource> {
    implied::add_to_all(&mut resources);
    // After another error, placeholders would look like duplicates.
    if errors.is_empty() {
        errors.extend(duplicates(&resources));
        errors.extend(resources.values().filter_map(|resource| unmet_requirement(resource, &resources)));
    }
    errors.extend(conflicts::errors(&resources));
    yield_to_side_effects(&mut resources);
    in_dependency_order(resources, errors)
}

fn duplicates(resources: &BTreeMap<Address, Resource>) -> Vec<Diagnostic> {
    let mut first = HashMap::new();
    let declared =
        resources.values().filter(|resource| resource.lookup.is_none() && !resource.kind.identity.is_empty());
    let twins = declared.filter(|resource| !resource.controls.namesake).filter_map(|resource| {
        let alone = resource.kind.also_known_by.filter(|name| resource.fields.contains_key(name));
        let names = alone.as_ref().map_or(resource.kind.identity, std::slice::from_ref);
        let identity = names.iter().filter_map(|name| resource.kind.field(name)).map(|field| {
            match (resource.fields.get(field.name), &field.default) {
                (Some(Term::Known(value)), _) | (None, Fallback::Value(value)) => {
                    Some(Term::Known(field.comparable(value)))
                }
                (other, _) => other.cloned(),
            }
        });
        let identity = identity.filter(|_| !resource.kind.one_per_region).collect_vec();
        let identity = digest(&(resource.kind, &resource.controls.region, identity));
        Some((resource, *first.entry(identity).or_insert(resource)))
            .filter(|(this, first)| this.address != first.address)
    });
    let error = |(this, first): (&Resource, &Resource)| {
        let why = if this.kind.one_per_region { ", since a region has only one" } else { "" };
        let message = format!("`{}` and `{}` describe the same {}{why}", this.address, first.address, this.kind);
        let can_differ = this.kind.identity.contains(&"name") && !this.kind.one_per_region;
        let help = if can_differ { "remove one of them, or give it another name" } else { "remove one of them" };
        this.error("", message).also(first.span, "the other one").help(help)
    };
    twins.map(error).collect()
}

fn referred<'r>(resource: &Resource, field: &str, resources: &'r BTreeMap<Address, Resource>) -> Option<&'r Resource> {
    match resource.fields.get(field)? {
        Term::Attribute(address, _) => resources.get(address).filter(|target| target.lookup.is_none()),
        _ => None,
    }
}

fn unmet_requirement(resource: &Resource, resources: &BTreeMap<Address, Resource>) -> Option<Diagnostic> {
    let (field, flag, wanted) = resource.kind.requires.as_ref()?;
    let target = referred(resource, field, resources)?;
    let value = match (target.fields.get(flag), &target.kind.field(flag)?.default) {
        (Some(term), _) => term.known()?,
        (None, Fallback::Value(default)) => default,
        (None, _) => return None,
    };
    (value != wanted)
        .then(|| resource.error("", format!("a {} needs `{flag}: {wanted}` on `{}`", resource.kind, target.address)))
}

/// A flag that the service sets because of one resource is not drift on another that declares it false.
fn yield_to_side_effects(resources: &mut BTreeMap<Address, Resource>) {
    let effects =
        resources.values().flat_map(|resource| resource.kind.side_effects.iter().map(move |effect| (resource, effect)));
    let active = effects.filter(|(resource, effect)| {
        resource.fields.get(effect.when.0).and_then(Term::known).is_some_and(|value| value == effect.when.1)
    });
    let affected = active.filter_map(|(resource, effect)| {
        Some((referred(resource, effect.target, resources)?.address.clone(), effect.flag))
    });
    for (address, flag) in affected.collect_vec() {
        if let Some(target) = resources.get_mut(&address)
            && target.fields.get(flag).and_then(Term::known) != Some(&Json::Bool(true))
        {
            target.controls.ignore.insert(flag.to_owned());
        }
    }
}

fn in_dependency_order(resources: BTreeMap<Address, Resource>, errors: &mut Vec<Diagnostic>) -> Vec<Resource> {
    let mut graph = DiGraph::<&Resource, ()>::new();
    let nodes: HashMap<&Address, _> =
        resources.iter().map(|(address, resource)| (address, graph.add_node(resource))).collect();
    for (address, resource) in &resources {
        for need in resource.needs().filter_map(|need| nodes.get(need)) {
            graph.add_edge(nodes[address], *need, ());
        }
    }
    let groups = kosaraju_scc(&graph);
    errors.extend(groups.iter().filter_map(|group| circles::among(&graph, group)));
    drop(nodes);
    let mut resources = resources.into_values().map(Some).collect_vec();
    let mut ordered = Vec::with_capacity(resources.len());
    ordered.extend(groups.into_iter().flatten().filter_map(|node| resources[node.index()].take()));
    ordered
}
