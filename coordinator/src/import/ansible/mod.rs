//! The variables of stackhpc/openstack-config, as a config that means what that tool's playbooks would do.

mod compute;
mod identity;
mod item;
mod network;
mod rating;
#[cfg(test)]
mod tests;
mod variables;

use std::{collections::BTreeMap, path::PathBuf};

use itertools::Itertools;
use stackfleet_schemas::{Fields, Json, KindRef, Object, fields, kinds, message::Caller, plain};

use self::{
    item::{Item, Stop},
    variables::Variables,
};
use super::{Declaration, Draft, Notes, document, inventory::Inventory};
use crate::diagnostic::{Diagnostic, Span};

type Converted<T = ()> = Result<T, Stop>;
type Conversion = fn(&mut Converter, &Item) -> Converted;

/// Each list comes after those that its items refer to.
const LISTS: &[(&str, Conversion)] = &[
    ("openstack_domains", identity::domain),
    ("openstack_projects", identity::project),
    ("openstack_networks", network::network),
    ("openstack_networks_rbac", network::rbac),
    ("openstack_routers", network::router),
    ("openstack_security_groups", network::security_group),
    ("openstack_flavors", compute::flavor),
    ("openstack_host_aggregates", compute::aggregate),
    ("openstack_volumes_types", compute::volume_type),
    ("openstack_images", compute::image),
    ("openstack_container_clusters_templates", compute::cluster_template),
    ("openstack_ratings_hashmap_field_mappings", rating::field),
    ("openstack_ratings_hashmap_service_mappings", rating::service),
];

/// The ID of the domain that every cloud starts with.
const DEFAULT_DOMAIN: &str = "default";

pub fn convert(files: &[PathBuf]) -> anyhow::Result<Draft> {
    let mut converter = Converter {
        variables: Variables::read(files)?,
        inventory: Inventory::new(Caller { domain: DEFAULT_DOMAIN.to_owned(), ..Caller::default() }),
        declarations: BTreeMap::new(),
        rules: Vec::new(),
        notes: Notes::default(),
        errors: Vec::new(),
        span: None,
    };
    converter.insert(kind("domain")?, DEFAULT_DOMAIN.to_owned(), fields([("name", "Default")]));
    for (name, conversion) in LISTS {
        converter.span = converter.variables.span(name);
        let list = converter.variable(name);
        converter.each(name, &list, conversion);
    }
    network::rules(&mut converter);

    let Converter { variables, inventory, declarations, mut notes, errors, .. } = converter;
    if !errors.is_empty() {
        return Err(variables.sources.render(errors).into());
    }
    variables.unused().for_each(|name| notes.add(name, "nothing that is converted uses the variable"));
    let found =
        |((kind, id), declaration): ((KindRef, String), _)| Some((inventory.get((kind, &id))?.handle(), declaration));
    Ok(document::draft(&inventory, &declarations.into_iter().filter_map(found).collect(), notes))
}

fn kind(name: &str) -> Converted<KindRef> {
    kinds::named(name).ok_or_else(|| Stop::Skip(format!("there is no kind `{name}`")))
}

struct Converter {
    variables: Variables,
    /// The objects that the playbooks would make or look for. Their IDs are made up from their identities.
    inventory: Inventory,
    declarations: BTreeMap<(KindRef, String), Declaration>,
    rules: Vec<network::Rules>,
    notes: Notes,
    errors: Vec<Diagnostic>,
    /// Of the list that is being converted.
    span: Option<Span>,
}

impl Converter {
    /// Null if it is not set, or is wrong.
    fn variable(&mut self, name: &str) -> Json {
        self.variables.value(name).map_err(|error| self.errors.push(error)).unwrap_or_default()
    }

    /// The variables that the roles take for all of a list's items, as one more item.
    fn settings(&mut self, names: &[&str]) -> Item {
        Item::new(String::new(), names.iter().map(|name| (*name, self.variable(name))).collect())
    }

    /// Converts the items of a list one by one, so that one that cannot be converted costs only itself.
    fn each(&mut self, place: &str, list: &Json, mut conversion: impl FnMut(&mut Self, &Item) -> Converted) {
        for item in Item::all(place, list) {
            match item.check().and_then(|()| conversion(self, &item)) {
                Ok(()) => item.leftovers().into_iter().for_each(|(what, why)| self.notes.add(what, why)),
                Err(Stop::Skip(why)) => self.notes.add(&item.place, why),
                Err(Stop::Invalid(why)) => {
                    self.errors.push(Diagnostic::new(self.span, format!("{}: {why}", item.place)))
                }
            }
        }
    }

    /// The same for a list inside an item.
    fn within(&mut self, item: &Item, key: &str, conversion: impl FnMut(&mut Self, &Item) -> Converted) {
        self.each(&format!("{}.{key}", item.place), item.take(key), conversion);
    }

    fn insert(&mut self, kind: KindRef, id: String, fields: Fields) -> String {
        self.inventory.insert(kind, Object::new(&id, fields));
        id
    }

    /// The ID of the object with these fields, which need not be declared.
    fn object(&mut self, kind_name: &str, fields: Fields) -> Converted<String> {
        let kind = kind(kind_name)?;
        Ok(self.insert(kind, Json::from(kind.identity_of(&fields)).to_string(), fields))
    }

    /// An object that is declared twice gets the later values, as it does when the playbooks run.
    fn declare(&mut self, kind_name: &str, mut declaration: Declaration) -> Converted<String> {
        let kind = kind(kind_name)?;
        declaration.fields.retain(|_, value| !value.is_null());
        for (field, value) in declaration.fields.iter_mut().filter_map(|(name, value)| Some((kind.field(name)?, value)))
        {
            *value = field.ty.coerce(value).map_err(|why| Stop::Invalid(format!("`{}`: {why}", field.name)))?;
        }
        let later = declaration.extras.iter().map(|(name, _)| ((*name).into(), Json::Null));
        let whole =
            kind.completed(later.chain(declaration.fields.clone()).collect()).map_err(|(_, why)| Stop::Invalid(why))?;
        let id = self.object(kind_name, whole)?;
        declaration
            .fields
            .retain(|name, value| name != "domain" || kind.name == "role_assignment" || value != DEFAULT_DOMAIN);
        let merged = self.declarations.entry((kind, id.clone())).or_default();
        merged.fields.extend(declaration.fields);
        merged.extras =
            declaration.extras.into_iter().chain(merged.extras.drain(..)).unique_by(|(name, _)| *name).collect();
        Ok(id)
    }

    /// The ID of what `name` means. Among several, it is the one that has these values.
    fn find(&mut self, kind_name: &str, name: &Json, near: &[(&str, &Json)]) -> Converted<Json> {
        if name.is_null() {
            return Ok(Json::Null);
        }
        let name = plain(name);
        let mut found = self.inventory.named(kind(kind_name)?, &name).collect_vec();
        for (field, value) in near {
            if found.iter().any(|item| item.get(field) == *value) {
                found.retain(|item| item.get(field) == *value);
            }
        }
        match found[..] {
            [] => self.object(kind_name, fields([("name", name)])).map(Json::from),
            [only] => Ok(only.object.id.as_str().into()),
            _ => Err(Stop::Invalid(format!("several of the {}s are named `{name}`", kind_name.replace('_', " ")))),
        }
    }

    /// What the item's `key` names.
    fn named_by(&mut self, item: &Item, key: &str, kind: &str) -> Converted<Json> {
        self.find(kind, item.get(key)?, &[])
    }
}

impl Declaration {
    fn with(mut self, field: &str, value: impl Into<Json>) -> Self {
        self.fields.insert(field.into(), value.into());
        self
    }
}
