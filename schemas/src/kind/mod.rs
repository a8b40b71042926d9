//! What a kind of resource is, as data. Validation, diff, ordering and requests all derive from it.

mod builder;
mod by_name;
mod queries;
mod soundness;

use std::time::Duration;

pub use self::{
    queries::Target,
    soundness::{Claim, Flaw, Inspection},
};
use crate::{Api, Field, Fields, Json, Microversion, service::Update};

pub type KindRef = &'static Kind;

/// Fills in what follows from a declaration's other fields, or names a field and what is wrong with it.
/// Fields whose value is not known yet are null.
pub type Completion = fn(&mut Fields) -> Result<(), (&'static str, String)>;

pub struct Kind {
    pub name: &'static str,
    /// `None` runs in the coordinator.
    pub api: Option<Api>,
    pub rest: Rest,
    /// Where a config declares it. A kind with none can only be referred to.
    pub placements: Vec<Placement>,
    pub fields: Vec<Field>,
    /// The fields that tell one object from another, when its ID is not known.
    pub identity: &'static [&'static str],
    /// A field that identifies the object by itself, when it is declared.
    pub also_known_by: Option<&'static str>,
    /// The service refuses a second object of the same identity, so a create can safely be repeated.
    pub unique: bool,
    pub nature: Nature,
    /// The field that carries our mark inside a create, when the config leaves it free.
    pub mark: &'static str,
    /// The reference through which it is read, a parent at a time.
    pub listed_by: Option<&'static str>,
    /// Reading one in full takes calls of its own, so it is asked for by its `uuid` and not with its whole parent.
    pub read_singly: bool,
    /// A region can have only one.
    pub one_per_region: bool,
    pub collections: Vec<Collection>,
    /// Recognises objects that the service makes for itself. They are not drift, and block no delete.
    pub machinery: Option<fn(&Fields) -> bool>,
    /// The service leaves such machinery behind when the object named by this reference goes, so we delete it.
    pub swept_with: Option<&'static str>,
    /// The field with the ID of the object that this one is a piece of.
    pub part_of: Option<&'static str>,
    /// Kinds that take one change at a time, when this one refers to them.
    pub locks: &'static [&'static str],
    /// Fields (`a`, or `a/b` inside a list of records) whose value is scarce: a delete frees it for a create.
    pub contends: &'static [&'static str],
    pub side_effects: Vec<SideEffect>,
    /// A reference, a field of its target, and the value that the field must have.
    pub requires: Option<(&'static str, &'static str, Json)>,
    /// How many go in one create, and the field that they must share.
    pub bulk: (usize, Option<&'static str>),
    /// Rough milliseconds of server time per write, so that the dearest chains start first.
    pub cost: u32,
    pub complete: Option<Completion>,
    pub inspect: Option<Inspection>,
    pub claims: Vec<Claim>,
    /// Values for its example, where those made up for its required fields are too few or make no sense.
    pub example: Json,
    pub lifecycle: Option<Lifecycle>,
    /// The service takes its project from the token, so it is created with one that is scoped there.
    pub scoped: bool,
    pub confers: Vec<Conferral>,
    /// Hidden dependencies: a field, and a chain of kinds. From the field's targets, references lead up to the first
    /// kind. Objects of the second that refer to those come first, then those of the third that refer to them.
    pub after: Vec<(&'static str, &'static [&'static str])>,
    /// Its values may name objects of these kinds in ways that we cannot follow, so all of those come first.
    pub after_every: Vec<&'static str>,
    /// Where this field is given, it names all that matter, and `after_every` does not apply.
    pub narrowed_by: Option<&'static str>,
    /// A reference, a flag of its target, and what a create destroys there unless the flag is set.
    pub overwrites: Option<(&'static str, &'static str, &'static str)>,
    /// Fields that every update carries, changed or not.
    pub resends: &'static [&'static str],
    /// A replacement is made first. With this option at this value, the old object is then set aside, not deleted.
    pub retires: Option<(&'static str, &'static str)>,
    pub consumes: Vec<Consumption>,
}

/// A kind's place in its API.
#[derive(Default)]
pub struct Rest {
    /// `{}` stands for the ID of the parent that it is listed by.
    pub path: &'static str,
    /// Where full objects are listed, if not at `path`; it may carry a query.
    pub list_path: Option<&'static str>,
    /// What an admin adds to a list's query to see into other projects.
    pub all_projects: Option<&'static str>,
    /// The list has no filters.
    pub unfiltered: bool,
    /// It is read from this computed field of the parent that it is listed by.
    pub inside: Option<&'static str>,
    /// It is created by a PUT to its name, which is its ID.
    pub named_by_path: bool,
    /// The keys around one object and around a list.
    pub envelope: (&'static str, &'static str),
    /// The key of its ID, if that is not `id`.
    pub id: Option<&'static str>,
    /// How it takes a change, if not as the rest of its API does.
    pub update: Option<Update>,
    /// Default policy shows it only to a token that is scoped to the system.
    pub system_wide: bool,
    /// The microversion to use, or the cloud's newest if that is older.
    pub microversion: Option<Microversion>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Nature {
    /// Deleting it loses something that no config holds.
    Precious,
    /// The config can make it again.
    Recreatable,
    /// A permission. It is revoked when it leaves the config, however it became ours.
    Grant,
    /// Values that its parent always has, such as quotas. Its ID is the parent's.
    Setting,
}

pub struct Placement {
    /// The kind that it nests in, and its field that refers there. `None` is the top level.
    pub parent: Option<(&'static str, &'static str)>,
    pub section: &'static str,
    pub shape: Shape,
    /// The field that a lone value stands for.
    pub shorthand: Option<&'static str>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    /// A mapping from key to entry.
    Keyed,
    /// A list whose elements are identified by their content.
    Listed,
    Single,
}

/// Objects of this kind are members of the object that `field` refers to, and others may add more.
pub struct Collection {
    pub field: &'static str,
    pub watch: Watch,
    /// The parent's option that removes the members which the service itself added.
    pub purged_by: Option<&'static str>,
}

/// When a parent's members are read in search of strangers. `exclusive: true` always reads them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Watch {
    Always,
    /// When the config declares a member: reading costs a call per parent.
    Declared,
    Exclusive,
}

/// The values of `status` for an object that is not usable yet, or has failed. `fault` may say why.
pub struct Lifecycle {
    pub pending: &'static [&'static str],
    pub failed: &'static [&'static str],
    /// The failures that only a replacement mends.
    pub fatal: &'static [&'static str],
    pub deadline: Duration,
}

/// Whoever one of `holders` refers to gains access to what `target` refers to, provided that the flag is `when`.
pub struct Conferral {
    pub holders: &'static [&'static str],
    pub target: &'static str,
    pub when: Option<(&'static str, bool)>,
}

/// What one object takes of a limit in its project's `quota`.
pub struct Consumption {
    pub quota: &'static str,
    pub limit: &'static str,
    pub amount: Amount,
}

#[derive(Clone, Copy)]
pub enum Amount {
    One,
    Field(&'static str),
    /// A field of the object that a reference points to.
    Of(&'static str, &'static str),
}

/// While `when` holds, the service sets `flag` on the object that `target` refers to.
pub struct SideEffect {
    pub when: (&'static str, &'static str),
    pub target: &'static str,
    pub flag: &'static str,
}
