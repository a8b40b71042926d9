//! Writing a config for what exists already: in a cloud, or in another tool's files.
//!
//! Either source becomes an [`Inventory`] of objects and a [`Declaration`] for those to manage. From there on there is
//! one way to the files: choose keys, spell references, nest, and write YAML.

pub mod ansible;
mod declare;
mod document;
mod filter;
mod inventory;
mod keys;
mod machinery;
mod notes;
mod references;
mod survey;
#[cfg(test)]
mod tests;
pub mod tfstate;
mod tidy;
pub mod yaml;

use std::collections::BTreeMap;

use stackfleet_schemas::{Address, Fields, KindRef};

pub use self::{filter::Filter, notes::Notes};
use self::{inventory::Inventory, yaml::Yaml};
use crate::{link::Hands, observed::Observed};

/// One object: its kind and ID.
type Handle<'a> = (KindRef, &'a str);

/// What the config says about one object.
#[derive(Default)]
struct Declaration {
    /// References are still IDs.
    fields: Fields,
    /// Written as they are, after the fields.
    extras: Vec<(&'static str, Yaml)>,
}

type Declarations<'a> = BTreeMap<Handle<'a>, Declaration>;

/// A config that is yet to be written.
pub struct Draft {
    /// The text of each file, by its name.
    pub files: BTreeMap<String, String>,
    /// The object that each keyed entry was written for.
    pub ids: BTreeMap<Address, String>,
    pub notes: Notes,
}

/// For the keys of metadata, labels and the like, which a config shows in the clear. It is narrow, so that a setting such
/// as `pci_passthrough:alias` passes.
fn names_a_password(key: &str) -> bool {
    let endings = ["password", "passwd", "passphrase", "_pass", "secret", "token", "private_key", "secret_key"];
    endings.iter().any(|ending| key.to_lowercase().ends_with(ending))
}

/// `observed` is left with all that was read, so that a plan need not read it again.
pub async fn from_cloud(hands: &Hands, filter: &Filter, observed: &mut Observed) -> anyhow::Result<Draft> {
    let mut notes = Notes::default();
    let inventory = survey::read(hands, filter, observed, &mut notes).await?;
    from_inventory(&inventory, filter, notes)
}

fn from_inventory(inventory: &Inventory, filter: &Filter, mut notes: Notes) -> anyhow::Result<Draft> {
    let declarations = declare::all(inventory, &filter.on(inventory)?, &mut notes);
    Ok(document::draft(inventory, &declarations, notes))
}
