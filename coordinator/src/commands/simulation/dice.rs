//! Random choices that each have a name, so that an edit changes some and keeps the rest.

use std::{
    cell::RefCell,
    collections::BTreeSet,
    hash::{DefaultHasher, Hash, Hasher},
};

#[derive(Default)]
pub struct Dice {
    pub seed: u64,
    /// Choices that always fall on their first, plainest side. A failing story is shrunk by adding to them.
    pub muted: BTreeSet<String>,
    /// The choices that fell otherwise.
    pub telling: RefCell<BTreeSet<String>>,
}

/// The dice as they lie after so many edits.
#[derive(Clone, Copy)]
pub struct Throw<'d> {
    pub dice: &'d Dice,
    pub edits: u64,
}

pub fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

impl Throw<'_> {
    /// A number below `sides`.
    pub fn roll(self, name: &str, sides: usize) -> usize {
        let seed = self.dice.seed;
        // One edit touches a few choices, and another most.
        let touches = |edit: &u64| hash((seed, edit, name)) % 100 < [3, 10, 25, 60][hash((seed, edit)) as usize % 4];
        let side = hash((seed, name, (1..=self.edits).rfind(touches))) as usize % sides;
        if side == 0 || self.dice.muted.contains(name) {
            return 0;
        }
        self.dice.telling.borrow_mut().insert(name.to_owned());
        side
    }

    pub fn one_in(self, name: &str, odds: usize) -> bool {
        self.roll(name, odds) == odds - 1
    }

    pub fn pick<'o, T>(self, name: &str, options: &'o [T]) -> Option<&'o T> {
        options.get(self.roll(name, options.len().max(1)))
    }
}
