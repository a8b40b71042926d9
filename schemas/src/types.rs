//! What a field can hold, how input becomes that, and when two values are the same.

use std::{cmp::Reverse, net::IpAddr};

use ipnet::IpNet;
use itertools::Itertools;

use crate::{Field, Json, KindRef, field::Reference, json, kinds, plain};

pub enum Type {
    Text,
    Integer {
        min: i64,
        max: i64,
    },
    Number,
    Flag,
    Choice(&'static [&'static str]),
    Ip,
    Cidr,
    Mac,
    /// A local file, known by its `digest`. Agents get its contents, never its path.
    File,
    /// Passed on as it is written.
    Any,
    /// The ID of another object.
    Reference(Reference),
    /// Order matters.
    List(Box<Type>),
    Set(Box<Type>),
    /// Managed key by key: keys that were never declared are left alone.
    Map(Box<Type>),
    Record(Vec<Field>),
}

impl Type {
    /// Turns a value as written, such as a quoted number, into the one that is sent.
    /// The error never repeats the value, which may be a secret.
    pub fn coerce(&self, value: &Json) -> Result<Json, String> {
        let coerced = match (self, value) {
            (_, Json::Null) | (Self::Any | Self::File, _) => Some(value.clone()),
            (Self::List(item) | Self::Set(item), Json::Array(items)) => {
                Some(items.iter().map(|each| item.coerce(each)).try_collect()?)
            }
            (Self::List(item) | Self::Set(item), single) => Some(Json::Array(vec![item.coerce(single)?])),
            (Self::Map(item), Json::Object(entries)) => {
                Some(entries.iter().map(|(key, each)| item.coerce(each).map(|each| (key, each))).try_collect()?)
            }
            (Self::Record(fields), Json::Object(entries)) => {
                let entry = |(key, each): (&String, &Json)| {
                    let field = Field::named(fields, key).ok_or_else(|| format!("unknown field `{key}`"))?;
                    field.ty.coerce(each).map(|each| (field.name, each))
                };
                Some(entries.iter().map(entry).try_collect()?)
            }
            (_, Json::Array(_) | Json::Object(_)) => None,
            (Self::Record(fields), lone) if let Some(first) = fields.first() => {
                Some(json!({first.name: first.ty.coerce(lone)?}))
            }
            (_, scalar) => self.parse(&plain(scalar)),
        };
        coerced.ok_or_else(|| format!("expected {}", self.describe()))
    }

    fn parse(&self, text: &str) -> Option<Json> {
        let word = text.trim();
        match self {
            Self::Text | Self::Reference(_) => Some(text.into()),
            // Spreadsheets write 40 as 40.0.
            Self::Integer { min, max } => word
                .strip_suffix(".0")
                .unwrap_or(word)
                .parse()
                .ok()
                .filter(|n| (*min..=*max).contains(n))
                .map(Json::from),
            Self::Number => word.parse().ok().and_then(serde_json::Number::from_f64).map(Json::Number),
            Self::Flag => match word.to_ascii_lowercase().as_str() {
                "true" | "yes" | "on" => Some(true.into()),
                "false" | "no" | "off" => Some(false.into()),
                _ => None,
            },
            Self::Choice(choices) => choices.iter().find(|choice| choice.eq_ignore_ascii_case(word)).map(|&c| c.into()),
            Self::Ip => word.parse::<IpAddr>().ok().map(|ip| ip.to_string().into()),
            Self::Cidr => parse_cidr(word).map(|net| net.trunc().to_string().into()),
            Self::Mac => {
                let digits = word.replace([':', '-', '.'], "").to_ascii_lowercase();
                let valid = digits.len() == 12 && digits.chars().all(|digit| digit.is_ascii_hexdigit());
                valid.then(|| digits.chars().tuples().map(|(high, low)| format!("{high}{low}")).join(":").into())
            }
            Self::File | Self::Any | Self::List(_) | Self::Set(_) | Self::Map(_) | Self::Record(_) => None,
        }
    }

    pub fn describe(&self) -> String {
        match self {
            Self::Text => "text".into(),
            Self::Integer { min, max: i64::MAX } => format!("a whole number, {min} or more"),
            Self::Integer { min, max } => format!("a whole number from {min} to {max}"),
            Self::Number => "a number".into(),
            Self::Flag => "true or false".into(),
            Self::Choice(choices) => format!("one of {}", choices.iter().map(|c| format!("`{c}`")).join(", ")),
            Self::Ip => "an IP address".into(),
            Self::Cidr => "a CIDR such as 10.0.0.0/24".into(),
            Self::Mac => "a MAC address".into(),
            Self::File => "a file's path".into(),
            Self::Any => "any value".into(),
            Self::Reference(reference) => format!("the key, name or ID of a {}", reference.kind.replace('_', " ")),
            Self::List(_) | Self::Set(_) => "a list".into(),
            Self::Map(_) | Self::Record(_) => "a mapping".into(),
        }
    }

    /// Whether `observed` satisfies `desired`. Keys that `desired` leaves out are the service's to choose.
    pub fn satisfied_by(&self, desired: &Json, observed: &Json) -> bool {
        match (self, desired, observed) {
            (Self::List(item), Json::Array(wanted), Json::Array(found)) => {
                wanted.len() == found.len() && wanted.iter().zip(found).all(|(a, b)| item.satisfied_by(a, b))
            }
            (Self::Set(item), Json::Array(wanted), Json::Array(found)) => {
                item.is_same_set(&wanted.iter().unique().cloned().collect_vec(), found)
            }
            (Self::Map(item), Json::Object(wanted), _) => {
                wanted.iter().all(|(key, each)| item.satisfied_by(each, &observed[key]))
            }
            (Self::Record(fields), Json::Object(wanted), Json::Object(_)) => fields
                .iter()
                .all(|field| wanted.get(field.name).is_none_or(|each| field.satisfied_by(each, &observed[field.name]))),
            // Services do not tell empty text from none.
            (Self::Text, Json::String(text), Json::Null) => text.is_empty(),
            _ => desired == observed,
        }
    }

    /// For elements of this type: each of `wanted`'s partner in `found`, by position.
    pub fn pair(&self, wanted: &[Json], found: &[Json]) -> Vec<Option<usize>> {
        let mut partners = vec![None; wanted.len()];
        // The most specific first, so that a vague element does not take another's partner.
        for at in (0..wanted.len()).sorted_by_key(|at| Reverse(wanted[*at].as_object().map(|keys| keys.len()))) {
            partners[at] = (0..found.len())
                .find(|other| !partners.contains(&Some(*other)) && self.satisfied_by(&wanted[at], &found[*other]));
        }
        partners
    }

    pub fn is_same_set(&self, wanted: &[Json], found: &[Json]) -> bool {
        wanted.len() == found.len() && self.pair(wanted, found).iter().all(Option::is_some)
    }

    /// For elements of this type: those of `wanted` with no partner in `found`, and the reverse.
    pub fn unpaired<'v>(&self, wanted: &'v [Json], found: &'v [Json]) -> (Vec<&'v Json>, Vec<&'v Json>) {
        let partners = self.pair(wanted, found);
        let missing = wanted.iter().zip(&partners).filter(|(_, partner)| partner.is_none()).map(|(each, _)| each);
        let extra = found.iter().enumerate().filter(|(at, _)| !partners.contains(&Some(*at))).map(|(_, each)| each);
        (missing.collect(), extra.collect())
    }

    /// The type of a collection's elements; any other type is its own element.
    pub fn element(&self) -> &Self {
        match self {
            Self::List(item) | Self::Set(item) | Self::Map(item) => item.element(),
            _ => self,
        }
    }

    /// Every reference that a value of this type can hold.
    pub fn references(&self) -> Vec<&Reference> {
        match self.element() {
            Self::Reference(reference) => vec![reference],
            Self::Record(fields) => fields.iter().flat_map(|field| field.ty.references()).collect(),
            _ => Vec::new(),
        }
    }

    /// The objects that `value` refers to.
    pub fn targets<'v>(&'static self, value: &'v Json) -> Vec<(&'static Reference, &'v str)> {
        match (self, value) {
            (Self::Reference(reference), Json::String(id)) => vec![(reference, id)],
            (Self::List(item) | Self::Set(item), Json::Array(items)) => {
                items.iter().flat_map(|each| item.targets(each)).collect()
            }
            (Self::Record(fields), _) => fields.iter().flat_map(|field| field.ty.targets(&value[field.name])).collect(),
            _ => Vec::new(),
        }
    }

    /// `value` with each ID replaced by what `replace` makes of it.
    pub fn map_targets(&self, value: &Json, replace: &impl Fn(KindRef, &str) -> Option<String>) -> Json {
        match (self, value) {
            (Self::Reference(reference), Json::String(id)) => kinds::named(reference.kind)
                .and_then(|kind| replace(kind, id))
                .map_or_else(|| value.clone(), Json::String),
            (Self::List(item) | Self::Set(item), Json::Array(items)) => {
                items.iter().map(|each| item.map_targets(each, replace)).collect()
            }
            (Self::Record(fields), Json::Object(entries)) => entries
                .iter()
                .map(|(key, each)| {
                    (key, Field::named(fields, key).map_or_else(|| each.clone(), |f| f.ty.map_targets(each, replace)))
                })
                .collect(),
            _ => value.clone(),
        }
    }
}

/// A lone address counts as the network of that one address, as it does for Neutron.
pub fn parse_cidr(text: &str) -> Option<IpNet> {
    text.parse().ok().or_else(|| text.parse::<IpAddr>().ok().map(IpNet::from))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::field::*;

    #[test]
    fn spellings_coerce_to_one_value() {
        assert_eq!(integer("n", 0).ty.coerce(&json!(" 007")), Ok(json!(7)));
        assert_eq!(Type::Mac.coerce(&json!("FA-16-3E-00-00-0A")), Ok(json!("fa:16:3e:00:00:0a")));
        assert_eq!(Type::Flag.coerce(&json!("Yes")), Ok(json!(true)));
        assert_eq!(Type::Cidr.coerce(&json!("2001:DB8:0::5/64")), Ok(json!("2001:db8::/64")));
        assert_eq!(Type::Cidr.coerce(&json!("10.0.0.1")), Ok(json!("10.0.0.1/32")));
        assert_eq!(integer("n", 0).ty.coerce(&json!(-1)), Err("expected a whole number, 0 or more".into()));
    }

    #[test]
    fn sets_ignore_order_and_undeclared_keys_but_not_extra_elements() {
        let ty = record("r", [text("subnet"), ip("ip")]).set().ty;
        let observed = json!([{"subnet": "a", "ip": "10.0.0.1"}, {"subnet": "a", "ip": "10.0.0.2"}]);
        assert!(ty.satisfied_by(&json!([{"subnet": "a"}, {"subnet": "a", "ip": "10.0.0.1"}]), &observed));
        assert!(!ty.satisfied_by(&json!([{"subnet": "a"}]), &observed));
    }
}
