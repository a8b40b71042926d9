//! Attributes, indexes and splats.

use hcl_edit::{Decorated, expr::TraversalOperator as Step};
use itertools::Itertools;

use super::{Scope, operators::number};
use crate::{
    diagnostic::Diagnostic,
    load::hcl::{
        error::{Error, Result, bail},
        later::{Later, defer},
        value::{Marks, Value},
    },
};

impl Scope {
    pub(super) fn traverse(&self, mut value: Value, mut steps: &[Decorated<Step>]) -> Result<Value> {
        while let Some((step, rest)) = steps.split_first() {
            steps = rest;
            value = match step.value() {
                Step::GetAttr(name) => index(&value, &Value::of(name.as_str()))?,
                Step::LegacyIndex(position) => index(&value, &Value::of(*position.value()))?,
                Step::Index(key) => index(&value, &self.eval(key)?)?,
                Step::FullSplat(_) => return self.splat(&value, rest),
                Step::AttrSplat(_) => {
                    let is_dotted =
                        |step: &&Decorated<Step>| matches!(step.value(), Step::GetAttr(_) | Step::LegacyIndex(_));
                    let (inner, outer) = rest.split_at(rest.iter().take_while(is_dotted).count());
                    steps = outer;
                    self.splat(&value, inner)?
                }
            };
        }
        Ok(value)
    }

    fn splat(&self, value: &Value, steps: &[Decorated<Step>]) -> Result<Value> {
        if value.is_later() {
            let name = format!("v{}", self.depth);
            let each = self.with(&name, Value::NULL).traverse(Later::variable(&name), steps)?;
            return defer(&[value, &each], |text| format!("[for {name} in {}[*] : {}]", text[0], text[1]));
        }
        let mut marks = Marks::default();
        let items = match value.open(&mut marks) {
            Value::List(items) | Value::Set(items) => items,
            null if null.is_null() => &[][..],
            lone => std::slice::from_ref(lone),
        };
        Ok(Value::List(items.iter().map(|item| self.traverse(item.clone(), steps)).try_collect()?).marked(marks))
    }
}

pub fn index(collection: &Value, key: &Value) -> Result<Value> {
    if collection.is_later() || key.is_later() {
        return defer(&[collection, key], |text| format!("{}[{}]", text[0], text[1]));
    }
    let mut marks = Marks::default();
    let name = super::key_text(key, &mut marks)?;
    let is_secret_key = marks.secret;
    let found = match collection.open(&mut marks) {
        Value::Object(object) => object.get(&name),
        Value::Map(entries) => entries.get(&name).cloned().ok_or_else(|| {
            let error = Diagnostic::new(None, format!("there is no key or attribute `{name}`"));
            // `try` expects to miss, and must not pay for a search each time.
            error.suggest(&name, entries.keys().map(String::as_str).take(if marks.secret { 0 } else { 100 })).into()
        }),
        Value::List(items) => match number(key) {
            Ok(at) if at >= 0.0 && at.fract() == 0.0 && (at as usize) < items.len() => Ok(items[at as usize].clone()),
            Ok(_) => Err(format!("there is no element {name} in a list of {}", items.len()).into()),
            Err(_) => Err(Error::from(format!("a list has no attribute `{name}`; pick an element, or all with `[*]`"))),
        },
        other => bail!("{}", other.mismatch("a list or a map")),
    };
    Ok(found.map_err(|error| error.hidden_if(is_secret_key))?.marked(marks))
}
