//! From drafts to resources, through the same checks as YAML's entries.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    path::Path,
    sync::Arc,
};

use itertools::Itertools;
use stackfleet_schemas::{Address, Field, KindRef, field::Reference, kinds, types::Type};

use super::{
    draft::{Argument, Draft},
    error::{Error, Result, ensure},
    value::{Marks, Value},
};
use crate::{
    diagnostic::{Diagnostic, Span},
    load::{
        link,
        lower::Lowering,
        node::{self, Key, Node},
    },
    model::{Desired, Lookup, Resource, Term, Terms, digest},
};

pub fn lower(
    drafts: Vec<Draft>,
    outputs: BTreeMap<String, (Span, Value)>,
    folder: &Path,
    errors: &mut Vec<Diagnostic>,
) -> Desired {
    let names = Names::of(&drafts);
    let mut lowering =
        Lowering { folder, digests: BTreeMap::new(), keys: Arc::default(), resources: BTreeMap::new(), errors };
    for draft in drafts {
        lower_draft(&mut lowering, &names, draft);
    }
    let mut resources = lowering.resources;
    look_through_data_sources(&mut resources);
    let output = |(name, (span, value)): (String, (Span, Value))| {
        let term = term(&value).map_err(|error| errors.push(*error.at(span).diagnostic)).ok()?;
        Some((name, term))
    };
    let outputs: Terms = outputs.into_iter().filter_map(output).collect();
    Desired { resources: link::link(resources, errors), outputs, ..Desired::default() }
}

fn lower_draft(lowering: &mut Lowering<'_>, names: &Names, draft: Draft) {
    let Draft { address, kind, type_name, span, arguments, controls, search, .. } = draft;
    let mut resource = Resource { controls, ..Resource::new(address, kind, Some(span)) };
    // Terraform tells objects apart by address, so two may share a name wherever the cloud allows it.
    resource.controls.namesake = !kind.unique;
    let errors_before = lowering.errors.len();
    let mut written = Vec::new();
    for (name, argument) in arguments {
        let converter = Converter { names, needs: &mut resource.controls.depends_on, span: argument.span };
        let is_test = search.as_ref().is_some_and(|search| name == "id" || search.tests.contains_key(&name));
        let outcome = match Field::named(&kind.fields, &name) {
            _ if is_test => converter.test(&argument).map(|term| drop(resource.fields.insert(name.into(), term))),
            Some(field) => converter.argument(field, &name, &argument).map(|node| {
                written.push((field, Key { span: argument.span, text: name }, node));
            }),
            None => {
                let error = Diagnostic::new(None, format!("`{type_name}` has no argument `{name}` that is supported"));
                Err(error.suggest(&name, kind.fields.iter().map(|field| field.name)).into())
            }
        };
        lowering.errors.extend(outcome.err().map(|error| *error.at(argument.span).diagnostic));
    }
    if search.is_some() {
        resource.lookup = Some(Box::new(Lookup { declared: true, search, ..Lookup::default() }));
        for (field, _, node) in written {
            let term = lowering.field(&resource, field, &node);
            resource.fields.insert(field.name.into(), term);
        }
    } else {
        let is_whole = lowering.errors.len() == errors_before;
        lowering.fill(&mut resource, &written.into_iter().map(|(_, key, node)| (key, node)).collect_vec(), is_whole);
    }
    // Several instances of a block share its place.
    let is_instance = resource.address.parts().len() > 2;
    for error in lowering.errors[errors_before..].iter_mut().filter(|error| is_instance && error.help.is_none()) {
        error.help = Some(format!("in {}", resource.address));
    }
    lowering.add(resource);
}

/// A data source has no step of its own, so its readers come after whatever it needs.
fn look_through_data_sources(resources: &mut BTreeMap<Address, Resource>) {
    let is_source = |resource: &&Resource| resource.lookup.as_ref().is_some_and(|it| it.search.is_some());
    let sources: HashMap<&Address, &Resource> =
        resources.values().filter(is_source).map(|it| (&it.address, it)).collect();
    let mut additions = Vec::new();
    for resource in resources.values().filter(|resource| resource.lookup.as_ref().is_none_or(|it| it.search.is_some()))
    {
        let (mut needs, mut pending) = (BTreeSet::new(), resource.needs().collect_vec());
        let mut written = resource.written.clone();
        while let Some(need) = pending.pop() {
            let source = sources.get(need).copied();
            pending.extend(source.into_iter().flat_map(Resource::needs).filter(|need| needs.insert((*need).clone())));
        }
        // An image that is chosen by a data source has been rewritten when that block has.
        for (name, text) in &mut written {
            let read = resource.fields.get(name).into_iter().flat_map(Term::attributes);
            let sources = read.filter_map(|(address, _)| resources.get(address)).filter(|it| it.lookup.is_some());
            *text = digest(&(&text, sources.map(|source| &source.fields).collect_vec()));
        }
        if !needs.is_empty() || !written.is_empty() {
            additions.push((resource.address.clone(), needs, written));
        }
    }
    for (address, needs, written) in additions {
        resources.entry(address).and_modify(|resource| {
            resource.controls.depends_on.extend(needs);
            resource.written = written;
        });
    }
}

fn term(value: &Value) -> Result<Term> {
    let mut marks = Marks::default();
    let term = match value.open(&mut marks) {
        Value::Scalar(scalar) => Term::Known(scalar.clone()),
        Value::Later(later) => later.term()?,
        Value::List(items) | Value::Set(items) => Term::list(items.iter().map(term).collect::<Result<Vec<_>>>()?),
        mapping => {
            let entry = |(key, item): (String, Value)| Ok((key, term(&item)?));
            Term::map(mapping.entries()?.into_iter().map(entry).collect::<Result<Vec<_>>>()?)
        }
    };
    Ok(term.secret_if(marks.secret))
}

/// What the config's resources are called, since some of Terraform's references go by name.
struct Names {
    kinds: HashMap<Address, KindRef>,
    by_name: HashMap<(KindRef, String), BTreeSet<Address>>,
    data_sources: BTreeSet<Address>,
}

impl Names {
    fn of(drafts: &[Draft]) -> Self {
        let named = drafts.iter().flat_map(|draft| {
            let names = ["name"].into_iter().chain(draft.kind.also_known_by).filter_map(|name| draft.get(name)?.text());
            names.map(|name| ((draft.kind, name), draft.address.clone()))
        });
        Self {
            kinds: drafts.iter().map(|draft| (draft.address.clone(), draft.kind)).collect(),
            by_name: named.into_grouping_map().collect(),
            data_sources: drafts.iter().filter(|it| it.search.is_some()).map(|it| it.address.clone()).collect(),
        }
    }

    /// The resource that the name was read from; else the only one that has it.
    fn find(&self, kind: KindRef, name: String, read_from: &BTreeSet<Address>) -> Option<&Address> {
        let named = self.by_name.get(&(kind, name))?;
        let managed = || named.iter().filter(|address| !self.data_sources.contains(address)).exactly_one().ok();
        read_from.iter().find_map(|address| named.get(address)).or_else(managed)
    }
}

/// Makes one argument into the syntax tree that YAML would have given.
struct Converter<'a> {
    names: &'a Names,
    needs: &'a mut BTreeSet<Address>,
    span: Span,
}

impl Converter<'_> {
    fn test(self, argument: &Argument) -> Result<Term> {
        let marks = argument.value.all_marks();
        ensure!(!marks.secret, "a data source cannot search by a sensitive value; use `nonsensitive()`");
        self.needs.extend(marks.needs);
        term(&argument.value)
    }

    fn argument(mut self, field: &Field, name: &str, argument: &Argument) -> Result<Node> {
        let marks = argument.value.clone().within_limits()?.all_marks();
        if marks.secret && !field.secret {
            let error =
                Diagnostic::new(None, format!("`{name}` is shown in plans, so it cannot hold a sensitive value"));
            return Err(error.help("wrap the value in `nonsensitive()` if it may be seen").into());
        }
        self.needs.extend(marks.needs);
        match (&field.ty, argument.value.items().filter(|_| !argument.blocks.is_empty())) {
            (Type::List(item) | Type::Set(item), Some(blocks)) => {
                let block = |(span, block): (&Span, Value)| {
                    self.span = *span;
                    self.node(item, name, &block).map_err(|error| error.at(*span))
                };
                let blocks = argument.blocks.iter().zip(blocks).map(block).try_collect()?;
                Ok(Node { span: argument.span, value: node::Value::List(blocks) })
            }
            _ => self.node(&field.ty, name, &argument.value),
        }
    }

    fn node(&self, ty: &Type, name: &str, value: &Value) -> Result<Node> {
        let lowered = match (ty, value.bare(), value.items()) {
            (Type::Reference(reference), _, None) if !value.is_null() => self.reference(reference, name, value)?,
            (Type::Record(_) | Type::Map(_), _, Some(blocks)) => {
                let block = blocks.iter().exactly_one().map_err(|_| format!("give `{name}` once"))?;
                return self.node(ty, name, block);
            }
            (_, Value::Later(later), _) => node::Value::Term(later.term()?),
            (_, Value::Scalar(scalar), _) => return Ok(Node::from_json(scalar.clone(), self.span)),
            (_, _, Some(items)) => {
                let item = if let Type::List(item) | Type::Set(item) = ty { item } else { ty };
                let given = items.iter().filter(|each| !each.is_null() || matches!(ty, Type::Any));
                node::Value::List(given.map(|each| self.node(item, name, each)).try_collect()?)
            }
            _ => {
                let entry = |(key, item): (String, Value)| {
                    let ty = match ty {
                        // In a block, as among arguments, an empty string is the same as none.
                        Type::Record(_) if item.text().as_deref() == Some("") => return None,
                        Type::Record(fields) => Field::named(fields, &key).map_or(&Type::Any, |field| &field.ty),
                        Type::Map(item) => item,
                        _ => &Type::Any,
                    };
                    Some(self.node(ty, &key, &item).map(|node| (Key { span: self.span, text: key }, node)))
                };
                node::Value::Map(value.entries()?.into_iter().filter_map(entry).try_collect()?)
            }
        };
        Ok(Node { span: self.span, value: lowered })
    }

    /// An ID stays one. A name becomes the resource that has it, or else is looked up.
    fn reference(&self, reference: &Reference, name: &str, value: &Value) -> Result<node::Value> {
        let kind = kinds::named(reference.kind).ok_or("no such kind")?;
        let mut marks = Marks::default();
        let Value::Later(later) = value.open(&mut marks) else {
            let text = value
                .text()
                .ok_or_else(|| Error::from(value.mismatch("a name or an ID")).within(format!("`{name}`")))?;
            let declared = self.names.find(kind, text.clone(), &marks.needs);
            return Ok(declared.map_or(node::Value::Scalar(text.into()), |it| node::Value::Term(Term::id_of(it))));
        };
        let is_own = |address: &Address| self.names.kinds.get(address) == Some(&kind);
        let target = match later.as_attribute() {
            Some((address, field)) if is_own(address) && kind.target_of(field) != Some(kind) => Some(address),
            // A name that is not known yet, such as one made from another object's ID.
            _ if BY_NAME.contains(&name) || name.ends_with("_name") => {
                marks.needs.iter().filter(|it| is_own(it)).exactly_one().ok()
            }
            _ => return Ok(node::Value::Term(later.term()?)),
        };
        Ok(match target {
            Some(address) => node::Value::Term(Term::id_of(address)),
            None => node::Value::NamedLater(later.term()?),
        })
    }
}

/// Arguments that take an object's name or address, not its ID.
const BY_NAME: [&str; 6] = ["name", "pool", "floating_ip", "security_groups", "key_pair", "volume_type"];
