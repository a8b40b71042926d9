//! What a kind of resource is, as data. Validation, diff, ordering and requests all derive from it.

use std::{
    cmp::Ordering,
    fmt,
    hash::{Hash, Hasher},
};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::{
    Api, Field, Fields, Json, Microversion,
    field::{Fallback, Mode, Reference},
    kinds,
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
    /// The service refuses a second object of the same identity, so a create can safely be repeated.
    pub unique: bool,
    pub nature: Nature,
    /// The field that carries our mark inside a create, when the config leaves it free.
    pub mark: &'static str,
    /// The reference through which it is read, a parent at a time.
    pub listed_by: Option<&'static str>,
    pub collections: Vec<Collection>,
    /// Recognises objects that the service makes for itself. They are not drift, and block no delete.
    pub machinery: Option<fn(&Fields) -> bool>,
    /// The service leaves such machinery behind when the object named by this reference goes, so we delete it.
    pub swept_with: Option<&'static str>,
    /// The field with the ID of the object that this one is a piece of.
    pub part_of: Option<&'static str>,
    /// References whose target takes one change at a time.
    pub locks: &'static [&'static str],
    /// Fields (`a`, or `a/b` inside a list of records) whose value is scarce: a delete frees it for a create.
    pub contends: &'static [&'static str],
    pub side_effects: Vec<SideEffect>,
    /// A reference, a flag of its target, and the value that the flag must have.
    pub requires: Option<(&'static str, &'static str, bool)>,
    /// How many go in one create, and the field that they must share.
    pub bulk: (usize, Option<&'static str>),
    /// Rough milliseconds of server time per write, so that the dearest chains start first.
    pub cost: u32,
    pub complete: Option<Completion>,
}

/// A kind's place in its API.
#[derive(Default)]
pub struct Rest {
    pub path: &'static str,
    /// Where full objects are listed, if not at `path`; it may carry a query.
    pub list_path: Option<&'static str>,
    /// The keys around one object and around a list.
    pub envelope: (&'static str, &'static str),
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

/// While `when` holds, the service sets `flag` on the object that `target` refers to.
pub struct SideEffect {
    pub when: (&'static str, &'static str),
    pub target: &'static str,
    pub flag: &'static str,
}

/// An object in the cloud, in the config's field names.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Object {
    pub id: String,
    pub fields: Fields,
    /// What we put inside the create, if it is still there.
    pub mark: Option<String>,
}

impl Object {
    pub fn new(id: impl Into<String>, fields: Fields) -> Self {
        Self { id: id.into(), fields, mark: None }
    }

    /// Null where the object lacks the field.
    pub fn get(&self, field: &str) -> &Json {
        self.fields.get(field).unwrap_or(&Json::Null)
    }

    /// Applies changes to a map field; null removes a key.
    pub fn merge(&mut self, field: &str, changes: &Fields) {
        let mut merged = self.get(field).as_object().cloned().unwrap_or_default();
        merged.extend(changes.clone());
        merged.retain(|_, value| !value.is_null());
        self.fields.insert(field.to_owned(), merged.into());
    }

    /// Empty where the field holds no text.
    pub fn text(&self, field: &str) -> &str {
        self.get(field).as_str().unwrap_or_default()
    }
}

impl Kind {
    pub fn new(name: &'static str, api: impl Into<Option<Api>>) -> Self {
        Self {
            name,
            api: api.into(),
            rest: Rest::default(),
            placements: Vec::new(),
            fields: Vec::new(),
            identity: &["name"],
            unique: false,
            nature: Nature::Precious,
            mark: "description",
            listed_by: None,
            collections: Vec::new(),
            machinery: None,
            swept_with: None,
            part_of: None,
            locks: &[],
            contends: &[],
            side_effects: Vec::new(),
            requires: None,
            bulk: (1, None),
            cost: 40,
            complete: None,
        }
    }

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
        let value = |name: &&str| match (fields.get(*name), &self.field(name)?.default) {
            (Some(value), _) | (None, Fallback::Value(value)) => Some(((*name).to_owned(), value.clone())),
            _ => None,
        };
        self.identity.iter().filter_map(value).collect()
    }

    /// Whether a create with `fields` has room for a mark.
    pub fn takes_mark(&self, fields: &Fields) -> bool {
        self.nature != Nature::Grant && self.field(self.mark).is_some() && !fields.contains_key(self.mark)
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

    pub fn rest(mut self, path: &'static str, one: &'static str, many: &'static str) -> Self {
        (self.rest.path, self.rest.envelope) = (path, (one, many));
        self
    }

    pub fn list_path(mut self, path: &'static str) -> Self {
        self.rest.list_path = Some(path);
        self
    }

    pub fn microversion(mut self, major: u16, minor: u16) -> Self {
        self.rest.microversion = Some(Microversion(major, minor));
        self
    }

    pub fn section(mut self, section: &'static str, shape: Shape) -> Self {
        self.placements.push(Placement { parent: None, section, shape, shorthand: None });
        self
    }

    /// Nests as `section` in the kind that `field` refers to. Declare the fields first.
    pub fn nested(mut self, field: &'static str, section: &'static str, shape: Shape) -> Self {
        let parent = self.field(field).and_then(Field::reference).map(|reference| (reference.kind, field));
        debug_assert!(parent.is_some(), "{}.{field} is not a reference", self.name);
        self.placements.push(Placement { parent, section, shape, shorthand: None });
        self
    }

    /// In the placement just declared, a lone value stands for `field`.
    pub fn shorthand(mut self, field: &'static str) -> Self {
        if let Some(placement) = self.placements.last_mut() {
            placement.shorthand = Some(field);
        }
        self
    }

    pub fn fields(mut self, fields: impl IntoIterator<Item = Field>) -> Self {
        self.fields.extend(fields);
        self
    }

    pub fn identity(self, identity: &'static [&'static str]) -> Self {
        Self { identity, ..self }
    }

    pub fn unique(self) -> Self {
        Self { unique: true, ..self }
    }

    pub fn mark(self, mark: &'static str) -> Self {
        Self { mark, ..self }
    }

    pub fn recreatable(self) -> Self {
        Self { nature: Nature::Recreatable, ..self }
    }

    pub fn grant(self) -> Self {
        Self { nature: Nature::Grant, ..self }.unique()
    }

    /// A setting of the object that its one identity field refers to.
    pub fn setting(self, parent: &'static [&'static str; 1]) -> Self {
        Self { nature: Nature::Setting, ..self }.identity(parent).unique().swept_with(parent[0])
    }

    pub fn listed_by(self, field: &'static str) -> Self {
        Self { listed_by: Some(field), ..self }
    }

    pub fn member_of(mut self, field: &'static str, watch: Watch) -> Self {
        self.collections.push(Collection { field, watch, purged_by: None });
        self
    }

    /// For the collection just declared.
    pub fn purged_by(mut self, option: &'static str) -> Self {
        if let Some(collection) = self.collections.last_mut() {
            collection.purged_by = Some(option);
        }
        self
    }

    pub fn machinery(self, recognises: fn(&Fields) -> bool) -> Self {
        Self { machinery: Some(recognises), ..self }
    }

    pub fn swept_with(self, field: &'static str) -> Self {
        Self { swept_with: Some(field), ..self }
    }

    pub fn part_of(self, field: &'static str) -> Self {
        Self { part_of: Some(field), ..self }
    }

    pub fn locks(self, locks: &'static [&'static str]) -> Self {
        Self { locks, ..self }
    }

    pub fn contends(self, contends: &'static [&'static str]) -> Self {
        Self { contends, ..self }
    }

    pub fn sets(mut self, target: &'static str, flag: &'static str, when: (&'static str, &'static str)) -> Self {
        self.side_effects.push(SideEffect { when, target, flag });
        self
    }

    pub fn requires(self, target: &'static str, flag: &'static str, value: bool) -> Self {
        Self { requires: Some((target, flag, value)), ..self }
    }

    pub fn bulk(self, most: usize, sharing: Option<&'static str>) -> Self {
        Self { bulk: (most, sharing), ..self }
    }

    pub fn cost(self, cost: u32) -> Self {
        Self { cost, ..self }
    }

    pub fn complete(self, complete: Completion) -> Self {
        Self { complete: Some(complete), ..self }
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
