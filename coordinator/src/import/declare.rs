//! From a cloud's objects to declarations: which to take, and the fewest fields that say what each is.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;
use stackfleet_schemas::{
    Field, Fields, Json, KindRef, Name,
    field::{Compare, Fallback, Mode, OnDelete, Reference},
    json,
    kind::Nature,
    kinds,
    secret::names_a_secret,
    types::Type,
};

use super::{
    Declaration, Declarations, Notes,
    filter::Scope,
    inventory::{Inventory, Item},
    machinery::{self, Machinery, Part},
    names_a_password, tidy,
    yaml::Yaml,
};

/// What Ironic shows in place of a secret.
const MASK: &str = "******";

pub fn all<'a>(inventory: &'a Inventory, scope: &Scope<'_>, notes: &mut Notes) -> Declarations<'a> {
    let machinery = Machinery::new(inventory);
    let is_wanted = |item: &Item<'a>| match machinery.part(*item) {
        Some(Part::ByProduct) => false,
        Some(Part::Fixture) => scope.filter.machinery && scope.includes(*item),
        None => scope.includes(*item),
    };
    let mut declarations = Declarations::new();
    let mut pending = inventory.all().filter(|item| !item.kind.placements.is_empty()).filter(is_wanted).collect_vec();
    let mut seen: HashSet<_> = pending.iter().map(|item| item.handle()).collect();
    let projects: HashSet<_> =
        pending.iter().filter(|item| item.kind.name == "project").filter_map(|item| item.project()).collect();
    let mut unfit = HashMap::new();
    while let Some(item) = pending.pop() {
        let mut is_unfit = |parent: &Item<'a>| {
            *unfit
                .entry(parent.handle())
                .or_insert_with(|| declare(*parent, &machinery, &mut Notes::default()).is_err())
        };
        if let Some(parent) = item.lineage().skip(1).find(&mut is_unfit) {
            notes.add(item.describe(), format!("its {} is left out", parent.kind));
            continue;
        }
        match declare(item, &machinery, notes) {
            // A quota of nothing but defaults.
            Ok(declaration) if item.kind.nature == Nature::Setting && declaration.fields.len() <= 1 => {}
            Ok(declaration) => {
                // In a project that the config makes, there is no default security group yet to look up.
                let used =
                    item.kind.targets(&declaration.fields).filter_map(|each| inventory.get((each.kind, each.id)));
                let called_up = used.filter(|used| {
                    machinery::is_made_on_demand(*used) && used.project().is_some_and(|id| projects.contains(id))
                });
                pending.extend(called_up.filter(|used| seen.insert(used.handle())));
                declarations.insert(item.handle(), declaration);
            }
            Err(why) => notes.add(item.describe(), why),
        }
    }
    declarations
}

/// The error says why no config can describe the object.
fn declare<'a>(item: Item<'a>, machinery: &Machinery<'a>, notes: &mut Notes) -> Result<Declaration, String> {
    let Item { kind, object, .. } = item;
    let awaits_its_data = kind.is_pending(object) && kind.fields.iter().any(Field::is_content);
    if kind.failure(object).is_some() || awaits_its_data {
        return Err(format!("it is in state {}", item.text("status")));
    }
    let mut lost = kind
        .fields
        .iter()
        .filter(|field| field.secret && !holds_keys_of_another(kind, field))
        .map(|field| field.name.to_owned())
        .collect_vec();
    let mut fields = Fields::new();
    for field in kind.fields.iter().filter(|field| field.is_declarable() && !field.secret) {
        let value = trimmed(item, field, &mut lost);
        if !value.is_null() && (field.required || !is_implied(item, field, &value)) {
            fields.insert(field.name.into(), value);
        }
    }
    drop_side_effects(item, &mut fields);
    tidy::apply(item, &mut fields, machinery);
    for field in &kind.fields {
        let Some(why) = fields.get(field.name).and_then(|value| fault(item, field, value)) else { continue };
        if field.required || kind.identity.contains(&field.name) {
            return Err(why);
        }
        fields.remove(field.name);
        notes.add(format!("`{}` of {}", field.name, item.describe()), why);
    }

    let ignored = unreadable_needs(item, &fields)?;
    for field in lost.iter().map(String::as_str).chain(ignored.iter().copied()).unique() {
        notes.add(item.describe(), format!("its `{field}` is secret or cannot be read back"));
    }
    let extras = (!ignored.is_empty()).then(|| ("ignore", Yaml::from(Json::from(ignored))));
    Ok(Declaration { fields, extras: extras.into_iter().collect() })
}

/// Such a field is missed only where the other shows a masked key.
fn holds_keys_of_another(kind: KindRef, field: &Field) -> bool {
    kind.fields.iter().any(|other| other.secret_keys_in == Some(field.name) && other.compare != Compare::Fingerprint)
}

/// A field's value without the parts that cannot be declared, or need not be. Masked keys go into `lost`.
fn trimmed(item: Item<'_>, field: &Field, lost: &mut Vec<String>) -> Json {
    let mut value = declarable(&field.ty, item.get(field.name));
    if let (Type::Map(_) | Type::Any, Json::Object(entries)) = (&field.ty, &mut value) {
        // Ironic's policy may let an admin see passwords.
        let is_secret = |key: &str, each: &Json| {
            each == MASK || names_a_password(key) || (field.secret_keys_in.is_some() && names_a_secret(key))
        };
        let secrets = entries.iter().filter(|(key, each)| is_secret(key, each));
        lost.extend(secrets.map(|(key, _)| format!("{}.{key}", field.name)));
        entries.retain(|key, each| !is_secret(key, each) && default_limit(item, key) != Some(each));
    }
    value
}

fn declarable(ty: &Type, value: &Json) -> Json {
    match (ty, value) {
        (Type::List(element), Json::Array(items)) => items.iter().map(|each| declarable(element, each)).collect(),
        (Type::Set(element), Json::Array(items)) => {
            items.iter().map(|each| declarable(element, each)).sorted_by_cached_key(Json::to_string).collect()
        }
        (Type::Record(fields), Json::Object(_)) => {
            let given = fields.iter().filter(|field| field.is_declarable() && !value[field.name].is_null());
            let given = given.map(|field| (field, declarable(&field.ty, &value[field.name])));
            let is_usual =
                |field: &Field, each: &Json| matches!(&field.default, Fallback::Value(usual) if usual == each);
            given
                .filter(|(field, each)| !is_usual(field, each) && *each != json!({}))
                .map(|(field, each)| (field.name, each))
                .collect()
        }
        _ => value.clone(),
    }
}

fn default_limit<'a>(item: Item<'a>, name: &str) -> Option<&'a Json> {
    item.inventory.default_limits.get(item.kind)?.get(name)
}

/// Whether leaving the field out gives the same object.
fn is_implied(item: Item<'_>, field: &Field, value: &Json) -> bool {
    match &field.default {
        // A name that is left out would be the key.
        _ if field.name == "name" => false,
        Fallback::None | Fallback::Service => {
            tidy::is_empty(value)
                || default_limit(item, field.name) == Some(value)
                || (field.mode == Mode::CreateOnly && *value == false)
                || (field.name == item.kind.mark && field.wire == "id" && value.as_str().is_some_and(tidy::is_uuid))
        }
        known => item.inventory.implied(known).is_some_and(|implied| declarable(&field.ty, &implied) == *value),
    }
}

/// A flag that the service shows because of a grant to one project would, if declared, open the object to all.
fn drop_side_effects(item: Item<'_>, fields: &mut Fields) {
    let causes = item.all_referrers().flat_map(|grant| {
        let effects = grant.kind.side_effects.iter().filter(move |effect| {
            grant.text(effect.when.0) == effect.when.1 && grant.text(effect.target) == item.object.id
        });
        effects.map(move |effect| (effect.flag, grant.kind.is_machinery(&grant.object.fields)))
    });
    for (flag, for_everyone) in causes.into_group_map() {
        if !for_everyone.contains(&true) {
            fields.remove(flag);
        }
    }
}

/// Why a config could not hold this value.
fn fault(item: Item<'_>, field: &'static Field, value: &Json) -> Option<String> {
    if let Err(expected) = field.ty.coerce(value) {
        return Some(format!("its `{}` is nothing that a config can say ({expected})", field.name));
    }
    let is_gone = |(reference, id): &(&Reference, &str)| {
        // What is compared as written is not looked up while the object stays.
        let may_be_gone = field.compare == Compare::AsWritten && reference.on_delete != OnDelete::Blocks;
        let kind = kinds::named(reference.kind);
        let is_hidden = !item.inventory.is_admin && kind.is_some_and(|kind| !kind.is_regional());
        let found = kind.and_then(|kind| item.inventory.get((kind, id)));
        found.is_none() && reference.literal != Some(id) && !may_be_gone && !is_hidden
    };
    let (reference, _) = field.ty.targets(value).into_iter().find(is_gone)?;
    Some(format!("the {} that it refers to is gone", reference.kind.replace('_', " ")))
}

/// The fields that a create would need, and that cannot be read back.
fn unreadable_needs(item: Item<'_>, fields: &Fields) -> Result<Vec<&'static str>, String> {
    let unreadable = || item.kind.fields.iter().filter(|field| field.compare == Compare::Fingerprint);
    let required = unreadable().filter(|field| field.required).map(|field| field.name).collect_vec();
    let check = |assumed: Vec<&'static str>| {
        let unknown = assumed.iter().map(|name| (Name::from(*name), Json::Null));
        item.kind.completed(unknown.chain(fields.clone()).collect()).map(|_| assumed)
    };
    check(required.clone()).or_else(|(_, why)| {
        let with_one_more = unreadable().map(|field| [&required[..], &[field.name]].concat());
        with_one_more.map(check).find_map(Result::ok).ok_or(why)
    })
}
