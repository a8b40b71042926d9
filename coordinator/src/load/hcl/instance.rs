//! One resource or data source as expressions see it: its attributes, by Terraform's names.

use std::rc::Rc;

use itertools::Itertools;
use stackfleet_schemas::{
    Address, Field, KindRef, SmallMap,
    field::{Compare, Mode},
    secret::names_a_secret,
    types::Type,
};

use super::{
    draft::Draft,
    error::{Result, bail},
    eval::Scope,
    later::Later,
    mapping::Mapping,
    value::{Entries, Marks, Object, Value},
};
use crate::diagnostic::Diagnostic;

pub struct Instance {
    fields: Rc<Fields>,
    type_name: String,
    mapping: Mapping,
    is_data: bool,
    /// The arguments as they were written.
    given: SmallMap<String, Value>,
    extra: Entries,
    /// Every resource that the block stands for.
    addresses: Vec<Address>,
    /// Those that an attribute's reader comes after.
    needs: Marks,
}

/// The object's fields by our own names, for the mapping's expressions.
struct Fields {
    address: Address,
    kind: KindRef,
}

impl Object for Fields {
    fn get(&self, name: &str) -> Result<Value> {
        Ok(Later::attribute(&self.address, name).secret_if(self.kind.field(name).is_some_and(|field| field.secret)))
    }

    fn names(&self) -> Result<Vec<String>> {
        Ok(self.kind.fields.iter().map(|field| field.name.to_owned()).collect())
    }
}

impl Instance {
    pub fn new(draft: &mut Draft, parts: &[Draft], mapping: Mapping, given: Entries) -> Self {
        let own = (!draft.is_only_parts).then(|| draft.address.clone());
        let addresses = own.iter().chain(parts.iter().map(|part| &part.address)).cloned().collect_vec();
        let needs = own.map_or_else(|| addresses.iter().cloned().collect(), |own| [own].into());
        Self {
            fields: Rc::new(Fields { address: draft.address.clone(), kind: draft.kind }),
            type_name: draft.type_name.clone(),
            mapping,
            is_data: draft.search.is_some(),
            given: given.into_iter().collect(),
            extra: std::mem::take(&mut draft.attributes),
            addresses,
            needs: Marks { secret: false, needs },
        }
    }

    fn compute(&self, expression: &str) -> Result<Value> {
        let scope = Scope::detached().with("self", Value::Object(self.fields.clone()));
        scope.with("given", Value::map(self.given.clone())).eval_text(expression)
    }

    fn is_one_object(&self) -> bool {
        self.addresses.first() == Some(&self.fields.address)
    }

    fn attribute(&self, name: &str) -> Result<Value> {
        if let Some(value) = self.extra.get(name) {
            return Ok(value.clone());
        }
        if let Some(expression) = self.mapping.attribute(name) {
            return self.compute(expression);
        }
        let field = self.mapping.field(self.fields.kind, name).filter(|_| self.is_one_object());
        let is_readable = |field: &&Field| {
            (field.compare != Compare::Fingerprint && !matches!(field.mode, Mode::Option | Mode::Retired(_) | Mode::ShortFor(_)))
                // We hold such an object's ID, not its name.
                && !(name.ends_with("_name") && field.reference().is_some())
        };
        // The cloud fills in what a block leaves out, and a filter is only a part of what it finds.
        let is_partial = |value: &Value| match field.filter(is_readable) {
            Some(field) if self.is_data => !value.bare().children().is_empty() || field.reference().is_some(),
            Some(field) => matches!(field.ty.element(), Type::Record(_)) && field.compare != Compare::AsWritten,
            None => false,
        };
        match (self.given.get(name).filter(|value| !is_partial(value) && value.text().as_deref() != Some("")), field) {
            (Some(map), Some(Field { secret_keys_in: Some(_), .. })) => Ok(match map.entries() {
                Ok(entries) => {
                    Value::map(entries.iter().map(|(key, it)| (key, it.clone().secret_if(names_a_secret(key)))))
                }
                Err(_) => map.clone().secret_if(true),
            }),
            (Some(value), _) => Ok(value.clone().secret_if(field.is_some_and(|field| field.secret))),
            (None, _) if name == "id" && self.is_one_object() => self.fields.get("id"),
            (None, Some(field)) if is_readable(&field) => self.field(field),
            (None, _) if name == "region" || self.given.contains_key(name) => Ok(Value::of("")),
            (None, Some(_)) => bail!("`{name}` cannot be read from the cloud, and the block does not set it"),
            (None, None) => {
                let error =
                    Diagnostic::new(None, format!("`{}` has no attribute `{name}` that is supported", self.type_name));
                Err(error.suggest(name, self.names()?.iter().map(String::as_str)).into())
            }
        }
    }

    /// Inside a list of records, too, Terraform calls a reference `…_id`.
    fn field(&self, field: &Field) -> Result<Value> {
        let inner = match &field.ty {
            Type::List(item) | Type::Set(item) if let Type::Record(inner) = &**item => inner.as_slice(),
            _ => &[],
        };
        let mut references =
            inner.iter().filter(|field| field.reference().is_some()).map(|field| field.name).peekable();
        if references.peek().is_none() {
            return self.fields.get(field.name);
        }
        let added = references.map(|name| format!("{name}_id = lookup(each, \"{name}\", null)")).join(", ");
        self.compute(&format!("[for each in self.{}[*] : merge(each, {{{added}}})]", field.name))
    }
}

impl Object for Instance {
    fn get(&self, name: &str) -> Result<Value> {
        Ok(self.attribute(name)?.marked(self.needs.clone()))
    }

    fn names(&self) -> Result<Vec<String>> {
        let readable = self.fields.kind.fields.iter().filter(|field| {
            self.is_one_object()
                && field.compare != Compare::Fingerprint
                && matches!(field.mode, Mode::Updatable | Mode::CreateOnly | Mode::Computed | Mode::Inherited(_))
        });
        let fields = readable.map(|field| match field.ty {
            Type::Reference(_) => format!("{}_id", field.name),
            _ => field.name.to_owned(),
        });
        let others = self.given.keys().chain(self.extra.keys()).map(String::as_str).chain(self.mapping.attributes());
        let tenant = ["tenant_id"]
            .into_iter()
            .filter(|it| self.is_one_object() && self.mapping.field(self.fields.kind, it).is_some());
        let id = self.is_one_object().then_some("id");
        Ok(fields
            .chain(others.chain(tenant).chain(id).filter(|name| *name != "provisioner").map(str::to_owned))
            .sorted()
            .dedup()
            .collect())
    }

    fn addresses(&self) -> Result<Vec<Address>> {
        Ok(self.addresses.clone())
    }
}
