//! A small config for each kind, from its required fields and what its declaration adds as `example`.

use crate::{
    Field, Fields, Json, Kind, json,
    kind::{Placement, Shape},
    kinds,
    types::Type,
};

/// `None` for a kind that YAML cannot declare.
pub fn config(kind: &Kind) -> Option<Json> {
    placed(kind, Fields::new())
}

/// The config in which an entry of `kind` also has `extra`, inside whatever it nests in.
fn placed(kind: &Kind, extra: Fields) -> Option<Json> {
    let Placement { parent, section, shape, .. } = kind.placements.first()?;
    let mut entry = required(&kind.fields);
    entry.extend(kind.example.as_object().cloned().unwrap_or_default());
    entry.extend(extra);
    if let Some((_, link)) = parent {
        entry.remove(link);
    }
    let content = match shape {
        Shape::Keyed => {
            let name = entry.remove("name").and_then(|name| name.as_str().map(str::to_owned));
            json!({name.filter(|name| name != "my-name").unwrap_or_else(|| name_of(kind.name)): entry})
        }
        Shape::Listed => json!([entry]),
        Shape::Single => entry.into(),
    };
    let mut around = crate::fields([(*section, content)]);
    let Some((parent, link)) = parent else { return Some(around.into()) };
    let needed = kind.requires.iter().filter(|(field, ..)| field == link);
    around.extend(needed.map(|(_, flag, value)| ((*flag).to_owned(), value.clone())));
    placed(kinds::named(parent)?, around)
}

fn name_of(what: &str) -> String {
    format!("my-{}", what.replace('_', "-"))
}

fn required(fields: &[Field]) -> Fields {
    let required = fields.iter().filter(|field| field.required && field.is_declarable());
    required.map(|field| (field.name.to_owned(), sample(field.name, &field.ty))).collect()
}

fn sample(field: &str, ty: &Type) -> Json {
    match ty {
        Type::Text | Type::File | Type::Any => name_of(field).into(),
        Type::Integer { min, max } => 10.clamp(*min, *max).into(),
        Type::Number => 0.5.into(),
        Type::Flag => true.into(),
        Type::Choice(choices) => choices.first().copied().into(),
        Type::Ip => "10.0.0.10".into(),
        Type::Cidr => "10.1.0.0/16".into(),
        Type::Mac => "52:54:00:00:00:01".into(),
        Type::Reference(reference) => name_of(reference.kind).into(),
        Type::List(item) | Type::Set(item) => json!([sample(field, item)]),
        Type::Map(item) => json!({"my-key": sample("value", item)}),
        Type::Record(fields) => required(fields).into(),
    }
}
