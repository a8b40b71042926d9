//! One field of a kind, and the words that declarations are written in.

use crate::{Json, Microversion, json, types::Type};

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

fn field(name: &'static str, ty: Type) -> Field {
    Field {
        name,
        aliases: &[],
        ty,
        wire: name,
        filter: None,
        mode: Mode::Updatable,
        required: false,
        default: Fallback::None,
        secret: false,
        separate: false,
        fans_out: false,
        subpath: None,
        compare: Compare::Value,
        erases: None,
        erases_new: false,
        waits_while: None,
        fixed_entries: false,
        secret_keys_in: None,
        implied_by: None,
        implied_by_kind: None,
        whole: false,
        sent_on_adoption: false,
        only_grows: false,
        follows: None,
        digest_in: None,
        first_of: None,
        since: None,
        canonical: None,
    }
}

pub fn text(name: &'static str) -> Field {
    field(name, Type::Text)
}

pub fn integer(name: &'static str, min: i64) -> Field {
    bounded(name, min, i64::MAX)
}

pub fn bounded(name: &'static str, min: i64, max: i64) -> Field {
    field(name, Type::Integer { min, max })
}

pub fn number(name: &'static str) -> Field {
    field(name, Type::Number)
}

pub fn flag(name: &'static str) -> Field {
    field(name, Type::Flag)
}

pub fn choice(name: &'static str, choices: &'static [&'static str]) -> Field {
    field(name, Type::Choice(choices))
}

pub fn ip(name: &'static str) -> Field {
    field(name, Type::Ip)
}

pub fn cidr(name: &'static str) -> Field {
    field(name, Type::Cidr)
}

pub fn mac(name: &'static str) -> Field {
    field(name, Type::Mac)
}

pub fn file(name: &'static str) -> Field {
    // Moving the file changes nothing.
    field(name, Type::File).write_only().canonical(|file| file["digest"].clone())
}

pub fn any(name: &'static str) -> Field {
    field(name, Type::Any)
}

pub fn record(name: &'static str, fields: impl Into<Vec<Field>>) -> Field {
    field(name, Type::Record(fields.into()))
}

/// A reference to a `kind`, whose ID travels as `wire`.
pub fn reference(name: &'static str, kind: &'static str, wire: &'static str) -> Field {
    let on_delete = OnDelete::Nothing;
    field(name, Type::Reference(Reference { kind, on_delete, foreign: false, prefer: None, literal: None })).wire(wire)
}

/// Neutron stores it in lower case.
pub fn dns_name(name: &'static str) -> Field {
    text(name).canonical(lower_case)
}

pub fn lower_case(text: &Json) -> Json {
    text.as_str().unwrap_or_default().to_lowercase().into()
}

pub fn description() -> Field {
    text("description").default("")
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

    pub fn wire(self, wire: &'static str) -> Self {
        Self { wire, ..self }
    }

    pub fn aliases(self, aliases: &'static [&'static str]) -> Self {
        Self { aliases, ..self }
    }

    pub fn filter(self, filter: &'static str) -> Self {
        Self { filter: Some(filter), ..self }
    }

    pub fn required(self) -> Self {
        Self { required: true, ..self }
    }

    pub fn default(self, value: impl Into<Json>) -> Self {
        self.fallback(Fallback::Value(value.into()))
    }

    /// Unset by default.
    pub fn nullable(self) -> Self {
        self.default(Json::Null)
    }

    pub fn fallback(self, default: Fallback) -> Self {
        Self { default, ..self }
    }

    pub fn create_only(self) -> Self {
        Self { mode: Mode::CreateOnly, ..self }
    }

    pub fn computed(self) -> Self {
        Self { mode: Mode::Computed, ..self }
    }

    /// The parent answers for it when the target is deleted.
    pub fn inherited_from(self, parent: &'static str) -> Self {
        Self { mode: Mode::Inherited(parent), default: Fallback::None, ..self }
            .with_reference(|reference| reference.on_delete = OnDelete::Nothing)
    }

    pub fn option(self) -> Self {
        Self { mode: Mode::Option, ..self }
    }

    pub fn retired(self, reason: &'static str) -> Self {
        Self { mode: Mode::Retired(reason), ..self }
    }

    pub fn secret(self) -> Self {
        Self { secret: true, ..self }.write_only()
    }

    pub fn write_only(self) -> Self {
        Self { compare: Compare::Fingerprint, ..self }
    }

    pub fn as_written(self) -> Self {
        Self { compare: Compare::AsWritten, ..self }
    }

    pub fn members(self) -> Self {
        Self { compare: Compare::Members, ..self }
    }

    pub fn at(self, subpath: &'static str) -> Self {
        Self { subpath: Some(subpath), ..self }
    }

    pub fn erases(self, what: &'static str) -> Self {
        Self { erases: Some(what), ..self }
    }

    /// Like [`erases`](Self::erases), also at creation.
    pub fn wipes(self, what: &'static str) -> Self {
        Self { erases_new: true, ..self.erases(what) }
    }

    pub fn waits_while(self, flag: &'static str) -> Self {
        Self { waits_while: Some(flag), ..self }
    }

    pub fn fixed_entries(self) -> Self {
        Self { fixed_entries: true, ..self }
    }

    pub fn secret_keys_in(self, field: &'static str) -> Self {
        Self { secret_keys_in: Some(field), ..self }
    }

    pub fn implied_by(self, reference: &'static str) -> Self {
        Self { implied_by: Some(reference), ..self }
    }

    pub fn implied_by_kind(self, kind: &'static str) -> Self {
        Self { implied_by_kind: Some(kind), ..self }
    }

    pub fn whole(self) -> Self {
        Self { whole: true, ..self }
    }

    pub fn sent_on_adoption(self) -> Self {
        Self { sent_on_adoption: true, ..self }
    }

    pub fn digest_in(self, field: &'static str) -> Self {
        Self { digest_in: Some(field), ..self }.write_only()
    }

    pub fn follows(self, field: &'static str) -> Self {
        Self { follows: Some(field), ..self }
    }

    pub fn only_grows(self) -> Self {
        Self { only_grows: true, ..self }
    }

    pub fn first_of(self, list: &'static str, key: &'static str) -> Self {
        Self { first_of: Some((list, key)), ..self }.computed()
    }

    pub fn short_for(self, field: &'static str) -> Self {
        Self { mode: Mode::ShortFor(field), ..self }
    }

    pub fn no_default(self) -> Self {
        self.fallback(Fallback::None)
    }

    pub fn separate(self) -> Self {
        Self { separate: true, ..self }
    }

    pub fn fans_out(self) -> Self {
        Self { fans_out: true, ..self }
    }

    pub fn since(self, major: u16, minor: u16) -> Self {
        Self { since: Some(Microversion(major, minor)), ..self }
    }

    pub fn canonical(self, canonical: fn(&Json) -> Json) -> Self {
        Self { canonical: Some(canonical), ..self }
    }

    pub fn list(self) -> Self {
        Self { ty: Type::List(Box::new(self.ty)), ..self }.default(json!([]))
    }

    pub fn set(self) -> Self {
        Self { ty: Type::Set(Box::new(self.ty)), ..self }.default(json!([]))
    }

    pub fn map(self) -> Self {
        Self { ty: Type::Map(Box::new(self.ty)), ..self }
    }

    pub fn blocks(self) -> Self {
        self.with_reference(|reference| reference.on_delete = OnDelete::Blocks)
    }

    pub fn cascades(self) -> Self {
        self.with_reference(|reference| reference.on_delete = OnDelete::Cascades)
    }

    pub fn foreign(self) -> Self {
        self.with_reference(|reference| reference.foreign = true)
    }

    pub fn prefer(self, flag: &'static str) -> Self {
        self.with_reference(|reference| reference.prefer = Some(flag))
    }

    pub fn outlives(self) -> Self {
        self.with_reference(|reference| reference.on_delete = OnDelete::Outlives)
    }

    pub fn owns(self) -> Self {
        self.with_reference(|reference| reference.on_delete = OnDelete::Owns)
    }

    pub fn or_literal(self, word: &'static str) -> Self {
        self.with_reference(|reference| reference.literal = Some(word))
    }

    fn with_reference(mut self, change: impl FnOnce(&mut Reference)) -> Self {
        debug_assert!(matches!(self.ty, Type::Reference(_)), "`{}` is not a reference", self.name);
        if let Type::Reference(reference) = &mut self.ty {
            change(reference);
        }
        self
    }
}
