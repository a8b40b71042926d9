//! The desired state: one flat model, whatever syntax it was written in.

pub mod expression;
pub mod limits;
mod operands;
mod search;
mod term;

use std::collections::{BTreeMap, BTreeSet};

pub use search::{ALL_IDS, Pick, Search, Test};
use serde::{Deserialize, Serialize};
use stackfleet_schemas::{Address, KindRef, Name, SmallMap};
pub use term::Term;

use crate::diagnostic::{Diagnostic, Span};

pub type Terms = SmallMap<Name, Term>;

#[derive(Default, Serialize, Deserialize)]
pub struct Desired {
    /// Each comes after everything that it needs.
    pub resources: Vec<Resource>,
    pub outputs: Terms,
    pub login: Login,
}

impl Desired {
    /// Whether any of it may be a secret, so that a saved plan needs the key.
    pub fn needs_sealing(&self) -> bool {
        self.resources.iter().any(Resource::has_secrets)
            || self.outputs.values().any(Term::is_secret)
            || !self.login.options.is_empty()
    }
}

/// What a config itself says about reaching its cloud. It has no `Debug`, since `options` holds credentials.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Login {
    /// A name in clouds.yaml.
    pub cloud: Option<String>,
    pub region: Option<String>,
    /// By their names in clouds.yaml.
    pub options: BTreeMap<String, String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Resource {
    pub address: Address,
    pub kind: KindRef,
    pub fields: Terms,
    /// Set when the object must exist already, and is used without being owned.
    pub lookup: Option<Box<Lookup>>,
    pub controls: Controls,
    /// For each field that is compared as written, a digest of its text.
    pub written: BTreeMap<String, String>,
    #[serde(skip)]
    pub span: Option<Span>,
    #[serde(skip)]
    pub field_spans: SmallMap<&'static str, Span>,
}

/// What an entry of any kind may say about how it is treated.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Controls {
    pub region: Option<String>,
    pub protect: bool,
    pub exclusive: bool,
    /// Fields that are sent at creation and never compared, and collections that are not watched.
    pub ignore: BTreeSet<String>,
    pub moved_from: Option<Address>,
    pub depends_on: BTreeSet<Address>,
    // Those below are left out when unset, so that the digests in older ledgers still hold.
    /// The ID of the object to take as fully ours, if the ledger has none for the entry.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub import: Option<String>,
    /// It may have the same identity as another entry.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub namesake: bool,
    /// What the entry lacks for a create. It serves for an object that exists.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lacks: Option<String>,
    /// Addresses that it may have had besides `moved_from`, the latest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub formerly: Vec<Address>,
}

/// How to choose among the objects whose name or ID is the resource's `name`.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Lookup {
    /// The project of whatever refers to it; the caller's if there is none.
    pub home: Option<Term>,
    /// A name may match outside `home`.
    pub foreign: bool,
    pub prefer: Option<String>,
    /// Written as an entry with `existing: true`, not implied by a reference.
    pub declared: bool,
    /// It is found by any of its fields instead.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub search: Option<Search>,
}

impl Resource {
    pub fn new(address: Address, kind: KindRef, span: Option<Span>) -> Self {
        Self {
            address,
            kind,
            fields: Terms::new(),
            lookup: None,
            controls: Controls::default(),
            written: BTreeMap::new(),
            span,
            field_spans: SmallMap::new(),
        }
    }

    pub fn needs(&self) -> impl Iterator<Item = &Address> {
        let terms = self.fields.values().chain(self.lookup.iter().flat_map(|lookup| &lookup.home));
        terms.flat_map(Term::attributes).map(|(address, _)| address).chain(&self.controls.depends_on)
    }

    /// An error at `field`, or at the entry if that was not written.
    pub fn error(&self, field: &str, message: impl Into<String>) -> Diagnostic {
        Diagnostic::new(self.field_spans.get(field).copied().or(self.span), message)
    }

    pub fn has_secrets(&self) -> bool {
        self.fields.values().any(Term::is_secret)
    }
}

/// A short, stable digest of anything that serializes.
pub fn digest(value: &impl Serialize) -> String {
    // The hasher is slow at many small writes.
    let mut text = Vec::with_capacity(1024);
    // Our maps have text for keys, so this cannot fail.
    let _ = serde_json::to_writer(&mut text, value);
    blake3::hash(&text).to_hex()[..24].to_owned()
}
