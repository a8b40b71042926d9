//! The shortest way to refer to an object that a plan will understand: a key, a name, a name and its scope, or an ID.

use itertools::Itertools;
use stackfleet_schemas::{
    Field, Json,
    field::{Fallback, Mode, Reference},
    items,
    kinds::{self, barbican::id_in},
    types::Type,
};

use super::{inventory::Item, keys::Keys, yaml::Yaml};

pub struct References<'k, 'a> {
    pub keys: &'k Keys<'a>,
    /// The entry that the references are in.
    pub from: Item<'a>,
}

impl<'a> References<'_, 'a> {
    /// A field as it is written, which may be under the name of another that is short for it.
    pub fn field(&self, field: &'static Field, value: &Json) -> (&'static str, Yaml) {
        let mut short = self.from.kind.fields.iter().filter(|other| other.mode == Mode::ShortFor(field.name));
        let through = short.find_map(|short| Some((short.name, self.holder(short, field, value)?)));
        through.unwrap_or_else(|| match field.name {
            "name" => (field.name, value.clone().into()),
            _ => (field.name, self.value(&field.ty, value)),
        })
    }

    /// Such as the server whose first port is meant, where that port has no entry.
    fn holder(&self, short: &'static Field, field: &Field, value: &Json) -> Option<Yaml> {
        let reference = short.reference()?;
        let meant = self.from.target(field.name).filter(|meant| self.keys.get(*meant).is_none())?;
        let holder = meant.referrers(reference.kind).find(|holder| {
            let first = holder.kind.field(field.name).and_then(|own| own.first_of);
            first.map_or(holder.get(field.name), |(list, key)| &holder.get(list)[0][key]) == value
        })?;
        Some(self.reference(reference, &holder.object.id))
    }

    fn value(&self, ty: &'static Type, value: &Json) -> Yaml {
        match (ty, value) {
            (Type::Reference(reference), Json::String(id)) => self.reference(reference, id),
            (Type::List(element), _) => Yaml::List(items(value).iter().map(|each| self.value(element, each)).collect()),
            (Type::Set(element), _) => {
                Yaml::List(items(value).iter().map(|each| self.value(element, each)).sorted_by(Yaml::order).collect())
            }
            (Type::Record(fields), Json::Object(given)) => {
                let written = fields.iter().filter_map(|field| Some((field, given.get(field.name)?)));
                Yaml::map(written.map(|(field, each)| (field.name, self.value(&field.ty, each))))
            }
            (Type::Text, _) if let Some(expression) = self.attribute(value) => expression,
            _ => value.clone().into(),
        }
    }

    /// For text that is another entry's ID or URL, as a node's owner and a listener's certificate are.
    fn attribute(&self, text: &Json) -> Option<Yaml> {
        let id = id_in(text);
        let target =
            ["project", "secret", "secret_container"].iter().find_map(|kind| self.from.inventory.find(kind, &id))?;
        let url = || target.object.fields.iter().find(|(_, value)| *value == text).map(|(name, _)| name.as_str());
        let attribute = if id == *text { "id" } else { url()? };
        let key = self.keys.get(target).filter(|_| target.handle() != self.from.handle())?;
        let is_word =
            key.starts_with(|c: char| c.is_ascii_alphabetic()) && key.chars().all(|c| c.is_ascii_alphanumeric());
        let step = if is_word { format!(".{key}") } else { format!("[{}]", Json::from(key)) };
        Some(Yaml::Expression(format!("{}{step}.{attribute}", target.placement()?.section)))
    }

    fn reference(&self, reference: &Reference, id: &str) -> Yaml {
        let kind = kinds::named(reference.kind).filter(|_| reference.literal != Some(id));
        let Some(target) = kind.and_then(|kind| self.from.inventory.get((kind, id))) else { return id.into() };
        if let Some(key) = self.keys.reference(target) {
            return key.as_str().into();
        }
        let is_free = |text| !self.keys.shadows(target.kind, text);
        match &self.finding(target)[..] {
            _ if self.is_found_by_name(reference, target) && is_free(target.name()) => target.name().into(),
            [(_, Yaml::Scalar(Json::String(text)))] if is_free(text) => text.as_str().into(),
            fields => Yaml::map(fields.iter().cloned()),
        }
    }

    /// Whether a lookup of the bare name, from this entry, has `target` as its one match.
    fn is_found_by_name(&self, reference: &Reference, target: Item<'a>) -> bool {
        let inventory = self.from.inventory;
        let own = Some(self.from.text("project")).filter(|own| self.from.kind.is_owned() && !own.is_empty());
        let home = own.or(inventory.caller.project.as_deref()).unwrap_or_default();
        let is_at_home = |item: &Item<'_>| !item.kind.is_owned() || ["", home].contains(&item.text("project"));
        let in_callers_scope = |item: &Item<'_>| {
            let mut scopes = item
                .kind
                .fields
                .iter()
                .filter(|field| matches!(field.default, Fallback::CallerDomain | Fallback::CallerUser));
            scopes.all(|field| {
                item.get(field.name).as_str().is_none_or(|id| inventory.caller.scope(&field.default) == Some(id))
            })
        };
        let is_reachable = |item: &Item<'_>| {
            is_at_home(item)
                || (reference.foreign && (item.kind.field("visibility").is_none() || item.object.is_shared()))
        };
        let mut matches =
            inventory.named(target.kind, target.name()).filter(in_callers_scope).filter(is_reachable).collect_vec();
        if matches.len() > 1 {
            matches.retain(|item| reference.prefer.is_some_and(|flag| *item.get(flag) == true));
        }
        !target.name().is_empty() && matches!(matches[..], [only] if only.handle() == target.handle())
    }

    /// The fields of a lookup that finds `target` from anywhere.
    pub fn finding(&self, target: Item<'a>) -> Vec<(&'static str, Yaml)> {
        let scopes = target.kind.identity.iter().filter_map(|name| target.kind.field(name));
        let scopes =
            scopes.filter(|field| field.reference().is_some() && target.get(field.name).is_string()).collect_vec();
        let namesakes = target.inventory.named(target.kind, target.name());
        let twins =
            namesakes.filter(|other| scopes.iter().all(|field| other.get(field.name) == target.get(field.name)));
        let has_lost_scope = scopes.iter().any(|field| target.target(field.name).is_none());
        if target.name().is_empty() || has_lost_scope || twins.count() > 1 {
            let other_name = target.kind.also_known_by.and_then(|field| target.get(field).as_str());
            return vec![("name", other_name.unwrap_or(&target.object.id).into())];
        }
        // The caller's domain goes without saying. Its project does not: a referrer's own would be searched.
        let is_implied = |field: &Field| {
            field.default != Fallback::CallerProject
                && target.inventory.implied(&field.default).as_ref() == Some(target.get(field.name))
        };
        let inside = Self { keys: self.keys, from: target };
        let scopes = scopes.into_iter().filter(|field| !is_implied(field));
        let scopes = scopes.map(|field| (field.name, inside.value(&field.ty, target.get(field.name))));
        [("name", target.name().into())].into_iter().chain(scopes).collect()
    }
}
