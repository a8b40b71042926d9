//! What was decided about one declaration.

use stackfleet_schemas::{Fields, Object};

use crate::{
    ledger::Entry,
    model::{Resource, Term, Terms},
    plan::diff::{Comparison, Difference},
};

pub struct Decision<'a> {
    pub resource: &'a Resource,
    pub region: &'a str,
    /// The resource's fields as far as they are known, with the caller's project or domain where it names none.
    /// Those that matter only at creation are here only if they had to be looked at.
    pub terms: Terms,
    /// What the ledger says of its object, perhaps under a former address.
    pub entry: Option<&'a Entry>,
    pub fate: Fate<'a>,
    pub comparison: Comparison,
}

#[derive(Clone, Copy)]
pub enum Fate<'a> {
    Undecided,
    /// A lookup found this.
    Uses(&'a Object),
    /// A search found the IDs that are among its terms.
    Listed,
    /// A search that must wait for the apply.
    Postponed,
    /// Unchanged since the last apply, and not read.
    Trusted(&'a str),
    Create,
    Keep(&'a Object),
    Replace(&'a Object),
}

impl<'a> Decision<'a> {
    /// The ID of the object that it has now and will keep.
    pub fn id(&self) -> Option<&'a str> {
        match self.fate {
            Fate::Uses(object) | Fate::Keep(object) => Some(&object.id),
            Fate::Trusted(id) => Some(id),
            Fate::Undecided | Fate::Listed | Fate::Postponed | Fate::Create | Fate::Replace(_) => None,
        }
    }

    pub fn differences(&self) -> &[Difference] {
        &self.comparison.differences
    }

    pub fn difference(&self, field: &str) -> Option<&Difference> {
        self.differences().iter().find(|each| each.field.name == field)
    }

    /// The terms that are known and not secret.
    pub fn known(&self) -> Fields {
        let open = self.terms.iter().filter(|(_, term)| !term.is_secret());
        open.filter_map(|(name, term)| Some((name.clone(), term.known()?.clone()))).collect()
    }

    /// Whether its replacement is made before the old object goes. One with a fixed ID cannot be.
    pub fn supersedes(&self) -> bool {
        let kind = self.resource.kind;
        let Some((option, keep)) = kind.retires else { return false };
        let is_kept = self.terms.get(option).and_then(Term::known).is_some_and(|given| given == keep);
        // Its old project may have to go before its new one comes.
        let is_rehomed = self.differences().iter().any(|each| each.field.reference().is_some());
        (is_kept || !is_rehomed)
            && !self.terms.contains_key(kind.mark)
            && matches!(self.fate, Fate::Replace(object) if !kind.is_pending(object))
    }
}
