//! What the coordinator and the agents agree on: kinds, addresses, messages and events. No I/O.

pub mod address;
pub mod announcement;
pub mod event;
pub mod example;
pub mod field;
pub mod index;
pub mod kind;
pub mod kinds;
pub mod message;
mod object;
pub mod reference;
pub mod secret;
pub mod service;
mod small_map;
pub mod subject;
pub mod types;

pub use address::Address;
pub use field::Field;
pub use kind::{Kind, KindRef};
pub use object::Object;
pub use serde_json::{Value as Json, json};
pub use service::{Agent, Api, Microversion};
pub use small_map::SmallMap;

/// Text that is mostly short, such as a field's name, and then takes no allocation of its own.
pub type Name = compact_str::CompactString;

/// Known values by field name.
pub type Fields = SmallMap<Name, Json>;

/// The entries of a JSON object.
pub type JsonMap = serde_json::Map<String, Json>;

impl From<JsonMap> for Fields {
    fn from(entries: JsonMap) -> Self {
        entries.into_iter().collect()
    }
}

impl From<Fields> for JsonMap {
    fn from(fields: Fields) -> Self {
        fields.into_iter().map(|(name, value)| (name.into(), value)).collect()
    }
}

impl From<Fields> for Json {
    fn from(fields: Fields) -> Self {
        Self::Object(fields.into())
    }
}

/// Builds [`Fields`] from pairs.
pub fn fields<K: Into<Name>, V: Into<Json>>(pairs: impl IntoIterator<Item = (K, V)>) -> Fields {
    pairs.into_iter().map(|(name, value)| (name.into(), value.into())).collect()
}

/// The elements of a list; anything else has none.
pub fn items(value: &Json) -> &[Json] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// A value as it reads in a URL or a sentence: text without its quotes.
pub fn plain(value: &Json) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}
