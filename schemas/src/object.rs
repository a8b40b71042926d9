//! An object in the cloud.

use serde::{Deserialize, Serialize};

use crate::{Fields, Json, JsonMap};

/// Its fields have the config's names. One that only links others has their IDs, joined with `/`, as its own.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Object {
    pub id: String,
    pub fields: Fields,
    /// What we put inside the create, if it is still there.
    pub mark: Option<String>,
}

impl Object {
    pub fn new(id: impl Into<String>, fields: Fields) -> Self {
        Self { id: id.into(), fields, mark: None }
    }

    /// Null where the object lacks the field.
    pub fn get(&self, field: &str) -> &Json {
        self.fields.get(field).unwrap_or(&Json::Null)
    }

    /// Whether other projects than its own may use it.
    pub fn is_shared(&self) -> bool {
        *self.get("shared") == true
            || *self.get("external") == true
            || !matches!(self.text("visibility"), "" | "private")
    }

    /// A map field with `changes` applied; null removes a key.
    pub fn merged(&self, field: &str, changes: &JsonMap) -> Json {
        let mut merged = self.get(field).as_object().cloned().unwrap_or_default();
        merged.extend(changes.clone());
        merged.retain(|_, value| !value.is_null());
        merged.into()
    }

    pub fn merge(&mut self, field: &str, changes: &JsonMap) {
        self.fields.insert(field.into(), self.merged(field, changes));
    }

    /// Empty where the field holds no text.
    pub fn text(&self, field: &str) -> &str {
        self.get(field).as_str().unwrap_or_default()
    }
}
