//! From a field's syntax to its term: checked against its type, with references tied to entries or lookups.

use itertools::Itertools;
use stackfleet_schemas::{Address, Field, Json, field::Reference, json, kinds, types::Type};

use super::{
    data,
    lower::Lowering,
    node::{Node, Value},
    probe,
};
use crate::{
    diagnostic::Diagnostic,
    model::{Lookup, Resource, Search, Term, Terms, digest},
};

type Lowered = Result<Term, Option<Diagnostic>>;

impl Lowering<'_> {
    pub fn field(&mut self, owner: &Resource, field: &Field, node: &Node) -> Term {
        let term = self.value(owner, field.name, &field.ty, node);
        if term.is_secret() && !field.secret && field.secret_keys_in.is_none() {
            self.errors
                .extend(node.error(format!("`{}` is not a secret field, so it cannot hold a secret", field.name)));
        }
        term.secret_if(field.secret)
    }

    fn value(&mut self, owner: &Resource, name: &str, ty: &Type, node: &Node) -> Term {
        let mismatch = |why: String| node.error(format!("`{name}`: {why}"));
        let lowered = match (ty, &node.value) {
            (Type::File, Value::Later(_) | Value::Term(_)) => {
                Err(mismatch("a file must be known before the cloud is read".to_owned()))
            }
            (_, Value::Later(later)) => probe::term(&later.0, &later.1, &self.keys, &owner.address).map_err(mismatch),
            (_, Value::Term(term)) => Ok(term.clone()),
            (Type::Any, _) => Ok(self.any(&owner.address, name, node)),
            (Type::File, _) if let Some(path) = node.text() => {
                self.file(&path).map_err(|error| mismatch(format!("{error:#}")))
            }
            (Type::List(item), _) => {
                Ok(Term::list(node.items().iter().map(|each| self.value(owner, name, item, each))))
            }
            (Type::Set(item), _) => {
                // Sorted, so that reordering a config changes nothing, down to its digest.
                let mut items: Vec<Term> =
                    node.items().iter().map(|each| self.value(owner, name, item, each)).collect();
                items.sort_by_cached_key(|item| serde_json::to_string(item).unwrap_or_default());
                items.dedup();
                Ok(Term::list(items))
            }
            (Type::Map(item), Value::Map(entries)) => {
                self.refuse_repeated_keys(node);
                let given = entries.iter().filter(|(_, each)| !each.is_null());
                Ok(Term::map(given.map(|(key, each)| (key.text.clone(), self.value(owner, &key.text, item, each)))))
            }
            (Type::Record(fields), Value::Map(_)) => Ok(self.record(owner, name, fields, node)),
            (Type::Record(fields), Value::Scalar(_)) if let Some(first) = fields.first() => {
                Ok(Term::map([(first.name.to_owned(), self.value(owner, name, &first.ty, node))]))
            }
            (Type::Reference(reference), _) => self.reference(owner, reference, node),
            _ => match node.text() {
                // One line may stand for many entries, of which one has the mistake.
                Some(text) => ty
                    .coerce(&text.into())
                    .map(Term::Known)
                    .map_err(|why| mismatch(why).map(|error| error.help(format!("this is in `{}`", owner.address)))),
                None => Err(mismatch(format!("expected {}", ty.describe()))),
            },
        };
        lowered.unwrap_or_else(|error| {
            self.errors.extend(error);
            Term::Known(Json::Null)
        })
    }

    pub fn outputs(&mut self, section: &Node, outputs: &mut Terms) {
        if !matches!(section.value, Value::Map(_) | Value::Null) {
            self.errors.extend(section.error("`outputs` takes a mapping from name to value"));
        }
        for (key, node) in section.entries() {
            if outputs
                .insert(key.text.as_str().into(), self.any(&Address::from_iter(["outputs"]), &key.text, node))
                .is_some()
            {
                self.errors.push(Diagnostic::new(key.span, format!("the output `{}` is declared twice", key.text)));
            }
        }
    }

    /// A value of no particular type.
    fn any(&mut self, owner: &Address, name: &str, node: &Node) -> Term {
        self.refuse_repeated_keys(node);
        match &node.value {
            Value::List(items) => Term::list(items.iter().map(|each| self.any(owner, name, each))),
            Value::Map(entries) => {
                Term::map(entries.iter().map(|(key, each)| (key.text.clone(), self.any(owner, name, each))))
            }
            Value::Later(later) => probe::term(&later.0, &later.1, &self.keys, owner).unwrap_or_else(|why| {
                self.errors.extend(node.error(format!("`{name}`: {why}")));
                Term::Known(Json::Null)
            }),
            Value::Term(term) => term.clone(),
            _ => Term::Known(node.to_json()),
        }
    }

    fn file(&mut self, written: &str) -> anyhow::Result<Term> {
        let path = self.folder.join(written);
        let digest = match self.digests.get(&path) {
            Some(digest) => digest.clone(),
            None => data::digest(&path)?,
        };
        self.digests.insert(path.clone(), digest.clone());
        Ok(Term::Known(json!({"path": path.to_string_lossy(), "digest": digest})))
    }

    fn record(&mut self, owner: &Resource, name: &str, fields: &[Field], node: &Node) -> Term {
        self.refuse_repeated_keys(node);
        let mut terms = Vec::new();
        for (key, each) in node.entries().iter().filter(|(_, each)| !each.is_null()) {
            match Field::named(fields, &key.text).filter(|field| field.is_declarable()) {
                Some(field) => terms.push((field.name.to_owned(), self.value(owner, field.name, &field.ty, each))),
                None => {
                    let error = Diagnostic::new(key.span, format!("`{name}` has no field `{}`", key.text));
                    self.errors.push(error.suggest(&key.text, fields.iter().map(|field| field.name)));
                }
            }
        }
        for field in fields.iter().filter(|field| field.required && !terms.iter().any(|(given, _)| given == field.name))
        {
            self.errors.extend(node.error(format!("`{name}` needs `{}`", field.name)));
        }
        Term::map(terms)
    }

    fn refuse_repeated_keys(&mut self, node: &Node) {
        let repeated = node.entries().iter().duplicates_by(|(key, _)| &key.text);
        self.errors
            .extend(repeated.map(|(key, _)| Diagnostic::new(key.span, format!("`{}` is given twice", key.text))));
    }

    /// A key in the config; else a name or an ID, alone or with its scope as in `{name: bob, domain: ldap}`.
    fn reference(&mut self, owner: &Resource, reference: &Reference, node: &Node) -> Lowered {
        let kind = kinds::named(reference.kind).ok_or(None)?;
        if let Value::NamedLater(name) = &node.value {
            let mut lookup = Resource::new(Address::default(), kind, Some(node.span));
            lookup.fields.insert(kind.also_known_by.unwrap_or("name").into(), name.clone());
            lookup.controls.region = owner.controls.region.clone().filter(|_| kind.is_regional());
            lookup.lookup = Some(Box::new(Lookup { search: Some(Search::default()), ..Lookup::default() }));
            return Ok(self.share(lookup));
        }
        let named = node.get("name").or(node.get("id")).unwrap_or(node);
        let text = named.text().ok_or_else(|| named.error(format!("expected the key, name or ID of a {kind}")))?;
        if reference.literal == Some(&text) {
            return Ok(Term::Known(text.into()));
        }
        if node.entries().is_empty()
            && let Some(address) = self.keys.find(kind, &text).map_err(|message| node.error(message))?
        {
            return Ok(Term::id_of(address));
        }

        let mut lookup = Resource::new(Address::default(), kind, Some(node.span));
        lookup.fields.insert("name".into(), Term::Known(text.into()));
        for (key, scope) in node.entries().iter().filter(|(key, _)| key.text != "name" && key.text != "id") {
            let field = Field::named(&kind.fields, &key.text).filter(|field| field.reference().is_some());
            let field = field
                .ok_or_else(|| Diagnostic::new(key.span, format!("a {kind} cannot be found by `{}`", key.text)))?;
            lookup.fields.insert(field.name.into(), self.field(owner, field, scope));
        }
        lookup.controls.region = owner.controls.region.clone().filter(|_| kind.is_regional());
        let home = owner.fields.get("project").filter(|_| kind.is_owned() && owner.kind.is_owned()).cloned();
        lookup.lookup = Some(Box::new(Lookup {
            home,
            foreign: reference.foreign,
            prefer: reference.prefer.map(str::to_owned),
            ..Lookup::default()
        }));
        Ok(self.share(lookup))
    }

    /// References that ask the same question share one lookup.
    pub fn share(&mut self, mut lookup: Resource) -> Term {
        lookup.address = Address::from_iter(["lookup", &digest(&lookup)]);
        let term = Term::id_of(&lookup.address);
        self.resources.entry(lookup.address.clone()).or_insert(lookup);
        term
    }
}
