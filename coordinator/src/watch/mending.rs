//! Which of a plan's changes a repair may make. It runs unattended, so whatever is in doubt is left to an apply.

use std::collections::BTreeMap;

use serde::Serialize;
use stackfleet_schemas::{Address, event::Action, kind::Nature};
use tokio::time::Instant;

use super::Backoff;
use crate::{
    ledger::Ledger,
    plan::{Change, Plan, Turn},
};

/// Why a change is left alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Hold {
    NotApplied,
    Adoption,
    Replacement,
    DataLoss,
    /// What it held is gone, and an empty one in its place would hide that.
    Lost,
    /// A command, or anything else that would act on this machine.
    Local,
    Blocked,
    OwnAccess,
    KeepsDrifting,
    /// It has to come after a change that is held.
    Waiting,
}

pub type Holds = BTreeMap<Address, Hold>;

fn hold(change: &Change, backoff: &Backoff) -> Option<Hold> {
    let Some(declaration) = &change.drifted_from else { return Some(Hold::NotApplied) };
    Some(match change.action {
        _ if change.kind.api.is_none() => Hold::Local,
        Action::Move | Action::Release => Hold::NotApplied,
        Action::Adopt => Hold::Adoption,
        Action::Replace => Hold::Replacement,
        _ if change.data_loss.is_some() => Hold::DataLoss,
        _ if !change.blockers.is_empty() => Hold::Blocked,
        Action::Create if change.kind.nature == Nature::Precious => Hold::Lost,
        _ if !backoff.allows(declaration, Instant::now()) => Hold::KeepsDrifting,
        Action::Create | Action::Update | Action::Delete => return None,
    })
}

/// A change is made whole or not at all, and only if everything before it is.
pub fn holds(plan: &Plan, backoff: &Backoff) -> Holds {
    let mut holds: Holds =
        plan.changes.iter().filter_map(|(address, change)| Some((address.clone(), hold(change, backoff)?))).collect();
    loop {
        let before = holds.len();
        for step in &plan.steps {
            let mut involved = step.after.iter().flat_map(|earlier| &plan.steps[*earlier].owners).chain(&step.owners);
            let hold = if step.refusal.is_some() {
                Hold::Blocked
            } else if step.turn != Turn::Any {
                Hold::OwnAccess
            } else if involved.any(|owner| holds.contains_key(owner) || !plan.changes.contains_key(owner)) {
                Hold::Waiting
            } else {
                continue;
            };
            for owner in &step.owners {
                holds.entry(owner.clone()).or_insert(hold);
            }
        }
        if holds.len() == before {
            return holds;
        }
    }
}

/// `plan` without what is held, and without its bookkeeping, which would record the config as applied.
pub fn hold_back(plan: Plan, holds: &Holds, ledger: &Ledger) -> Plan {
    let Plan { mut changes, steps: all, searches, unchanged, abandonment, .. } = plan;
    changes.retain(|address, _| !holds.contains_key(address));
    let (mut steps, mut positions) = (Vec::new(), Vec::new());
    for mut step in all {
        positions.push(steps.len());
        if step.owners.iter().all(|owner| changes.contains_key(owner)) {
            step.after.iter_mut().for_each(|earlier| *earlier = positions[*earlier]);
            steps.push(step);
        }
    }
    // Forgetting an object that cannot be made again would make its drift look like a new declaration.
    let restored = changes.keys().filter_map(|address| Some((address.clone(), ledger.entries.get(address)?.clone())));
    Plan { restored: restored.collect(), changes, steps, searches, unchanged, abandonment, ..Plan::default() }
}

#[cfg(test)]
mod tests {
    use stackfleet_schemas::{Fields, Object, kinds};

    use super::*;
    use crate::plan::{Step, Work};

    /// Each change is drift of a network, with one step that comes after the given ones.
    fn plan(changes: &[(&str, Action, &[usize])]) -> Plan {
        let (mut plan, kind) = (Plan::default(), kinds::named("network").unwrap());
        for (name, action, after) in changes {
            let address = Address::from_iter([*name]);
            let (id, fields, moved_from, data_loss, blockers, digest) = Default::default();
            let (action, drifted_from) = (*action, Some(address.clone()));
            let change = Change { kind, action, id, fields, moved_from, drifted_from, data_loss, blockers, digest };
            plan.changes.insert(address.clone(), change);
            let work = Work::Delete { object: Object::default(), options: Fields::new(), forget: Vec::new() };
            let (owners, region, after) = (vec![address], String::new(), after.to_vec());
            plan.steps.push(Step { owners, kind, region, work, after, turn: Turn::Any, refusal: None });
        }
        plan
    }

    #[test]
    fn data_loss_is_held_with_all_that_comes_after_it() {
        let mut plan = plan(&[
            ("erases", Action::Update, &[]),
            ("first", Action::Create, &[]),
            ("later", Action::Update, &[0]),
            ("latest", Action::Delete, &[2]),
            ("second", Action::Update, &[1]),
        ]);
        plan.changes.first_entry().unwrap().get_mut().data_loss = Some("the disk is erased".to_owned());
        let holds = holds(&plan, &Backoff::default());
        assert_eq!(Vec::from_iter(holds.values().copied()), [Hold::DataLoss, Hold::Waiting, Hold::Waiting]);

        let steps = hold_back(plan, &holds, &Ledger::default()).steps;
        let steps = Vec::from_iter(steps.into_iter().map(|step| (step.owners[0].to_string(), step.after)));
        assert_eq!(steps, [("first".to_owned(), vec![]), ("second".to_owned(), vec![0])]);
    }
}
