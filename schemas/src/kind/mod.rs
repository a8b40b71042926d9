//! What a kind of resource is, as data. Validation, diff, ordering and requests all derive from it.

mod builder;
mod soundness;

use std::{
    cmp::Ordering,
    fmt,
    hash::{Hash, Hasher},
    time::Duration,
};

use itertools::Itertools;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

pub use self::soundness::{Claim, Flaw, Inspection};
use crate::{
    Api, Field, Fields, Json, Microversion, Object,
    field::{Fallback, Mode, Reference},
    items, kinds,
    service::Update,
};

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

impl Kind {
    pub fn field(&self, name: &str) -> Option<&Field> {
        self.fields.iter().find(|field| field.name == name)
    }

    /// The kind that the reference `field` points to.
    pub fn target_of(&self, field: &str) -> Option<KindRef> {
        kinds::named(self.field(field)?.reference()?.kind)
    }

    /// Every object that `fields` refers to.
    pub fn targets<'v>(&'static self, fields: &'v Fields) -> impl Iterator<Item = Target<'v>> {
        let present = self.fields.iter().filter_map(|field| Some((field, fields.get(field.name)?)));
        present.flat_map(|(field, value)| {
            field.ty.targets(value).into_iter().filter_map(move |(reference, id)| {
                Some(Target { field, reference, kind: kinds::named(reference.kind)?, id })
            })
        })
    }

    /// Whether an object has every value of `pattern`. A field that holds several references has each of them.
    pub fn matches(&'static self, pattern: &Fields, object: &Object) -> bool {
        pattern.iter().all(|(name, wanted)| {
            self.field(name).is_some_and(|field| {
                let found = object.get(name);
                field.satisfied_by(wanted, found) || field.ty.targets(found).iter().any(|(_, id)| wanted == id)
            })
        })
    }

    /// The values by which the object that `fields` declares is recognised.
    pub fn identity_of(&self, fields: &Fields) -> Fields {
        if let Some((name, value)) = self.also_known_by.and_then(|name| fields.get_key_value(name)) {
            return crate::fields([(name, value.clone())]);
        }
        let value = |name: &&str| match (fields.get(*name), &self.field(name)?.default) {
            (Some(value), _) | (None, Fallback::Value(value)) => Some(((*name).to_owned(), value.clone())),
            _ => None,
        };
        self.identity.iter().filter_map(value).collect()
    }

    /// A declaration with what follows from it filled in, or a field and what is wrong. See [`Completion`].
    pub fn completed(&self, mut fields: Fields) -> Result<Fields, (&'static str, String)> {
        let missing = self.fields.iter().filter(|field| field.required && !fields.contains_key(field.name));
        let missing: Vec<String> = missing.map(|field| format!("`{}`", field.name)).collect();
        if !missing.is_empty() {
            return Err(("", format!("a {self} needs {}", missing.join(" and "))));
        }
        self.complete.map_or(Ok(()), |complete| complete(&mut fields)).map(|()| fields)
    }

    /// What to ask for, to be sure of the object `id` in the parent that it is listed by.
    pub fn locator(&self, parent: &str, id: &str) -> Option<Fields> {
        Some(crate::fields([(self.listed_by?, parent)].into_iter().chain(self.read_singly.then_some(("uuid", id)))))
    }

    /// Whether a create with `fields` has room for a mark.
    pub fn takes_mark(&self, fields: &Fields) -> bool {
        self.nature != Nature::Grant && self.field(self.mark).is_some() && !fields.contains_key(self.mark)
    }

    /// Whether a create with `fields` makes an object that nothing tells from another of the same identity.
    pub fn is_mistakable(&self, fields: &Fields) -> bool {
        let has_own_id = matches!(self.nature, Nature::Precious | Nature::Recreatable);
        has_own_id && !self.unique && !self.takes_mark(fields)
    }

    pub fn is_pending(&self, object: &Object) -> bool {
        self.lifecycle.as_ref().is_some_and(|lifecycle| lifecycle.pending.contains(&object.text("status")))
    }

    pub fn is_beyond_repair(&self, object: &Object) -> bool {
        self.lifecycle.as_ref().is_some_and(|lifecycle| lifecycle.fatal.contains(&object.text("status")))
    }

    /// Why the object is unusable, if it is.
    pub fn failure(&self, object: &Object) -> Option<String> {
        let status = Some(object.text("status"))
            .filter(|status| self.lifecycle.as_ref().is_some_and(|each| each.failed.contains(status)))?;
        let fault = Some(object.text("fault")).filter(|fault| !fault.is_empty()).map(|fault| format!(": {fault}"));
        Some(format!("the {self} {} is in state {status}{}", object.id, fault.unwrap_or_default()))
    }

    /// `object` with the fields that follow from the order of the lists in `declared`, which the cloud does not keep.
    pub fn derived(&self, mut object: Object, declared: &Fields) -> Object {
        for (field, (list, key)) in self.fields.iter().filter_map(|field| Some((field, field.first_of?))) {
            let (wanted, found) = (declared.get(list).map_or(&[][..], items), items(object.get(list)));
            let partners = self.field(list).map(|list| list.ty.element().pair(wanted, found)).unwrap_or_default();
            let positions = partners.into_iter().flatten().chain(0..found.len()).unique();
            let in_order: Vec<Json> = positions.map(|at| found[at].clone()).collect();
            let first = in_order.iter().map(|each| &each[key]).find(|value| !value.is_null()).cloned();
            object.fields.insert(field.name.to_owned(), first.unwrap_or_default());
            object.fields.entry(list).and_modify(|found| *found = in_order.into());
        }
        object
    }

    pub fn is_machinery(&self, fields: &Fields) -> bool {
        self.machinery.is_some_and(|recognises| recognises(fields))
    }

    /// Whether its objects belong to a project, rather than merely naming one.
    pub fn is_owned(&self) -> bool {
        self.field("project")
            .is_some_and(|field| field.default == Fallback::CallerProject || matches!(field.mode, Mode::Inherited(_)))
    }

    pub fn is_regional(&self) -> bool {
        self.api.is_some_and(Api::is_regional)
    }
}

/// One reference from one object to another.
pub struct Target<'v> {
    pub field: &'static Field,
    pub reference: &'static Reference,
    pub kind: KindRef,
    pub id: &'v str,
}

impl PartialEq for Kind {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Kind {}

impl PartialOrd for Kind {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Kind {
    fn cmp(&self, other: &Self) -> Ordering {
        self.name.cmp(other.name)
    }
}

impl Hash for Kind {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

impl fmt::Debug for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

/// The kind's name as words.
impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name.replace('_', " "))
    }
}

impl Serialize for Kind {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name)
    }
}

impl<'de> Deserialize<'de> for KindRef {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let name = String::deserialize(deserializer)?;
        kinds::named(&name).ok_or_else(|| de::Error::custom(format!("this release has no kind `{name}`")))
    }
}
