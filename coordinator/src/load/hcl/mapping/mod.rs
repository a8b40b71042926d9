//! Terraform's resource types as our kinds. A type's name leads to its kind, and an argument's to its field;
//! the rows in this folder say only where the two differ.

mod compute;
mod identity;
mod local;
mod network;
mod row;
mod search;
mod services;
mod storage;

use std::{collections::HashMap, sync::LazyLock};

use itertools::Itertools;
use stackfleet_schemas::{Field, KindRef, field::Mode, kinds};

use self::row::Row;
use super::{
    draft::Draft,
    error::{Result, bail, ensure},
    value::Value,
};

use crate::diagnostic::Span;

/// The word after the provider's name, and the service that it means.
const SERVICES: [(&str, &str); 11] = [
    ("blockstorage", "Cinder"),
    ("compute", "Nova"),
    ("containerinfra", "Magnum"),
    ("dns", "Designate"),
    ("identity", "Keystone"),
    ("images", "Glance"),
    ("ironic", "Ironic"),
    ("keymanager", "Barbican"),
    ("lb", "Octavia"),
    ("networking", "Neutron"),
    ("sharedfilesystem", "Manila"),
];

static ROWS: LazyLock<HashMap<&str, Row>> = LazyLock::new(|| {
    let rows = [compute::rows, identity::rows, local::rows, network::rows, services::rows, storage::rows];
    rows.into_iter().flat_map(|rows| rows()).map(|row| (row.stem, row)).collect()
});
static PLAIN: LazyLock<Row> = LazyLock::new(|| Row::new(""));

#[derive(Clone, Copy)]
pub struct Mapping {
    pub kind: KindRef,
    row: &'static Row,
    /// It is a data source that lists every match.
    lists_ids: bool,
}

/// A type's name without its provider and its version.
fn stem(type_name: &str) -> &str {
    let unversioned = ["_v1", "_v2", "_v3"].iter().find_map(|version| type_name.strip_suffix(version));
    let name = unversioned.unwrap_or(type_name);
    ["openstack_", "pcd_"].iter().find_map(|provider| name.strip_prefix(provider)).unwrap_or(name)
}

/// The kind of that service whose name is the rest of `stem`, or else the only one whose name ends so.
fn kind_by_name(stem: &str) -> Option<KindRef> {
    let (word, rest) = stem.split_once('_')?;
    let (_, service) = SERVICES.iter().find(|(each, _)| *each == word)?;
    let own =
        || kinds::all().iter().filter(|kind| kind.api.is_some_and(|api| api.to_string().eq_ignore_ascii_case(service)));
    let squashed = |name: &str| name.replace('_', "");
    let exact = own().find(|kind| [rest, stem].map(squashed).contains(&squashed(kind.name)));
    exact.or_else(|| own().filter(|kind| kind.name.ends_with(&format!("_{rest}"))).exactly_one().ok())
}

pub fn find(type_name: &str, is_data: bool) -> Result<Mapping> {
    let listed = stem(type_name).strip_suffix("_ids").filter(|_| is_data);
    let stem = listed.unwrap_or(stem(type_name));
    let row = ROWS.get(stem).unwrap_or(&PLAIN);
    let has_provider = stem != type_name;
    let by_own_name = || kinds::named(stem).filter(|kind| kind.api.is_some());
    let kind = row.kind.map_or_else(|| kind_by_name(stem).or_else(by_own_name), kinds::named);
    let is_local = |kind: KindRef| kind.api.is_none();
    match kind.filter(|kind| if is_local(kind) { !is_data } else { has_provider || stem.starts_with("ironic_") }) {
        Some(kind) => Ok(Mapping { kind, row, lists_ids: listed.is_some() }),
        None => bail!("the {} `{type_name}` is not supported", if is_data { "data source" } else { "resource type" }),
    }
}

pub fn kind_of_type(type_name: &str) -> Option<KindRef> {
    find(type_name, false).or_else(|_| find(type_name, true)).ok().map(|mapping| mapping.kind)
}

/// A name for each type, without its version.
pub fn type_names() -> Vec<String> {
    let by_kind =
        kinds::all().iter().cartesian_product(SERVICES).map(|(kind, (word, _))| format!("{word}_{}", kind.name));
    let stems = ROWS.keys().map(|&stem| stem.to_owned()).chain(by_kind);
    stems
        .filter_map(|stem| {
            [stem.clone(), format!("openstack_{stem}")].into_iter().find(|name| find(name, false).is_ok())
        })
        .collect()
}

impl Mapping {
    /// Rewrites the draft's arguments as fields of its kind.
    pub fn apply(&self, draft: &mut Draft) -> Result<()> {
        if self.kind.api.is_some() {
            // The providers do not tell an empty string from an argument that is not set.
            draft.arguments.retain(|_, argument| argument.value.text().as_deref() != Some(""));
        }
        take_region(draft)?;
        if draft.search.is_some() {
            (self.row.adapt_search)(draft)?;
            self.row.rewrite(draft)?;
            return search::adapt(draft, stem(&draft.type_name.clone()), self.lists_ids);
        }
        self.row.inert.iter().chain(&["timeouts"]).for_each(|name| draft.without_effect(name));
        for name in self.row.only_unset.iter().chain(&["value_specs"]) {
            let Some(argument) = draft.take(name) else { continue };
            let is_unset =
                argument.value.known().is_some_and(|value| ["false", "[]", "{}"].contains(&&*value.to_string()));
            ensure!(is_unset, argument.span => "`{name}` of `{}` is not supported", draft.type_name);
        }
        (self.row.adapt)(draft)?;
        self.row.rewrite(draft)?;
        self.row.defaults.iter().for_each(|(name, value)| draft.set_default(name, value.clone().into()));
        leave_inherited_out(draft);
        set_secret_keys_apart(draft)
    }

    /// The expression for an attribute that is no field.
    pub fn attribute(&self, name: &str) -> Option<&'static str> {
        self.row.attributes.iter().find(|(each, _)| *each == name).map(|(_, expression)| *expression)
    }

    pub fn attributes(&self) -> impl Iterator<Item = &str> {
        self.row.attributes.iter().map(|(name, _)| *name)
    }

    /// The field that holds the same value as the argument or attribute `name`.
    pub fn field(&self, kind: KindRef, name: &str) -> Option<&'static Field> {
        let renamed = self.row.rewrites.iter().find(|each| each.from == name && each.expression == "it");
        let name = renamed.map_or(name, |each| each.to);
        let own = Field::named(&kind.fields, name).or_else(|| Field::named(&kind.fields, name.strip_prefix("all_")?));
        own.or_else(|| kind.fields.iter().find(|field| field.wire == name))
    }

    /// The fields that `ignore_changes` means by the argument `name`.
    pub fn fields_behind(&self, name: &str, draft: &Draft) -> Result<Vec<String>> {
        let rewritten = self.row.rewrites.iter().find(|each| each.from == name).map_or(name, |each| each.to);
        let Some(field) = self.field(draft.kind, rewritten) else {
            let is_known =
                self.row.inert.iter().chain(self.row.only_unset).chain(&["value_specs", "region"]).contains(&name);
            ensure!(is_known, "`{name}` is not an argument of `{}` whose changes can be ignored", draft.type_name);
            return Ok(Vec::new());
        };
        let twin = draft.kind.field(&field.secret_keys_in.map_or(format!("sensitive_{}", field.name), str::to_owned));
        Ok([field].into_iter().chain(twin).map(|field| field.name.to_owned()).collect())
    }
}

fn take_region(draft: &mut Draft) -> Result<()> {
    let is_field = draft.kind.field("region").is_some() && draft.get("endpoint_region").is_none();
    if let Some(region) = (draft.kind.api.is_some() && !is_field).then(|| draft.take("region")).flatten() {
        let Some(name) = region.value.text() else {
            bail!(region.span => "{}", region.value.mismatch("a region's name"))
        };
        ensure!(!region.value.all_marks().secret, region.span => "`region` is shown in plans, so it cannot hold a sensitive value");
        // Keystone is one for all regions.
        draft.controls.region = Some(name).filter(|_| draft.kind.is_regional());
    }
    Ok(())
}

/// One sensitive value in a map such as `driver_info` need not hide the others.
fn set_secret_keys_apart(draft: &mut Draft) -> Result<()> {
    for (name, secret_field) in draft.kind.fields.iter().filter_map(|field| Some((field.name, field.secret_keys_in?))) {
        match draft.get(name).filter(|map| map.all_marks().secret).map(Value::entries) {
            None => {}
            Some(Err(_)) => draft.rewrite(name, secret_field, "it")?,
            Some(Ok(entries)) => {
                let (secret, open): (Vec<_>, Vec<_>) = entries.into_iter().partition(|(_, it)| it.all_marks().secret);
                draft.set(name, Value::map(open));
                draft.set(secret_field, Value::map(secret));
            }
        }
    }
    Ok(())
}

fn leave_inherited_out(draft: &mut Draft) {
    for name in draft.arguments.keys().cloned().collect_vec() {
        if let Some(Mode::Inherited(parent)) = Field::named(&draft.kind.fields, &name).map(|field| field.mode) {
            let notice =
                format!("`{name}` has no effect: a {} takes it from its {}", draft.kind, parent.replace('_', " "));
            let dropped = draft.take(&name);
            draft.notices.extend(dropped.map(|argument| (argument.span, notice)));
        }
    }
}

/// The openstack provider sends `false` for such a flag, where the service would take `true`.
fn off_unless_set(draft: &mut Draft, flag: &str) -> Result<()> {
    if draft.type_name.starts_with("openstack_") {
        draft.set_default(flag, Value::of(false));
    }
    Ok(())
}

/// Makes `block` a part of the draft, with `link` pointing at `parent`.
fn add_child(
    draft: &mut Draft,
    kind: &str,
    (span, block): (Span, Value),
    (link, parent): (&str, &Value),
    key: &[&str],
) -> Result<()> {
    let mut arguments = block.entries().map_err(|error| error.at(span))?;
    arguments.retain(|_, value| value.text().as_deref() != Some(""));
    arguments.insert(link.to_owned(), parent.clone());
    draft.add_part(kind, span, arguments, key).map(drop).map_err(|error| error.at(span))
}

/// For a block that is nothing but the children in its argument `list`, of the object that `link` names.
fn only_children(draft: &mut Draft, list: &str, link: &str, key: &[&str]) -> Result<()> {
    let parent = draft.take(link).ok_or_else(|| format!("`{}` needs `{link}`", draft.type_name))?.value;
    for block in draft.take_items(list)? {
        add_child(draft, draft.kind.name, block, (link, &parent), key)?;
    }
    if let Some((name, stray)) = draft.arguments.iter().next() {
        bail!(stray.span => "`{}` has no argument `{name}` that is supported", draft.type_name);
    }
    draft.attributes.insert("id".to_owned(), parent);
    draft.is_only_parts = true;
    Ok(())
}
