//! A variable's `type`, and converting a value to it.

use std::collections::BTreeMap;

use hcl_edit::expr::{Expression, ObjectKey};
use itertools::Itertools;
use stackfleet_schemas::Json;

use super::{
    error::{Result, bail, ensure},
    eval::{Scope, set_of},
    value::{Marks, Value},
};
use crate::diagnostic::Diagnostic;

pub enum Constraint {
    Any,
    String,
    Number,
    Bool,
    List(Box<Constraint>),
    Set(Box<Constraint>),
    Map(Box<Constraint>),
    Tuple(Vec<Constraint>),
    /// An optional attribute has a default, if only null.
    Object(BTreeMap<String, (Constraint, Option<Value>)>),
}

impl Constraint {
    pub fn parse(expression: &Expression, scope: &Scope) -> Result<Self> {
        let (name, arguments) = match expression {
            Expression::Variable(name) => (name.as_str(), Vec::new()),
            // As Terraform 0.11 wrote them.
            Expression::String(name) => (name.as_str(), Vec::new()),
            Expression::FuncCall(call) => (call.name.name.as_str(), call.args.iter().collect()),
            _ => ("", Vec::new()),
        };
        let element = || arguments.first().map_or(Ok(Self::Any), |inner| Self::parse(inner, scope)).map(Box::new);
        Ok(match (name, arguments.as_slice()) {
            ("any", []) => Self::Any,
            ("string", []) => Self::String,
            ("number", []) => Self::Number,
            ("bool", []) => Self::Bool,
            ("list", [] | [_]) => Self::List(element()?),
            ("set", [_]) => Self::Set(element()?),
            ("map", [] | [_]) => Self::Map(element()?),
            ("tuple", [Expression::Array(items)]) => {
                Self::Tuple(items.iter().map(|item| Self::parse(item, scope)).try_collect()?)
            }
            ("object", [Expression::Object(entries)]) => {
                Self::Object(entries.iter().map(|(key, item)| Self::attribute(key, item.expr(), scope)).try_collect()?)
            }
            _ => bail!(scope.span(expression) => "expected a type, such as `string` or `map(list(number))`"),
        })
    }

    fn attribute(key: &ObjectKey, ty: &Expression, scope: &Scope) -> Result<(String, (Self, Option<Value>))> {
        let Some(name) = key.as_ident() else { bail!(scope.span(key) => "expected an attribute's name") };
        let optional = ty.as_func_call().filter(|call| call.name.name.as_str() == "optional");
        let attribute = match optional.map(|call| call.args.iter().collect_vec()).as_deref() {
            Some([ty]) => (Self::parse(ty, scope)?, Some(Value::NULL)),
            Some([ty, default]) => (Self::parse(ty, scope)?, Some(scope.eval(default)?)),
            _ => (Self::parse(ty, scope)?, None),
        };
        Ok((name.to_string(), attribute))
    }

    pub fn is_primitive(&self) -> bool {
        matches!(self, Self::Any | Self::String | Self::Number | Self::Bool)
    }

    /// Terraform drops the attributes that an object type does not name; with `strict` they are refused.
    pub fn convert(&self, value: &Value, strict: bool) -> Result<Value> {
        let mut marks = Marks::default();
        let bare = value.open(&mut marks);
        if bare.is_null() || bare.is_later() {
            return Ok(value.clone());
        }
        let secret = marks.secret;
        let part = |constraint: &Self, key: &dyn std::fmt::Display, item: &Value| {
            let converted = constraint.convert(item, strict);
            converted.map_err(|error| if secret { error } else { error.within(format!("`{key}`")) })
        };
        let items = || bare.items().ok_or_else(|| bare.mismatch("a list"));
        let converted_items = |element: &Self| -> Result<Vec<Value>> {
            items()?.iter().enumerate().map(|(at, item)| part(element, &at, item)).collect()
        };
        let converted = match self {
            Self::Any => bare.clone(),
            Self::String => Value::of(bare.text().ok_or_else(|| bare.mismatch("a string"))?),
            Self::Bool => Value::of(bare.flag()?),
            Self::Number => {
                let text = bare.text().unwrap_or_default();
                let number = text.parse::<i64>().map(Json::from).or(text.parse::<f64>().map(Json::from)).ok();
                number.filter(Json::is_number).ok_or_else(|| bare.mismatch("a number"))?.into()
            }
            Self::List(element) => Value::list(converted_items(element)?),
            Self::Set(element) => set_of(converted_items(element)?)?,
            Self::Tuple(elements) => {
                let items = items()?;
                ensure!(items.len() == elements.len(), "expected a list of {} elements", elements.len());
                let pairs = elements.iter().zip(&items).enumerate();
                Value::List(pairs.map(|(at, (element, item))| part(element, &at, item)).try_collect()?)
            }
            Self::Map(element) => {
                let entry = |(key, item): (String, Value)| part(element, &key, &item).map(|item| (key, item));
                Value::map(bare.entries()?.into_iter().map(entry).collect::<Result<Vec<_>>>()?)
            }
            Self::Object(attributes) => {
                let given = bare.entries()?;
                if let Some(stray) = given.keys().find(|name| strict && !attributes.contains_key(*name)) {
                    let error = Diagnostic::new(None, format!("there is no attribute `{stray}`"));
                    return Err(error.suggest(stray, attributes.keys().map(String::as_str)).into());
                }
                let entry = |(name, (constraint, default)): (&String, &(Self, Option<Value>))| {
                    let item = given.get(name).filter(|item| !item.is_null() || default.is_none()).or(default.as_ref());
                    let item = item.ok_or_else(|| format!("the attribute `{name}` is missing"))?;
                    Ok((name.clone(), part(constraint, name, item)?))
                };
                Value::map(attributes.iter().map(entry).collect::<Result<Vec<_>>>()?)
            }
        };
        Ok(converted.marked(marks))
    }
}
