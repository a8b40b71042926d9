//! The key of each entry: its name wherever that can serve, and otherwise something like it.

use std::collections::{BTreeMap, HashMap, HashSet};

use itertools::Itertools;
use stackfleet_schemas::{Json, KindRef, kind::Shape};

use super::{Handle, inventory::Item};
use crate::model::expression::is_template;

const LONGEST: usize = 80;

/// A config gives these a meaning of their own.
const RESERVED: [&str; 3] = ["for_each", "<<", "*"];

#[derive(Default)]
pub struct Keys<'a> {
    keys: HashMap<Handle<'a>, String>,
    /// How many entries of a kind have a key, at any depth.
    uses: HashMap<(KindRef, String), usize>,
}

impl<'a> Keys<'a> {
    pub fn choose(entries: impl Iterator<Item = Item<'a>>) -> Self {
        let keyed = entries.filter(|item| item.placement().is_some_and(|placement| placement.shape == Shape::Keyed));
        let mut chosen = Self::default();
        for siblings in keyed.into_group_map_by(|item| (item.kind, item.parent().map(Item::handle))).into_values() {
            let mut by_stem = BTreeMap::<_, Vec<_>>::new();
            siblings.into_iter().for_each(|item| by_stem.entry(stem(item)).or_default().push(item));
            // No made-up key may take another entry's name.
            let mut taken: HashSet<String> = by_stem.keys().cloned().collect();
            for (stem, mut rivals) in by_stem {
                rivals.sort_by_cached_key(|item| (item.name() != stem, portrait(*item), &item.object.id));
                let is_scoped = !rivals.iter().map(|item| scope(*item)).all_equal();
                for (position, item) in rivals.into_iter().enumerate() {
                    let key = match scope(item).filter(|_| is_scoped) {
                        None if position == 0 => stem.clone(),
                        None => numbered(&stem, &mut taken),
                        Some(scope) => numbered(&format!("{scope}-{stem}"), &mut taken),
                    };
                    *chosen.uses.entry((item.kind, key.clone())).or_default() += 1;
                    chosen.keys.insert(item.handle(), key);
                }
            }
        }
        chosen
    }

    pub fn get(&self, item: Item<'a>) -> Option<&str> {
        self.keys.get(&item.handle()).map(String::as_str)
    }

    /// The shortest text that refers to the entry.
    pub fn reference(&self, item: Item<'a>) -> Option<String> {
        let key = self.get(item)?;
        if self.uses.get(&(item.kind, key.to_owned())) == Some(&1) { Some(key.to_owned()) } else { self.path(item) }
    }

    fn path(&self, item: Item<'a>) -> Option<String> {
        let key = self.get(item)?;
        Some(
            item.parent()
                .and_then(|parent| self.path(parent))
                .map_or_else(|| key.to_owned(), |up| format!("{up}/{key}")),
        )
    }

    /// Whether the loader could take a reference to an existing `name` for one to an entry.
    pub fn shadows(&self, kind: KindRef, name: &str) -> bool {
        let last = name.rsplit('/').next().unwrap_or(name);
        self.uses.contains_key(&(kind, last.to_owned())) || RESERVED.contains(&name)
    }
}

/// The name if it can be a key. A slash would read as a path, and braces as an expression.
fn stem(item: Item<'_>) -> String {
    let label = [Some("name"), item.kind.also_known_by].into_iter().flatten().map(|field| item.text(field));
    // A kind that has no name goes by what identifies it.
    let identity = item.kind.identity.iter().filter(|_| item.kind.field("name").is_none());
    let identity = identity.filter(|field| !matches!(**field, "project" | "user"));
    let identity = identity.map(|field| item.target(field).map_or(item.text(field), Item::name));
    let label = label.chain(identity).find(|label| !label.is_empty()).unwrap_or_default();
    let is_awkward = |c: char| c == '/' || c.is_control();
    if label.is_empty()
        || label.len() > LONGEST
        || label.contains(is_awkward)
        || is_template(label)
        || RESERVED.contains(&label)
    {
        let words = label.split(|c: char| !c.is_alphanumeric() && c != '.').filter(|word| !word.is_empty()).join("-");
        return if words.is_empty() { item.kind.name.to_owned() } else { words.chars().take(LONGEST).collect() };
    }
    label.to_owned()
}

/// The project, domain or user that tells it from others of its name.
fn scope(item: Item<'_>) -> Option<String> {
    let parent = item.parent().map(Item::handle);
    item.scopes().find(|scope| Some(scope.handle()) != parent).map(stem)
}

/// An order for objects of one name that does not go by IDs, so that a rebuilt cloud gets the same keys.
fn portrait(item: Item<'_>) -> String {
    let name = |kind, id: &str| Some(item.inventory.get((kind, id))?.name().to_owned());
    let declarable = item.kind.fields.iter().filter(|field| field.is_declarable());
    let fields: Json = declarable.map(|field| field.ty.map_targets(item.get(field.name), &name)).collect();
    fields.to_string()
}

fn numbered(stem: &str, taken: &mut HashSet<String>) -> String {
    let mut candidates = std::iter::once(stem.to_owned()).chain((2..).map(|number| format!("{stem}-{number}")));
    candidates.find(|key| taken.insert(key.clone())).unwrap_or_default()
}
