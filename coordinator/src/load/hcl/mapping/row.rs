//! How one resource type differs from its kind.

use stackfleet_schemas::Json;

use crate::load::hcl::{draft::Draft, error::Result};

type Adapter = fn(&mut Draft) -> Result<()>;

pub struct Rewrite {
    pub from: &'static str,
    pub to: &'static str,
    /// HCL, in which `it` is the argument's value.
    pub expression: &'static str,
}

pub struct Row {
    pub stem: &'static str,
    /// Where the type's name does not lead to it.
    pub kind: Option<&'static str>,
    pub rewrites: Vec<Rewrite>,
    /// Where the provider's default is not the service's.
    pub defaults: Vec<(&'static str, Json)>,
    /// Arguments that only steer the provider. They are accepted, with a notice.
    pub inert: &'static [&'static str],
    /// Arguments that we do not have, and so accept only as false or empty.
    pub only_unset: &'static [&'static str],
    /// HCL, in which `self` has the object's fields and `given` the block's arguments.
    pub attributes: Vec<(&'static str, &'static str)>,
    /// Whatever needs code, for a resource and for a data source. It runs before the rewrites.
    pub adapt: Adapter,
    pub adapt_search: Adapter,
}

impl Row {
    pub fn new(stem: &'static str) -> Self {
        Self {
            stem,
            kind: None,
            rewrites: Vec::new(),
            defaults: Vec::new(),
            inert: &[],
            only_unset: &[],
            attributes: Vec::new(),
            adapt: |_| Ok(()),
            adapt_search: |_| Ok(()),
        }
    }

    pub fn kind(self, kind: &'static str) -> Self {
        Self { kind: Some(kind), ..self }
    }

    pub fn renames(self, from: &'static str, to: &'static str) -> Self {
        self.rewrites(from, to, "it")
    }

    pub fn rewrites(mut self, from: &'static str, to: &'static str, expression: &'static str) -> Self {
        self.rewrites.push(Rewrite { from, to, expression });
        self
    }

    pub fn default(mut self, field: &'static str, value: impl Into<Json>) -> Self {
        self.defaults.push((field, value.into()));
        self
    }

    pub fn inert(self, inert: &'static [&'static str]) -> Self {
        Self { inert, ..self }
    }

    pub fn only_unset(self, only_unset: &'static [&'static str]) -> Self {
        Self { only_unset, ..self }
    }

    pub fn attribute(mut self, name: &'static str, expression: &'static str) -> Self {
        self.attributes.push((name, expression));
        self
    }

    pub fn adapt(self, adapt: Adapter) -> Self {
        Self { adapt, ..self }
    }

    pub fn adapt_search(self, adapt_search: Adapter) -> Self {
        Self { adapt_search, ..self }
    }

    pub fn rewrite(&self, draft: &mut Draft) -> Result<()> {
        self.rewrites.iter().try_for_each(|each| draft.rewrite(each.from, each.to, each.expression))
    }
}
