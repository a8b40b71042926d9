//! The arguments that Terraform itself reads: `count`, `for_each`, `depends_on` and conditions.

use std::collections::BTreeSet;

use hcl_edit::{expr::Expression, structure::Block};
use itertools::Itertools;
use stackfleet_schemas::{Address, address::Part};

use super::{
    error::{Error, Result, bail, ensure},
    eval::{Scope, elements},
    source::Declaration,
    value::Value,
};
use crate::diagnostic::{Diagnostic, Span};

/// What a block's `count` or `for_each` asks for.
pub enum Repetition {
    Once,
    Count(u64),
    Each(Vec<(Value, Value)>, Span),
}

impl Repetition {
    pub fn of(scope: &Scope, block: &Declaration) -> Result<Self> {
        match (block.argument("count"), block.argument("for_each")) {
            (None, None) => Ok(Self::Once),
            (Some(count), None) => match scope.settled(count, "`count`")?.text().and_then(|text| text.parse().ok()) {
                Some(number) => Ok(Self::Count(number)),
                None => bail!(block.span(count) => "`count` takes a whole number, 0 or more"),
            },
            (None, Some(each)) => {
                let collection = scope.settled(each, "`for_each`")?;
                // In `enabled ? toset(names) : []`, Terraform takes the empty list for a set.
                let is_empty = collection.items().is_some_and(|items| items.is_empty());
                if !is_empty && !matches!(collection.bare(), Value::Map(_) | Value::Set(_) | Value::Object(_)) {
                    let error = Diagnostic::new(block.span(each), collection.mismatch("a map or a set of strings"));
                    return Err(error.help("`toset()` makes a set of a list").into());
                }
                Ok(Self::Each(elements(&collection)?, block.span(each)))
            }
            (Some(_), Some(each)) => bail!(block.span(each) => "give `count` or `for_each`, not both"),
        }
    }

    pub fn instances(&self) -> u64 {
        match self {
            Self::Once => 1,
            Self::Count(number) => *number,
            Self::Each(elements, _) => elements.len() as u64,
        }
    }
}

/// Makes each instance of `block`. Returns the one, or a list for `count`, or a map for `for_each`.
pub fn repeat(
    scope: &Scope,
    block: &Declaration,
    address: &Address,
    mut make: impl FnMut(Scope, Address) -> Result<Value>,
) -> Result<Value> {
    let repetition = Repetition::of(scope, block)?;
    scope.budget().make_room_for(repetition.instances(), block.syntax.has_ident("module"))?;
    match repetition {
        Repetition::Once => make(scope.clone(), address.clone()),
        Repetition::Count(number) => {
            let instance = |index: u64| {
                make(scope.with("count", Value::map([("index", Value::of(index))])), address.join(Part::Index(index)))
            };
            Ok(Value::List((0..number).map(instance).try_collect()?))
        }
        Repetition::Each(elements, place) => {
            let instance = |(key, value): (Value, Value)| {
                let name = key.text().ok_or_else(|| Error::from(key.mismatch("a string as each key")).at(place))?;
                ensure!(!key.all_marks().secret, place => "a key cannot be sensitive, since plans show it");
                let scope = scope.with("each", Value::map([("key", key), ("value", value)]));
                make(scope, address.join(name.as_str())).map(|instance| (name, instance))
            };
            Ok(Value::map(elements.into_iter().map(instance).collect::<Result<Vec<_>>>()?))
        }
    }
}

pub fn flag(scope: &Scope, expression: Option<&Expression>) -> Result<bool> {
    expression.map_or(Ok(false), |flag| scope.eval(flag)?.flag().map_err(|error| error.at(scope.span(flag))))
}

pub fn depends_on(scope: &Scope, block: &Declaration) -> Result<BTreeSet<Address>> {
    let Some(written) = block.argument("depends_on") else { return Ok(BTreeSet::new()) };
    let Some(items) = written.as_array() else { bail!(block.span(written) => "`depends_on` takes a list") };
    let needs = |item: &Expression| {
        // Terraform 0.11 quoted them.
        let value = item.as_str().map_or_else(|| scope.eval(item), |text| scope.eval_text(text));
        addresses(&value.map_err(|error| error.at(block.span(item)))?)
    };
    items.iter().map(needs).flatten_ok().collect()
}

/// The resources that `value` is, holds or was made from.
pub fn addresses(value: &Value) -> Result<Vec<Address>> {
    let own = match value {
        Value::Object(object) => object.addresses()?,
        Value::Later(later) => later.awaited().iter().map(|(address, _)| address.clone()).collect(),
        Value::Marked(marked) => marked.1.needs.iter().cloned().chain(addresses(&marked.0)?).collect(),
        _ => Vec::new(),
    };
    own.into_iter().map(Ok).chain(value.children().into_iter().map(addresses).flatten_ok()).collect()
}

/// Checks `validation` or `precondition` blocks.
pub fn check<'b>(scope: &Scope, block: &Declaration, rules: impl Iterator<Item = &'b Block>) -> Result<()> {
    for rule in rules {
        block.allow_only(&rule.body, &["condition", "error_message"])?;
        let [Some(condition), Some(message)] = ["condition", "error_message"].map(|name| rule.body.get_attribute(name))
        else {
            bail!(block.span(&rule.ident) => "`{}` needs `condition` and `error_message`", rule.ident.as_str())
        };
        if !flag(scope, Some(&condition.value))? {
            let message = scope.eval(&message.value)?;
            let shown = message.text().filter(|_| !message.all_marks().secret);
            bail!(block.span(&condition.value) => "{}", shown.as_deref().unwrap_or("this condition does not hold").trim());
        }
    }
    Ok(())
}
