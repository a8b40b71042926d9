//! A value that may not be known until part of the plan has been applied.

use serde::{Deserialize, Serialize};
use stackfleet_schemas::{Address, Json, Name};

use super::{Terms, expression::Expression};

/// It has no `Debug`, so that a secret cannot reach a log.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum Term {
    Known(Json),
    /// A field of another resource, or its `id`.
    Attribute(Address, String),
    List(Vec<Term>),
    Map(Terms),
    /// Evaluated once the mapping of its inputs is known.
    Call(Expression, Box<Term>),
    /// Always outermost: whatever is built from a secret is secret as a whole.
    Secret(Box<Term>),
}

impl Term {
    pub fn id_of(address: &Address) -> Self {
        Self::Attribute(address.clone(), "id".to_owned())
    }

    pub fn list(items: impl IntoIterator<Item = Self>) -> Self {
        let (secrecy, items): (Vec<bool>, Vec<Self>) = items.into_iter().map(Self::reveal).unzip();
        let known = items.iter().map(|item| item.known().cloned()).collect::<Option<Json>>();
        known.map_or(Self::List(items), Self::Known).secret_if(secrecy.contains(&true))
    }

    pub fn map(entries: impl IntoIterator<Item = (impl Into<Name>, Self)>) -> Self {
        let (keys, (secrecy, items)): (Vec<Name>, (Vec<bool>, Vec<Self>)) =
            entries.into_iter().map(|(key, item)| (key.into(), item.reveal())).unzip();
        let known = keys
            .iter()
            .zip(&items)
            .map(|(key, item)| Some((key.as_str(), item.known()?.clone())))
            .collect::<Option<Json>>();
        known
            .map_or_else(|| Self::Map(keys.into_iter().zip(items).collect()), Self::Known)
            .secret_if(secrecy.contains(&true))
    }

    pub fn call(expression: Expression, inputs: Self) -> Result<Self, String> {
        let (secret, inputs) = inputs.reveal();
        let result =
            match inputs {
                // An evaluator's message may quote an input.
                Self::Known(inputs) => Self::Known(expression.evaluate(&inputs).map_err(|error| {
                    if secret { "an expression that uses a secret failed".to_owned() } else { error }
                })?),
                inputs => Self::Call(expression, Box::new(inputs)),
            };
        Ok(result.secret_if(secret))
    }

    pub fn secret_if(self, secret: bool) -> Self {
        if secret && !self.is_secret() { Self::Secret(Box::new(self)) } else { self }
    }

    pub fn is_secret(&self) -> bool {
        matches!(self, Self::Secret(_))
    }

    /// Whether it was secret, and the term within.
    fn reveal(self) -> (bool, Self) {
        match self {
            Self::Secret(inner) => (true, *inner),
            plain => (false, plain),
        }
    }

    /// The value, secret or not.
    pub fn known(&self) -> Option<&Json> {
        match self {
            Self::Known(value) => Some(value),
            Self::Secret(inner) => inner.known(),
            _ => None,
        }
    }

    /// The attributes that it waits for.
    pub fn attributes(&self) -> Vec<(&Address, &str)> {
        match self {
            Self::Known(_) => Vec::new(),
            Self::Attribute(address, field) => vec![(address, field)],
            Self::List(items) => items.iter().flat_map(Self::attributes).collect(),
            Self::Map(entries) => entries.values().flat_map(Self::attributes).collect(),
            Self::Call(_, inner) | Self::Secret(inner) => inner.attributes(),
        }
    }

    /// Fills in the attributes that `attribute` knows, and evaluates whatever that completes.
    pub fn resolve(&self, attribute: &impl Fn(&Address, &str) -> Option<Self>) -> Result<Self, String> {
        Ok(match self {
            Self::Known(_) => self.clone(),
            Self::Attribute(address, field) => attribute(address, field).unwrap_or_else(|| self.clone()),
            Self::List(items) => {
                Self::list(items.iter().map(|item| item.resolve(attribute)).collect::<Result<Vec<_>, _>>()?)
            }
            Self::Map(entries) => {
                let resolved = entries.iter().map(|(key, item)| Ok((key.clone(), item.resolve(attribute)?)));
                Self::map(resolved.collect::<Result<Vec<_>, String>>()?)
            }
            Self::Call(expression, inputs) => Self::call(expression.clone(), inputs.resolve(attribute)?)?,
            Self::Secret(inner) => match &**inner {
                Self::Call(expression, inputs) => {
                    Self::call(expression.clone(), inputs.resolve(attribute)?.secret_if(true))?
                }
                inner => inner.resolve(attribute)?.secret_if(true),
            },
        })
    }

    /// [`resolve`](Self::resolve), then checks a value that has become known against the field that holds it.
    pub fn resolve_as(
        &self,
        field: &stackfleet_schemas::Field,
        attribute: &impl Fn(&Address, &str) -> Option<Self>,
    ) -> Result<Self, String> {
        if self.known().is_some() {
            return Ok(self.clone());
        }
        let checked = self.resolve(attribute).and_then(|resolved| match resolved.known() {
            _ if resolved.is_secret() && !field.secret => {
                Err("it is not a secret field, so it cannot hold a secret".to_owned())
            }
            Some(value) => Ok(Self::Known(field.ty.coerce(value)?).secret_if(resolved.is_secret())),
            None => Ok(resolved),
        });
        checked.map_err(|error| format!("`{}`: {error}", field.name))
    }
}

#[cfg(test)]
mod tests {
    use stackfleet_schemas::json;

    use super::*;

    #[test]
    fn secrecy_follows_a_value_that_is_known_later() {
        let address = Address::from_iter(["users", "ada"]);
        let inputs = Term::map([("x".to_owned(), Term::list([Term::Attribute(address, "password".into())]))]);
        let call = Term::call(Expression::Template("pw={{ x[0] }}".into()), inputs).unwrap();
        assert!(call.resolve(&|_, _| None).unwrap().known().is_none());

        let resolved = call.resolve(&|_, _| Some(Term::Known(json!("hunter2")).secret_if(true))).unwrap();
        assert!(resolved.is_secret());
        assert_eq!(resolved.known(), Some(&json!("pw=hunter2")));
    }
}
