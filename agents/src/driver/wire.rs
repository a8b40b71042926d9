//! Between the config's field names and the API's JSON.

use stackfleet_schemas::{
    Field, Fields, Json, Object,
    field::{Compare, Fallback, Mode},
    plain,
    secret::names_a_secret,
    types::Type,
};

use super::{Endpoint, member, text};
use crate::openstack::{Error, Result};

const MARK_IN_PROSE: (&str, &str) = ("Managed by stackfleet (", ")");

/// `fields` with `mark` in the place that the kind keeps for it.
pub fn marked(at: &Endpoint<'_>, fields: &Fields, mark: Option<&str>) -> Fields {
    let (before, after) = if at.kind.mark == "description" { MARK_IN_PROSE } else { ("", "") };
    let mut fields = fields.clone();
    fields.extend(mark.map(|mark| (at.kind.mark.to_owned(), format!("{before}{mark}{after}").into())));
    fields
}

pub fn decode(at: &Endpoint<'_>, mut wire: Json) -> Result<Object> {
    if !wire.is_object() {
        return Err(Error::unreadable(format!("{} sent no {}", at.service.api, at.kind)));
    }
    at.driver.received(&mut wire);
    let fields = decode_fields(&at.kind.fields, &wire);
    let id = match (&wire[at.kind.rest.id.unwrap_or("id")], at.kind.listed_by.filter(|_| member::is_member(at))) {
        (Json::Null, None) => {
            return Err(Error::unreadable(format!("{} sent a {} with no ID", at.service.api, at.kind)));
        }
        (own, None) => plain(own),
        (Json::String(own), Some(parent)) if !at.kind.rest.path.is_empty() => {
            format!("{}/{own}", text(&fields, parent))
        }
        (_, Some(_)) => member::link_id(at, &fields),
    };
    let mut object = Object::new(id, fields);
    let carried = object.text(at.kind.mark).to_owned();
    if at.kind.mark != "description" {
        object.mark = Some(carried);
    } else if let Some(mark) = carried.strip_prefix(MARK_IN_PROSE.0).and_then(|rest| rest.strip_suffix(MARK_IN_PROSE.1))
    {
        object.mark = Some(mark.to_owned());
        object.fields.insert("description".into(), "".into());
    }
    Ok(object)
}

pub fn decode_all(at: &Endpoint<'_>, wires: Vec<Json>) -> Result<Vec<Object>> {
    wires.into_iter().map(|wire| decode(at, wire)).collect()
}

/// A field that the service does not show, and that has no default, is left out: it is unknown, not different.
fn decode_fields(fields: &[Field], wire: &Json) -> Fields {
    let readable = fields.iter().filter(|field| {
        field.compare != Compare::Fingerprint && !matches!(field.mode, Mode::Option | Mode::Retired(_))
    });
    let decoded = readable.filter_map(|field| {
        let found = field.wire.split('/').try_fold(wire, |parent, key| parent.get(key));
        let mut value = match (found, &field.default) {
            (Some(value), Fallback::Value(default)) if value.is_null() || value == "" => default.clone(),
            (None, Fallback::Value(default)) => default.clone(),
            (found, _) => decode_value(&field.ty, found?),
        };
        // Policy decides whether the service masks them.
        if let Some(entries) = value.as_object_mut().filter(|_| field.secret_keys_in.is_some()) {
            entries.retain(|key, _| !names_a_secret(key));
        }
        Some((field.name, value))
    });
    decoded.collect()
}

pub fn decode_value(ty: &Type, wire: &Json) -> Json {
    match (ty, wire) {
        (Type::List(item) | Type::Set(item), Json::Array(items)) => {
            items.iter().map(|each| decode_value(item, each)).collect()
        }
        (Type::Map(item), Json::Object(entries)) => {
            entries.iter().map(|(key, each)| (key, decode_value(item, each))).collect()
        }
        (Type::Record(fields), Json::Object(_)) => decode_fields(fields, wire).into(),
        _ => ty.coerce(wire).unwrap_or_else(|_| wire.clone()),
    }
}

/// The body for `fields`, without those that have a call of their own.
pub fn encode(at: &Endpoint<'_>, fields: &Fields, current: Option<&Object>) -> Json {
    let mut wire = encode_fields(&at.kind.fields, fields);
    // A parent that is in the path is refused in the body.
    if let Some(parent) =
        at.kind.listed_by.and_then(|parent| at.kind.field(parent)).filter(|_| at.kind.rest.path.contains("{}"))
    {
        take(&mut wire, parent.wire);
    }
    at.driver.sending(&mut wire, current);
    wire
}

fn encode_fields(fields: &[Field], values: &Fields) -> Json {
    let mut wire = Json::from(Fields::new());
    for field in fields.iter().filter(|field| !field.separate && field.mode != Mode::Option) {
        if let Some(value) = values.get(field.name) {
            *field.wire.split('/').fold(&mut wire, |parent, key| &mut parent[key]) = encode_value(&field.ty, value);
        }
    }
    for (map, secrets) in fields.iter().filter_map(|field| Some((field.wire, field.secret_keys_in?))) {
        if let Some(Json::Object(secrets)) = take(&mut wire, secrets) {
            secrets.into_iter().for_each(|(key, secret)| wire[map][key] = secret);
        }
    }
    wire
}

pub fn encode_value(ty: &Type, value: &Json) -> Json {
    match (ty, value) {
        (Type::List(item) | Type::Set(item), Json::Array(items)) => {
            items.iter().map(|each| encode_value(item, each)).collect()
        }
        (Type::Record(fields), Json::Object(values)) => encode_fields(fields, &values.clone().into()),
        _ => value.clone(),
    }
}

pub fn rename(wire: &mut Json, from: &str, to: &str) {
    if let Some(value) = take(wire, from) {
        wire[to] = value;
    }
}

/// Removes the list under `key`; anything else has no elements.
pub fn take_items(wire: &mut Json, key: &str) -> Vec<Json> {
    if let Some(Json::Array(items)) = take(wire, key) { items } else { Vec::new() }
}

/// Removes `key` from a JSON object.
pub fn take(wire: &mut Json, key: &str) -> Option<Json> {
    wire.as_object_mut()?.remove(key)
}
