//! Values that decide what a config declares, and so cannot wait for the apply. They can wait for a data source.

use std::collections::BTreeMap;

use hcl_edit::expr::Expression;
use stackfleet_schemas::{Address, Json};

use super::{Scope, set_of};
use crate::load::hcl::{
    error::{Error, Result, ensure},
    value::{Marks, Value},
};

/// The attributes of data sources that have been read so far.
pub type Facts = BTreeMap<(Address, String), Json>;

impl Scope {
    pub fn note_data_source(&self, address: &Address) {
        self.machine.data_sources.borrow_mut().insert(address.clone());
    }

    /// A value that becomes part of addresses, so that it cannot be secret either.
    pub fn settled(&self, expression: &Expression, what: &str) -> Result<Value> {
        let (value, mut marks) = (self.shaped(expression, what)?, Marks::default());
        let value = match value.open(&mut marks) {
            // A set's elements are its keys. Each is tried before any fails, so that one round of reading serves all.
            Value::Set(items) if items.iter().any(Value::is_later) => {
                let outcomes: Vec<_> = items.iter().map(|item| self.known_now(item, what)).collect();
                set_of(outcomes.into_iter().collect::<Result<_>>().map_err(|error| error.at(self.span(expression)))?)?
            }
            other => other.clone(),
        };
        ensure!(!marks.secret, self.span(expression) => "{what} cannot be sensitive, since plans show it");
        Ok(value.marked(marks))
    }

    /// A value whose elements may be open, but not how many they are.
    pub fn shaped(&self, expression: &Expression, what: &str) -> Result<Value> {
        self.known_now(&self.eval(expression)?, what).map_err(|error| error.at(self.span(expression)))
    }

    fn known_now(&self, value: &Value, what: &str) -> Result<Value> {
        let (machine, mut marks) = (&self.machine, Marks::default());
        let Value::Later(later) = value.open(&mut marks) else { return Ok(value.clone()) };
        if let Some(known) = later.given(&machine.facts) {
            return Ok(known.map_err(|error| error.hidden_if(marks.secret))?.marked(marks));
        }
        if let Some((address, field)) =
            later.awaited().iter().find(|(it, _)| !machine.data_sources.borrow().contains(it))
        {
            return Err(format!("{what} must be known before the apply, and `{address}.{field}` is not").into());
        }
        machine.awaits.borrow_mut().extend(later.awaited().iter().cloned());
        Err(Error { awaits_cloud: true, ..Error::from("a data source has not been read yet").fatal() })
    }
}
