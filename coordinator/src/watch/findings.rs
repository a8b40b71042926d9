//! How the cloud differs from the config, as monitoring is told.

use std::collections::BTreeMap;

use serde::Serialize;
use stackfleet_schemas::{Address, event::Action};

use super::mending::{Hold, Holds};
use crate::plan::{Change, Drift, FieldChange, Plan, Shown};

/// Keeps an event small, whatever a field holds.
const LONGEST_VALUE: usize = 200;

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    /// The cloud has changed since the last apply.
    Drifted,
    /// The config has, or its apply did not finish.
    Unapplied,
    /// A member that others added to a collection that is not exclusive.
    Foreign,
}

#[derive(PartialEq, Serialize)]
pub struct Finding {
    pub state: State,
    pub kind: &'static str,
    id: Option<String>,
    /// What an apply would do about it.
    action: Option<Action>,
    pub held: Option<Hold>,
    fields: BTreeMap<&'static str, Difference>,
    #[serde(skip_serializing_if = "Option::is_none")]
    description: Option<String>,
}

#[derive(PartialEq, Serialize)]
struct Difference {
    found: Option<String>,
    declared: Option<String>,
}

pub type Findings = BTreeMap<Address, Finding>;

impl Finding {
    pub fn is_mendable(&self) -> bool {
        self.state == State::Drifted && self.held.is_none()
    }
}

pub fn findings(plan: &Plan, holds: &Holds) -> Findings {
    let changed = plan.changes.iter().map(|(address, change)| (address.clone(), of_change(change, holds.get(address))));
    plan.drift.iter().map(|member| (member.parent.join(member.id.as_str()), of_member(member))).chain(changed).collect()
}

fn shortened(text: &str) -> String {
    text.char_indices().nth(LONGEST_VALUE).map_or_else(|| text.to_owned(), |(end, _)| format!("{}…", &text[..end]))
}

fn of_change(change: &Change, hold: Option<&Hold>) -> Finding {
    let text = |side: &Option<Box<Shown>>| side.as_ref().map(|shown| shortened(&shown.text));
    let difference =
        |field: &FieldChange| (field.name, Difference { found: text(&field.before), declared: text(&field.after) });
    Finding {
        state: if hold == Some(&Hold::NotApplied) { State::Unapplied } else { State::Drifted },
        kind: change.kind.name,
        id: change.id.clone(),
        action: Some(change.action),
        held: hold.copied(),
        fields: change.fields.iter().map(difference).collect(),
        description: None,
    }
}

fn of_member(member: &Drift) -> Finding {
    Finding {
        state: State::Foreign,
        kind: member.kind.name,
        id: Some(member.id.clone()),
        action: None,
        held: None,
        fields: BTreeMap::new(),
        description: Some(shortened(&member.description)),
    }
}
