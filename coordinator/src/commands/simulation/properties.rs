//! What must hold of every plan and every run. Each failure starts with the name of its property.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use itertools::Itertools;
use stackfleet_schemas::{Address, kind::Nature, kinds};

use super::{
    cloud::{Key, State},
    configs::Config,
};
use crate::{
    ledger::{Ledger, Record},
    model::Desired,
    plan::{Plan, Work},
};

/// What the services need first though no reference says so: a kind and its field, and the earlier kind and its field.
const UNSPOKEN_NEEDS: [[&str; 4]; 6] = [
    ["port", "network", "subnet", "network"],
    ["router", "external_network", "subnet", "network"],
    ["floating_ip", "pool", "subnet", "network"],
    ["router_route", "router", "router_interface", "router"],
    ["limit", "service", "registered_limit", "service"],
    ["network", "project", "network_quota", "project"],
];

pub fn nothing_is_left_to_do(plan: &Plan) -> Result<()> {
    let mut left = plan.changes.iter().map(|(address, change)| {
        format!("{} {address} ({})", change.action, change.fields.iter().map(|field| field.name).join(", "))
    });
    ensure!(plan.changes.is_empty() && plan.steps.is_empty(), "converges: the next plan has {}", left.join("; "));
    Ok(())
}

/// A field that is compared as written has a digest of its very text, which only decides whether it is looked at.
fn meaning(record: &Record) -> String {
    let mut record = record.clone();
    if let Record::Put(entry) = &mut record {
        entry.fingerprints.retain(|field, _| !field.ends_with(" as written"));
    }
    serde_json::to_string(&record).unwrap()
}

pub fn the_ledger_is_final(plan: &Plan, ledger: &Ledger) -> Result<()> {
    for (address, records) in &plan.records {
        let now = ledger.entries.get(address).map(|entry| meaning(&Record::Put(entry.clone())));
        let next = records.iter().map(meaning).join(" ");
        ensure!(now.as_ref() == Some(&next), "converges: the next run would write {next} over {now:?}");
    }
    Ok(())
}

/// No object is lost from the ledger, or has two addresses there.
pub fn the_ledger_has_what_was_made(ledger: &Ledger, cloud: &State) -> Result<()> {
    let entries =
        ledger.entries.values().filter_map(|entry| Some(((entry.kind, entry.id()?.to_owned()), entry.adopted)));
    let entries = entries.collect_vec();
    ensure!(entries.iter().map(|(key, _)| key).all_unique(), "converges: an object has two entries");
    let made: BTreeSet<Key> = entries.into_iter().filter(|(_, adopted)| !adopted).map(|(key, _)| key).collect();
    let orphans = cloud.owned.difference(&made).filter(|(kind, _)| kind.nature != Nature::Setting).collect_vec();
    ensure!(orphans.is_empty(), "converges: the stack made {orphans:?}, and its ledger does not say so");
    Ok(())
}

pub fn plans_agree(one: &Plan, other: &Plan) -> Result<()> {
    let outline = |plan: &Plan| {
        let changes = plan
            .changes
            .iter()
            .map(|(address, it)| format!("{address} {} {} {:?}", it.action, it.digest, it.data_loss));
        let steps = plan.steps.iter().map(|step| format!("{:?} after {:?}", step.owners, step.after));
        let records = plan.records.values().flatten().map(meaning);
        changes.chain(steps).chain(records).collect::<BTreeSet<_>>()
    };
    let (one, other) = (outline(one), outline(other));
    ensure!(one == other, "ignores order: the plans differ in {:#?}", one.symmetric_difference(&other).collect_vec());
    Ok(())
}

/// The write of an entry waits, directly or not, for the write of each that it refers to or depends on.
pub fn steps_follow_their_needs(plan: &Plan, desired: &Desired) -> Result<()> {
    let mut earlier: Vec<BTreeSet<usize>> = Vec::new();
    let mut writes = BTreeMap::<&Address, usize>::new();
    for (at, step) in plan.steps.iter().enumerate() {
        ensure!(step.after.iter().all(|before| *before < at), "keeps order: {:?} waits for a later step", step.owners);
        earlier.push(step.after.iter().flat_map(|before| earlier[*before].iter().chain([before])).copied().collect());
        if matches!(step.work, Work::Create { .. } | Work::Update { entry: Some(_), .. }) {
            writes.insert(&step.owners[0], at);
        }
    }
    for resource in &desired.resources {
        for (need, (own, needed)) in
            resource.needs().filter_map(|need| Some((need, writes.get(&resource.address).zip(writes.get(need))?)))
        {
            ensure!(earlier[*own].contains(needed), "keeps order: {} does not wait for {need}", resource.address);
        }
    }
    Ok(())
}

pub fn the_cloud_saw_no_step_too_early(cloud: &State) -> Result<()> {
    let faults = cloud.refusals.iter().filter(|it| !it.is_excusable).map(|it| &it.why).collect_vec();
    ensure!(faults.is_empty(), "keeps order: the cloud refused: {faults:?}");
    let creates = cloud.writes.iter().filter(|(.., is_new)| *is_new).collect_vec();
    for ((kind, object, _), (later_kind, later, _)) in creates.into_iter().tuple_combinations() {
        let is_needed = |[own, field, needed, link]: &[&str; 4]| {
            (kind.name, later_kind.name) == (*own, *needed) && object.get(field) == later.get(link)
        };
        ensure!(
            !UNSPOKEN_NEEDS.iter().any(is_needed),
            "keeps order: the {kind} {} was made before the {later_kind} {}",
            object.id,
            later.id
        );
    }
    Ok(())
}

/// What the stack did not make is still there, and unchanged unless it was adopted. The manual names the exceptions.
pub fn bystanders_are_spared(
    [before, after]: [&State; 2],
    adopted: &BTreeSet<Key>,
    plan: &Plan,
    config: &Config,
) -> Result<()> {
    let has_consent = plan.changes.values().any(|change| change.data_loss.is_some());
    for (kind, object) in before.all().filter(|(kind, object)| !before.owns(kind, &object.id)) {
        let is_adopted = adopted.contains(&(kind, object.id.clone()));
        if let Some(now) = after.get(kind, &object.id) {
            ensure!(is_adopted || now == object, "spares others: {object:?} became {now:?}");
            continue;
        }
        let lost_a_target = kind.targets(&object.fields).any(|it| after.get(it.kind, it.id).is_none());
        let may_go = match kind.nature {
            Nature::Grant => is_adopted || (lost_a_target && has_consent),
            // A project's quotas are reset just before its delete, which may then fail.
            Nature::Setting => is_adopted || kind.targets(&object.fields).any(|it| before.owns(it.kind, it.id)),
            Nature::Precious | Nature::Recreatable => false,
        };
        let is_purged = !kind.collections.is_empty() && !is_adopted && config.has("exclusive");
        let is_the_services =
            kind.is_machinery(&object.fields) && (lost_a_target || config.has("delete_default_rules"));
        ensure!(may_go || is_purged || is_the_services, "spares others: the {kind} {object:?} is gone");
    }
    Ok(())
}

#[test]
fn the_unspoken_needs_name_real_fields() {
    for [kind, field, needed, link] in UNSPOKEN_NEEDS {
        let target = |kind, field| kinds::named(kind).unwrap().target_of(field).unwrap();
        assert_eq!(target(kind, field), target(needed, link));
    }
}
