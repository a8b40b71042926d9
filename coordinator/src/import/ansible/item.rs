//! One element of a list of openstack-config. It remembers which keys were read, so that none is lost in silence.

use std::{cell::RefCell, collections::BTreeSet};

use stackfleet_schemas::{Json, fields, items, plain, types::Type};

use super::{
    super::{Declaration, names_a_password, yaml::Yaml},
    Converted,
    variables::Opaque,
};

#[derive(Debug, thiserror::Error)]
pub enum Stop {
    /// It is valid, and a config cannot say it.
    #[error("{0}")]
    Skip(String),
    #[error("{0}")]
    Invalid(String),
}

pub struct Item {
    /// Such as `openstack_projects[demo].users[ada]`.
    pub place: String,
    pub value: Json,
    read: RefCell<BTreeSet<String>>,
    dropped: RefCell<Vec<(String, String)>>,
}

impl Item {
    pub fn new(place: String, value: Json) -> Self {
        Self { place, value, read: RefCell::default(), dropped: RefCell::default() }
    }

    /// Ansible's loops flatten one level of lists.
    pub fn all(place: &str, list: &Json) -> Vec<Self> {
        if list.is_object() {
            return vec![Self::new(place.to_owned(), list.clone())];
        }
        let flat = elements(list).iter().flat_map(elements).enumerate();
        flat.map(|(position, value)| {
            let name = Some(&value["name"]).filter(|name| !name.is_null() && Opaque::within(name).is_none());
            Self::new(format!("{place}[{}]", name.map_or_else(|| position.to_string(), plain)), value.clone())
        })
        .collect()
    }

    /// Whether there is anything to convert.
    pub fn check(&self) -> Converted {
        if self.value.is_string() {
            known(&self.value, "it")?;
        }
        match self.get("state")?.as_str() {
            Some("absent") => {
                Err(Stop::Skip("it has `state: absent`; a config deletes only what it once declared".into()))
            }
            _ => Ok(()),
        }
    }

    /// The value, whatever is in it.
    pub fn take(&self, key: &str) -> &Json {
        self.read.borrow_mut().insert(key.to_owned());
        &self.value[key]
    }

    /// Half an item could mean something else, such as a rule for everyone, so an unknown value stops all of it.
    pub fn get(&self, key: &str) -> Converted<&Json> {
        known(self.take(key), &format!("its `{key}`"))
    }

    pub fn required(&self, key: &str) -> Converted<&Json> {
        Some(self.get(key)?).filter(|value| !value.is_null()).ok_or_else(|| Stop::Invalid(format!("it needs `{key}`")))
    }

    pub fn flag(&self, key: &str) -> Converted<Option<bool>> {
        Ok(Type::Flag.coerce(self.get(key)?).map_err(|why| Stop::Invalid(format!("`{key}`: {why}")))?.as_bool())
    }

    pub fn list(&self, key: &str) -> Converted<&[Json]> {
        self.get(key).map(elements)
    }

    /// A mapping of texts as Python spells them, less any password. `a=1,b=2` is a mapping too.
    pub fn texts(&self, key: &str) -> Converted<Json> {
        let mut entries = match self.get(key)? {
            Json::Object(entries) => entries.clone(),
            Json::String(pairs) => fields(pairs.split(',').filter_map(|pair| pair.trim().split_once('='))).into(),
            other => return Ok(other.clone()),
        };
        for name in entries.keys().filter(|name| names_a_password(name)) {
            self.dropped.borrow_mut().push((format!("{}.{key}.{name}", self.place), "it is a secret".to_owned()));
        }
        entries.retain(|name, _| !names_a_password(name));
        for value in entries.values_mut().filter(|value| value.is_boolean()) {
            *value = if *value == true { "True" } else { "False" }.into();
        }
        Ok(entries.into())
    }

    /// The keys that are the same in a config.
    pub fn copy(&self, keys: &[&'static str]) -> Converted<Declaration> {
        let mut declaration = Declaration::default();
        for &key in keys {
            match Opaque::tag_of(self.take(key)).filter(|_| key != "name") {
                Some((tag, text)) => declaration.extras.push((key, Yaml::Tagged(tag, text))),
                None => drop(declaration.fields.insert(key.into(), self.get(key)?.clone())),
            }
        }
        Ok(declaration)
    }

    /// Leaves out one key, if it is set.
    pub fn skip(&self, key: &str, why: impl Into<String>) {
        if !self.take(key).is_null() {
            self.dropped.borrow_mut().push((format!("{}.{key}", self.place), why.into()));
        }
    }

    /// What was not converted, and why.
    pub fn leftovers(&self) -> Vec<(String, String)> {
        let read = self.read.borrow().clone();
        for key in
            self.value.as_object().into_iter().flat_map(|entries| entries.keys()).filter(|key| !read.contains(*key))
        {
            let why = "a config has no such setting, or openstack-config does not read it";
            self.dropped.borrow_mut().push((format!("{}.{key}", self.place), why.to_owned()));
        }
        self.dropped.take()
    }
}

/// A lone value counts as a list of one.
fn elements(value: &Json) -> &[Json] {
    if value.is_array() || value.is_null() { items(value) } else { std::slice::from_ref(value) }
}

fn known<'v>(value: &'v Json, subject: &str) -> Converted<&'v Json> {
    match Opaque::within(value) {
        None => Ok(value),
        Some(opaque @ Opaque::Undefined(_)) => Err(Stop::Invalid(format!("{subject} {opaque}"))),
        Some(opaque) => Err(Stop::Skip(format!("{subject} {opaque}"))),
    }
}
