//! The name of a resource in a config, a plan and the ledger.

use std::{
    cmp::Ordering,
    fmt,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash, Hasher},
    str::FromStr,
    sync::Arc,
};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// A path such as `networks.physics.subnets.main` or `role_assignments["role=member,group=staff"]`.
#[derive(Clone, PartialEq, Eq)]
pub struct Address(Arc<Path>);

/// A plan looks each address up many times, so it is hashed once.
#[derive(PartialEq, Eq)]
struct Path {
    hash: u64,
    parts: Box<[Part]>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(untagged)]
pub enum Part {
    Name(Arc<str>),
    /// An instance that the config numbers itself. Never a position in a list.
    Index(u64),
}

impl Address {
    #[must_use]
    pub fn join(&self, part: impl Into<Part>) -> Self {
        self.parts().iter().cloned().chain([part.into()]).collect()
    }

    pub fn parts(&self) -> &[Part] {
        &self.0.parts
    }

    /// Whether `other` is this address or lies under it.
    pub fn contains(&self, other: &Self) -> bool {
        other.parts().starts_with(self.parts())
    }
}

impl Default for Address {
    fn default() -> Self {
        std::iter::empty::<Part>().collect()
    }
}

impl Hash for Address {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.0.hash);
    }
}

impl PartialOrd for Address {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Address {
    fn cmp(&self, other: &Self) -> Ordering {
        if Arc::ptr_eq(&self.0, &other.0) { Ordering::Equal } else { self.parts().cmp(other.parts()) }
    }
}

impl Serialize for Address {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.parts().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Address {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Vec::<Part>::deserialize(deserializer)?.into_iter().collect())
    }
}

/// Deriving it would buffer each part, and a ledger has several for each entry.
impl<'de> Deserialize<'de> for Part {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct NameOrIndex;
        impl de::Visitor<'_> for NameOrIndex {
            type Value = Part;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a name or an index")
            }

            fn visit_str<E>(self, name: &str) -> Result<Part, E> {
                Ok(name.into())
            }

            fn visit_u64<E>(self, index: u64) -> Result<Part, E> {
                Ok(Part::Index(index))
            }
        }
        deserializer.deserialize_any(NameOrIndex)
    }
}

impl From<&str> for Part {
    fn from(name: &str) -> Self {
        Self::Name(name.into())
    }
}

impl<P: Into<Part>> FromIterator<P> for Address {
    fn from_iter<I: IntoIterator<Item = P>>(parts: I) -> Self {
        let parts: Box<[Part]> = parts.into_iter().map(Into::into).collect();
        Self(Arc::new(Path { hash: BuildHasherDefault::<DefaultHasher>::new().hash_one(&parts), parts }))
    }
}

impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name(name) => f.write_str(name),
            Self::Index(index) => write!(f, "{index}"),
        }
    }
}

fn is_bare(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || c == '_' || c == '-')
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.parts().iter().enumerate().try_for_each(|(position, part)| match part {
            Part::Name(name) if is_bare(name) => write!(f, "{}{name}", if position == 0 { "" } else { "." }),
            Part::Name(name) => write!(f, "[{}]", serde_json::Value::from(&**name)),
            Part::Index(index) => write!(f, "[{index}]"),
        })
    }
}

impl fmt::Debug for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[derive(Debug, thiserror::Error)]
#[error("`{0}` is not an address; write it as the plan does, such as `networks.main` or `flavors[\"m1.small\"]`")]
pub struct BadAddress(String);

impl FromStr for Address {
    type Err = BadAddress;

    fn from_str(text: &str) -> Result<Self, BadAddress> {
        let mut parts = Vec::new();
        let mut rest = text;
        while parts.is_empty() || !rest.is_empty() {
            let (part, after) = first_part(rest, parts.is_empty()).ok_or_else(|| BadAddress(text.to_owned()))?;
            parts.push(part);
            rest = after;
        }
        Ok(Self::from_iter(parts))
    }
}

fn first_part(text: &str, at_start: bool) -> Option<(Part, &str)> {
    if let Some(inner) = text.strip_prefix('[') {
        let mut values = serde_json::Deserializer::from_str(inner).into_iter::<Part>();
        let part = values.next()?.ok()?;
        return Some((part, inner.get(values.byte_offset()..)?.strip_prefix(']')?));
    }
    let text = if at_start { text } else { text.strip_prefix('.')? };
    let (name, rest) = text.split_at(text.find(['.', '[']).unwrap_or(text.len()));
    (!name.is_empty()).then(|| (name.into(), rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn awkward_names_survive_printing() {
        let address = Address::from_iter(["flavors", "m1.small", "a \"b\"]\n", "物理", "0", ""]).join(Part::Index(0));
        assert_eq!(address.to_string(), r#"flavors["m1.small"]["a \"b\"]\n"].物理.0[""][0]"#);
        assert_eq!(address.to_string().parse::<Address>().unwrap(), address);
    }

    #[test]
    fn malformed_addresses_are_refused() {
        for text in ["", "a..b", "a[", "a[b]", "a[\"b\"", "a.", "a[0]b"] {
            assert!(text.parse::<Address>().is_err(), "{text}");
        }
    }
}
