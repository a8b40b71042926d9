//! The words that a field's declaration is written in.

use super::{Compare, Fallback, Field, Mode, OnDelete, Reference};
use crate::{Json, Microversion, json, types::Type};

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
        read_apart: false,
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

    pub fn read_apart(self) -> Self {
        Self { read_apart: true, ..self }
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
