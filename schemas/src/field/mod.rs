//! One field of a kind, as data, and how its values compare.

mod builder;

pub use self::builder::*;
use crate::{Json, Microversion, types::Type};

pub struct Field {
    pub name: &'static str,
    pub aliases: &'static [&'static str],
    pub ty: Type,
    /// Its place in the API's JSON; `/` separates nested keys.
    pub wire: &'static str,
    /// The list filter that selects by this field, up to where the value goes. Defaults to `wire=`; empty is none.
    pub filter: Option<&'static str>,
    pub mode: Mode,
    pub required: bool,
    pub default: Fallback,
    /// Never shown, and sealed in tasks.
    pub secret: bool,
    /// Set by a call of its own, so it follows the create.
    pub separate: bool,
    /// Reading it takes a call for each object, which a run spares unless its config uses the field.
    pub read_apart: bool,
    /// A list here declares one resource per element.
    pub fans_out: bool,
    /// The path below the object where it is changed: a map by POST and DELETE, anything else by PUT.
    pub subpath: Option<&'static str>,
    pub compare: Compare,
    /// What changing it in place destroys.
    pub erases: Option<&'static str>,
    /// It destroys that also when the object is new.
    pub erases_new: bool,
    /// It is left as it is while the object has this flag.
    pub waits_while: Option<&'static str>,
    /// A map that takes new keys in place, where another value for a key replaces the object.
    pub fixed_entries: bool,
    /// The secret field that takes those keys of this map which name a secret.
    pub secret_keys_in: Option<&'static str>,
    /// Where it is not given, it is the same-named field of what this reference points to.
    pub implied_by: Option<&'static str>,
    /// A flag that is true, where it is not given, if the entry takes a value from one of this kind.
    pub implied_by_kind: Option<&'static str>,
    /// A record that is sent whole, so what it leaves out means the default.
    pub whole: bool,
    /// It cannot be read back, and sending it again does no harm, so adoption does not take it on trust.
    pub sent_on_adoption: bool,
    pub only_grows: bool,
    /// The service chooses it anew when the named field changes.
    pub follows: Option<&'static str>,
    /// The computed field that holds the BLAKE3 digest of this one's text, which is not read back itself.
    pub digest_in: Option<&'static str>,
    /// A computed field that is this key of the first element, in declared order, of that list.
    pub first_of: Option<(&'static str, &'static str)>,
    pub since: Option<Microversion>,
    /// Maps equivalent values to one, for comparing only.
    pub canonical: Option<fn(&Json) -> Json>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Updatable,
    /// A change replaces the object.
    CreateOnly,
    /// Read from the cloud, never declared.
    Computed,
    /// Copied from the object that the named reference points to. Sent once, never compared.
    Inherited(&'static str),
    /// Steers how we treat the object. The ledger keeps it, so it still holds for the delete.
    Option,
    /// Gone from the API, for the reason given.
    Retired(&'static str),
    /// A reference that is short for the same-named field of its target, given as the named field here.
    ShortFor(&'static str),
}

/// How a change to a field is noticed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Compare {
    Value,
    /// A list that others may add to. The ledger remembers which elements were ours.
    Members,
    /// It cannot be read back, so the ledger keeps a fingerprint of what was sent.
    Fingerprint,
    /// It mattered only at creation: while its text in the config stays the same, what it names may change or go.
    AsWritten,
}

/// What a field returns to when it leaves the config.
#[derive(Clone, PartialEq)]
pub enum Fallback {
    /// It is left as it is.
    None,
    Value(Json),
    /// Only the service knows; the update carries null.
    Service,
    CallerProject,
    CallerDomain,
    CallerUser,
}

pub struct Reference {
    pub kind: &'static str,
    pub on_delete: OnDelete,
    /// A name may match in another project when the referrer's own has no match.
    pub foreign: bool,
    /// Among several matches, those with this flag win.
    pub prefer: Option<&'static str>,
    /// A word that is sent as it is, not looked up.
    pub literal: Option<&'static str>,
}

/// What deleting the target means for the object that refers to it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OnDelete {
    Nothing,
    /// The referrer keeps a copy, so it need not move off first.
    Outlives,
    /// The other way round: deleting the referrer deletes the target.
    Owns,
    /// The service would refuse, or leave the referrer stranded.
    Blocks,
    /// The service deletes the referrer too.
    Cascades,
}

impl Field {
    /// Finds a field by any name that a config may use. A reference also answers to its name with `_id` or `_name`.
    pub fn named<'f>(fields: &'f [Self], key: &str) -> Option<&'f Self> {
        fields.iter().find(|field| field.name == key || field.aliases.contains(&key)).or_else(|| {
            let stem = key.strip_suffix("_id").or_else(|| key.strip_suffix("_name"))?;
            fields.iter().find(|field| field.name == stem && field.reference().is_some())
        })
    }

    pub fn reference(&self) -> Option<&Reference> {
        match self.ty.element() {
            Type::Reference(reference) => Some(reference),
            _ => None,
        }
    }

    pub fn is_declarable(&self) -> bool {
        matches!(self.mode, Mode::Updatable | Mode::CreateOnly | Mode::Option | Mode::ShortFor(_))
    }

    /// Whether it gives the data that an object is filled with after its create.
    pub fn is_content(&self) -> bool {
        self.separate && self.compare == Compare::Fingerprint
    }

    /// Whether both lie in one nested object of the API's JSON, which an update replaces whole.
    pub fn travels_with(&self, other: &Self) -> bool {
        let outer = |field: &Self| field.wire.split_once('/').map(|(outer, _)| outer);
        outer(self).is_some() && outer(self) == outer(other)
    }

    /// `value` in the form that equal values share.
    pub fn comparable(&self, value: &Json) -> Json {
        self.canonical.map_or_else(|| value.clone(), |canonical| canonical(value))
    }

    pub fn satisfied_by(&self, desired: &Json, observed: &Json) -> bool {
        match self.canonical {
            Some(canonical) => canonical(desired) == canonical(observed),
            None => self.ty.satisfied_by(desired, observed),
        }
    }

    /// What must be sent for `observed` to become `desired`: for a map, only the keys that differ.
    pub fn difference(&self, desired: &Json, observed: &Json) -> Option<Json> {
        match (&self.ty, desired) {
            _ if self.satisfied_by(desired, observed) => None,
            (Type::Map(item), Json::Object(wanted)) => Some(
                wanted
                    .iter()
                    .filter(|(key, each)| !item.satisfied_by(each, &observed[key]))
                    .map(|(k, v)| (k, v.clone()))
                    .collect(),
            ),
            _ => Some(desired.clone()),
        }
    }

    /// Whether the change from `observed` to `after`, which is `None` while unknown, replaces the object.
    pub fn is_replaced_by(&self, after: Option<&Json>, observed: &Json) -> bool {
        let rebinds = |(key, value): (&String, &Json)| !value.is_null() && observed.get(key).is_some();
        let changes = after.and_then(Json::as_object).filter(|_| self.fixed_entries);
        self.mode == Mode::CreateOnly || changes.is_some_and(|changes| changes.iter().any(rebinds))
    }
}
