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
pub mod subject;
pub mod types;

pub use address::Address;
pub use field::Field;
pub use kind::{Kind, KindRef};
pub use object::Object;
pub use serde_json::{Value as Json, json};
pub use service::{Agent, Api, Microversion};

/// Known values by field name.
pub type Fields = serde_json::Map<String, Json>;

/// Builds [`Fields`] from pairs.
pub fn fields<K: Into<String>, V: Into<Json>>(pairs: impl IntoIterator<Item = (K, V)>) -> Fields {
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
