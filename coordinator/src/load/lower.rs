//! From sections and entries to flat resources. Nesting ends here.

use std::{
    collections::{BTreeMap, btree_map},
    path::{Path, PathBuf},
    sync::Arc,
};

use itertools::Itertools;
use stackfleet_schemas::{
    Address, Field, Fields, Json, KindRef,
    field::{Compare, Fallback, Mode},
    kind::{Placement, Shape},
    kinds, plain,
};

use super::{
    controls,
    keys::{Keys, path_of},
    node::{Key, Node, Value},
    render,
};
use crate::{
    diagnostic::{Diagnostic, Span},
    model::{Controls, Resource, Term, digest},
};

pub struct Lowering<'a> {
    /// What paths are relative to.
    pub folder: &'a Path,
    /// The digest of each local file, which is read once.
    pub digests: BTreeMap<PathBuf, String>,
    pub keys: Arc<Keys>,
    pub resources: BTreeMap<Address, Resource>,
    pub errors: &'a mut Vec<Diagnostic>,
}

/// Where an entry stands.
#[derive(Clone, Copy)]
struct Site<'a> {
    kind: KindRef,
    placement: &'static Placement,
    parent: Option<&'a Resource>,
    section: &'a Address,
}

impl Lowering<'_> {
    /// Lowers the section `key` of a document or of `parent`. False if there is no such section.
    pub fn section(&mut self, parent: Option<&Resource>, key: &Key, node: &Node) -> bool {
        let sections = kinds::sections(parent.map(|parent| parent.kind));
        let Some((kind, placement)) = sections.iter().find(|(_, placement)| placement.section == key.text) else {
            return false;
        };
        let section = parent.map(|parent| parent.address.clone()).unwrap_or_default().join(placement.section);
        let site = Site { kind, placement, parent, section: &section };
        match (placement.shape, &node.value) {
            (_, Value::Null) => {}
            (Shape::Keyed, Value::Map(entries)) => {
                entries.iter().for_each(|(key, body)| self.entry(site, Some(key), key.span, body))
            }
            (Shape::Keyed, _) => {
                self.errors.extend(node.error(format!("`{}` takes a mapping from key to {kind}", key.text)))
            }
            (Shape::Listed, _) => node.items().iter().for_each(|body| self.entry(site, None, body.span, body)),
            // tofu-openstack-config writes `{}` for "no quota".
            (Shape::Single, Value::Map(entries)) if entries.is_empty() => {}
            (Shape::Single, _) => self.entry(site, None, key.span, node),
        }
        true
    }

    fn entry(&mut self, site: Site<'_>, key: Option<&Key>, span: Span, body: &Node) {
        let mut written = match (&body.value, site.placement.shorthand) {
            // A line that was commented out must not become a rule that allows everything.
            (Value::Null, _) if key.is_none() => {
                return self.errors.extend(body.error(format!("this {} is empty", site.kind)));
            }
            (Value::Null, _) => Vec::new(),
            // A mapping in a shorthand's place is the entry itself, unless it is a reference such as `{name, domain}`.
            (Value::Map(entries), shorthand) if shorthand.is_none() || key.is_some() || body.get("name").is_none() => {
                entries.clone()
            }
            (_, Some(field)) => vec![(Key { span, text: field.to_owned() }, body.clone())],
            (_, None) => return self.errors.extend(body.error(format!("expected the fields of a {}", site.kind))),
        };
        let fanned = written.iter().position(|(key, node)| {
            !node.is_null() && Field::named(&site.kind.fields, &key.text).is_some_and(|field| field.fans_out)
        });
        let Some(at) = fanned else { return self.resource(site, key, span, &written) };
        for element in written[at].1.items().to_vec() {
            written[at].1 = element;
            self.resource(site, key, span, &written);
        }
    }

    fn resource(&mut self, site: Site<'_>, key: Option<&Key>, span: Span, written: &[(Key, Node)]) {
        let Site { kind, parent, .. } = site;
        let address = key.map_or_else(|| site.section.clone(), |key| site.section.join(key.text.as_str()));
        if key.is_some() && self.resources.contains_key(&address) {
            return;
        }
        let mut resource = Resource::new(address, kind, Some(span));
        if let Some((parent, (_, link))) = parent.zip(site.placement.parent) {
            resource.fields.insert(link.into(), Term::id_of(&parent.address));
            resource.controls = Controls {
                region: parent.controls.region.clone().filter(|_| kind.is_regional()),
                ..Controls::default()
            };
        }

        let errors_before = self.errors.len();
        let (fields, sections) = self.sort_out(&mut resource, written);
        self.fields(&mut resource, fields);
        if let Some(key) = key.filter(|_| kind.field("name").is_some()) {
            resource.fields.set_default("name".into(), Term::Known(key.text.as_str().into()));
        }
        if self.errors.len() == errors_before && !written.iter().any(|(_, node)| matches!(node.value, Value::Invalid)) {
            self.errors.extend(complete(&mut resource).err());
        }
        if site.placement.shape == Shape::Listed {
            resource.address = site.section.join(self.content_key(site, &resource).as_str());
        }
        for (key, node) in sections {
            self.section(Some(&resource), key, node);
        }
        self.add(resource);
    }

    /// Gives a resource that has no sections its fields. With `is_whole`, none was lost to an earlier mistake.
    pub fn fill(&mut self, resource: &mut Resource, written: &[(Key, Node)], is_whole: bool) {
        let errors_before = self.errors.len();
        let (fields, _) = self.sort_out(resource, written);
        self.fields(resource, fields);
        if is_whole && self.errors.len() == errors_before {
            self.errors.extend(complete(resource).err());
        }
    }

    /// Takes the controls out of what was written, and returns the fields and the nested sections.
    fn sort_out<'n>(
        &mut self,
        resource: &mut Resource,
        written: &'n [(Key, Node)],
    ) -> (Written<'n>, Vec<(&'n Key, &'n Node)>) {
        let kind = resource.kind;
        let nested = kinds::sections(Some(kind)).iter().map(|(_, placement)| placement.section).collect_vec();
        let (mut fields, mut sections) = (Written::new(), Vec::new());
        let mut seen = BTreeMap::new();
        for (key, node) in written {
            let field = Field::named(&kind.fields, &key.text);
            if let Some(first) =
                seen.insert(field.map_or(key.text.as_str(), |field| field.name), key.span).filter(|_| !node.is_null())
            {
                self.errors.push(
                    Diagnostic::new(key.span, format!("`{}` is given twice", key.text)).also(first, "first given here"),
                );
            }
            let refused = |why: String| Diagnostic::new(key.span, format!("`{}` cannot be set: {why}", key.text));
            match field.map(|field| (field, field.mode)) {
                Some(_) if node.is_null() => {}
                Some((_, Mode::Retired(reason))) => self.errors.push(refused(reason.to_owned())),
                Some((_, Mode::Computed)) => self.errors.push(refused("the cloud decides it".to_owned())),
                Some((_, Mode::Inherited(parent))) => {
                    self.errors.push(refused(format!("a {kind} takes it from its {parent}")))
                }
                Some((field, _)) if resource.fields.contains_key(field.name) => {
                    self.errors.push(refused("it is the entry that this one is nested in".to_owned()));
                }
                Some((field, _)) => fields.push((field, node)),
                None if nested.contains(&key.text.as_str()) => sections.push((key, node)),
                None if controls::NAMES.contains(&key.text.as_str()) => {
                    self.errors.extend(controls::set(resource, &key.text, node, &self.keys).err().flatten());
                }
                None => {
                    let declarable = kind.fields.iter().filter(|field| field.is_declarable()).map(|field| field.name);
                    let error = Diagnostic::new(key.span, format!("a {kind} has no field `{}`", key.text));
                    let error = error.help(format!(
                        "its fields are {}",
                        declarable.clone().chain(nested.iter().copied()).join(", ")
                    ));
                    self.errors.push(
                        error.suggest(&key.text, declarable.chain(nested.iter().copied()).chain(controls::NAMES)),
                    );
                }
            }
        }
        (fields, sections)
    }

    /// In the order of declaration, which puts a parent and a project before the references that they scope.
    fn fields(&mut self, resource: &mut Resource, written: Written<'_>) {
        for field in &resource.kind.fields {
            if let Some((_, node)) = written.iter().find(|(each, _)| each.name == field.name) {
                let (name, term) = match (field.mode, self.field(resource, field, node)) {
                    (Mode::ShortFor(name), Term::Attribute(target, _)) => {
                        (name, Term::Attribute(target, name.to_owned()))
                    }
                    (_, term) => (field.name, term),
                };
                resource.field_spans.insert(name, node.span);
                if field.compare == Compare::AsWritten {
                    resource.written.insert(name.to_owned(), digest(&render::value(node)));
                }
                if resource.fields.insert(name.into(), term).is_some() {
                    self.errors
                        .extend(node.error(format!("`{}` stands for `{name}`, so give only one of them", field.name)));
                }
            } else if let (Mode::Inherited(parent), None) = (field.mode, &resource.lookup)
                && let Some(Term::Attribute(parent, _)) = resource.fields.get(parent)
            {
                resource.fields.insert(field.name.into(), Term::Attribute(parent.clone(), field.name.to_owned()));
            }
        }
    }

    /// What stands for a list element's position: the values that identify it.
    fn content_key(&self, site: Site<'_>, resource: &Resource) -> String {
        let own =
            resource.kind.identity.iter().filter(|name| site.placement.parent.is_none_or(|(_, link)| link != **name));
        let value = |name: &str| match (resource.fields.get(name), &resource.kind.field(name)?.default) {
            (Some(term), _) => Some(self.spell(term)),
            (None, Fallback::Value(Json::String(default))) => Some(default.clone()),
            (None, _) => None,
        };
        let given = own.filter_map(|name| Some((*name, value(name)?))).collect_vec();
        match given.as_slice() {
            [(name, value)] if site.placement.shorthand == Some(name) => value.clone(),
            _ => given.iter().map(|(name, value)| format!("{name}={value}")).join(","),
        }
    }

    fn spell(&self, term: &Term) -> String {
        match term {
            Term::Known(value) => plain(value),
            Term::Attribute(address, _) if self.keys.entries.contains_key(address) => path_of(address),
            Term::Attribute(address, _) if let Some(lookup) = self.resources.get(address) => {
                let (name, scope): (Vec<_>, Vec<_>) = lookup.fields.iter().partition(|(field, _)| *field == "name");
                name.into_iter().chain(scope).map(|(_, term)| self.spell(term)).join("@")
            }
            _ => digest(term),
        }
    }

    pub fn add(&mut self, resource: Resource) {
        match self.resources.entry(resource.address.clone()) {
            btree_map::Entry::Vacant(slot) => drop(slot.insert(resource)),
            // Two files may well both list the same grant.
            btree_map::Entry::Occupied(first)
                if (&first.get().fields, &first.get().controls) == (&resource.fields, &resource.controls) => {}
            btree_map::Entry::Occupied(first) => {
                let error =
                    Diagnostic::new(resource.span, format!("`{}` is declared twice, differently", resource.address));
                self.errors.push(error.also(first.get().span, "first declared here"));
            }
        }
    }
}

type Written<'n> = Vec<(&'static Field, &'n Node)>;

/// Checks an entry as a whole, and fills in what its kind derives.
pub fn complete(resource: &mut Resource) -> Result<(), Diagnostic> {
    let kind = resource.kind;
    if resource.lookup.is_some() {
        let nests_by = |name: &str| kind.placements.iter().any(|at| at.parent.is_some_and(|(_, link)| link == name));
        let finds = |name: &str| name == "name" || kind.identity.contains(&name) || nests_by(name);
        return match resource.fields.keys().find(|name| !finds(name)) {
            Some(name) => Err(resource
                .error(name, format!("`{name}` cannot be set on an existing {kind}, which is used and never changed"))),
            None => Ok(()),
        };
    }
    let visible = |term: &Term| term.known().filter(|_| !term.is_secret()).cloned().unwrap_or(Json::Null);
    let given: Fields = resource.fields.iter().map(|(name, term)| (name.clone(), visible(term))).collect();
    let is_padded = given.get("name").and_then(Json::as_str).is_some_and(|name| name != name.trim());
    if let Some(api) = kind.api.filter(|api| is_padded && api.traits().trims_names_of.contains(&kind.name)) {
        let message =
            format!("{api} drops the spaces at the ends of a {kind}'s name, so it would never be found again");
        return Err(resource.error("name", message));
    }
    let known = kind.completed(given.clone()).or_else(|(field, message)| {
        // What cannot be read back and is ignored matters only to a create.
        let unreadable = kind.fields.iter().filter(|field| field.compare == Compare::Fingerprint);
        let ignored = unreadable.filter(|field| resource.controls.ignore.contains(field.name));
        let assumed = ignored.map(|field| (field.name.into(), Json::Null)).chain(given).collect();
        let known = kind.completed(assumed).map_err(|_| resource.error(field, &message));
        resource.controls.lacks = Some(message);
        known
    })?;
    if kind.complete.is_none() {
        return Ok(());
    }
    resource.fields.retain(|name, _| known.contains_key(name));
    resource.fields.extend(
        known.into_iter().filter(|(_, value)| !value.is_null()).map(|(name, value)| (name, Term::Known(value))),
    );
    Ok(())
}
