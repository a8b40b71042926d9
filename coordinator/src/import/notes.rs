//! What an import leaves out, and why.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use stackfleet_schemas::{Json, json};

use crate::report;

/// The things that are left out, by reason.
#[derive(Default)]
pub struct Notes(BTreeMap<String, BTreeSet<String>>);

impl Notes {
    pub fn add(&mut self, what: impl ToString, why: impl Into<String>) {
        self.0.entry(why.into()).or_default().insert(what.to_string());
    }

    pub fn show(&self) {
        for (why, things) in &self.0 {
            report::notice(&format!("Left out, because {why}: {}", things.iter().join(", ")));
        }
    }

    pub fn json(&self) -> Json {
        self.0
            .iter()
            .flat_map(|(why, things)| things.iter().map(move |what| json!({"what": what, "why": why})))
            .collect()
    }
}
