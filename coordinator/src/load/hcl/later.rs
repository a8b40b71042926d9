//! What is left of an expression once everything known has been worked out: HCL text that awaits some attributes.

use std::{collections::BTreeSet, rc::Rc};

use itertools::Itertools;
use stackfleet_schemas::{Address, Json};

use super::{
    error::{Error, Result, ensure},
    eval::{Facts, Scope},
    value::{Marks, Value},
};
use crate::model::{Term, expression::Expression};

/// The variable that holds the awaited attributes.
const INPUTS: &str = "later";
/// The function that stands for a branch which fails if it is taken.
pub const FAIL: &str = "later_fail";
const LONGEST: usize = 16 << 20;

pub struct Later {
    /// Safe to use as an operand as it is.
    source: String,
    /// In order, each once. A set would take room for eleven, and most have one.
    awaits: Vec<(Address, String)>,
    is_attribute: bool,
}

fn input_name(address: &Address, field: &str) -> String {
    format!("{address}.{field}")
}

fn quoted(text: &str) -> String {
    // Otherwise `${` and `%{` would be evaluated.
    Json::from(text).to_string().replace('$', "${\"$\"}").replace('%', "${\"%\"}")
}

impl Later {
    pub fn attribute(address: &Address, field: &str) -> Value {
        let source = format!("{INPUTS}[{}]", quoted(&input_name(address, field)));
        Value::Later(Rc::new(Self { source, awaits: [(address.clone(), field.to_owned())].into(), is_attribute: true }))
    }

    /// The variable of a loop over something that is not known yet.
    pub fn variable(name: &str) -> Value {
        Value::Later(Rc::new(Self { source: name.to_owned(), awaits: Vec::new(), is_attribute: false }))
    }

    pub fn as_attribute(&self) -> Option<(&Address, &str)> {
        self.awaits.first().filter(|_| self.is_attribute).map(|(address, field)| (address, field.as_str()))
    }

    pub fn length(&self) -> usize {
        self.source.len()
    }

    pub fn awaited(&self) -> &[(Address, String)] {
        &self.awaits
    }

    /// Its value, if `facts` has all that it awaits.
    pub fn given(&self, facts: &Facts) -> Option<Result<Value>> {
        let input =
            |it @ (address, field): &(Address, String)| Some((input_name(address, field), facts.get(it)?.clone()));
        Some(finish(&self.source, self.awaits.iter().map(input).collect::<Option<_>>()?))
    }

    pub fn term(&self) -> Result<Term> {
        if let Some((address, field)) = self.as_attribute() {
            return Ok(Term::Attribute(address.clone(), field.to_owned()));
        }
        // Better now than in the middle of an apply.
        ensure!(
            hcl_edit::parser::parse_expr(&self.source).is_ok(),
            "the part of this value that waits for the apply is nested too deeply"
        );
        let input = |(address, field): &(Address, String)| {
            (input_name(address, field), Term::Attribute(address.clone(), field.clone()))
        };
        Ok(Term::call(Expression::Hcl(self.source.clone()), Term::map(self.awaits.iter().map(input)))?)
    }
}

fn finish(source: &str, inputs: Json) -> Result<Value> {
    Scope::detached().with(INPUTS, inputs.into()).eval_text(source)
}

/// Finishes an expression, now that its attributes are known.
pub fn evaluate(source: &str, inputs: &Json) -> Result<Json, String> {
    let value = finish(source, inputs.clone());
    value.map_err(|error| error.diagnostic.message)?.known().ok_or_else(|| "the value is still not known".to_owned())
}

/// Writes one such expression, and gathers what its operands await and are marked with.
#[derive(Default)]
pub struct Residue {
    awaits: BTreeSet<(Address, String)>,
    marks: Marks,
}

impl Residue {
    pub fn write(&mut self, value: &Value) -> Result<String> {
        Ok(match value.open(&mut self.marks) {
            Value::Scalar(Json::String(text)) => quoted(text),
            Value::Scalar(Json::Number(number)) => format!("({number})"),
            Value::Scalar(scalar) => scalar.to_string(),
            Value::List(items) => format!("[{}]", self.write_all(items)?),
            Value::Set(items) => format!("toset([{}])", self.write_all(items)?),
            Value::Later(later) => {
                self.awaits.extend(later.awaits.iter().cloned());
                later.source.clone()
            }
            mapping => {
                let entries = mapping.entries()?;
                let entries = entries.iter().map(|(key, item)| Ok(format!("{} = {}", quoted(key), self.write(item)?)));
                format!("{{{}}}", entries.collect::<Result<Vec<_>>>()?.join(", "))
            }
        })
    }

    pub fn write_all(&mut self, values: &[Value]) -> Result<String> {
        values.iter().map(|value| self.write(value)).process_results(|mut written| written.join(", "))
    }

    /// For an operand that may never be reached, so that its mistake counts only if it is.
    pub fn write_branch(&mut self, outcome: Result<Value>) -> Result<String> {
        match outcome {
            Ok(value) => self.write(&value),
            Err(error @ Error { fatal: true, .. }) => Err(error),
            Err(error) => Ok(format!("{FAIL}({})", quoted(&error.diagnostic.message))),
        }
    }

    pub fn finish(self, source: String) -> Result<Value> {
        ensure!(
            source.len() <= LONGEST,
            "the part of this value that waits for the apply is over {} MiB",
            LONGEST >> 20
        );
        let later = Later { source, awaits: Vec::from_iter(self.awaits), is_attribute: false };
        Ok(Value::Later(Rc::new(later)).marked(self.marks))
    }
}

/// The expression that `spell` makes of the text of `operands`.
pub fn defer(operands: &[&Value], spell: impl FnOnce(&[String]) -> String) -> Result<Value> {
    let mut residue = Residue::default();
    let written: Vec<String> = operands.iter().map(|operand| residue.write(operand)).try_collect()?;
    residue.finish(spell(&written))
}
