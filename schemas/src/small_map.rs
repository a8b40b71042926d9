//! A map of a few entries, of which a large config has hundreds of thousands.

use std::{borrow::Borrow, fmt, iter::Map, marker::PhantomData, ops::Index, slice, vec};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// Up to this many entries, it takes no more room than they need.
const FEW: usize = 32;

/// It behaves as a `BTreeMap`, which takes room for eleven entries as soon as it has one.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct SmallMap<K, V>(Vec<(K, V)>);

type Iter<'m, K, V> = Map<slice::Iter<'m, (K, V)>, fn(&'m (K, V)) -> (&'m K, &'m V)>;
type Keys<'m, K, V> = Map<slice::Iter<'m, (K, V)>, fn(&'m (K, V)) -> &'m K>;

impl<K, V> SmallMap<K, V> {
    pub const fn new() -> Self {
        Self(Vec::new())
    }

    /// Makes room for `total` entries at once.
    pub fn make_room(&mut self, total: usize) {
        self.0.reserve_exact(total.saturating_sub(self.0.len()));
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> Iter<'_, K, V> {
        self.0.iter().map(|(key, value)| (key, value))
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (&K, &mut V)> {
        self.0.iter_mut().map(|(key, value)| (&*key, value))
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    pub fn keys(&self) -> Keys<'_, K, V> {
        self.0.iter().map(|(key, _)| key)
    }

    pub fn values(&self) -> impl Iterator<Item = &V> + Clone {
        self.0.iter().map(|(_, value)| value)
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut V> {
        self.0.iter_mut().map(|(_, value)| value)
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&K, &mut V) -> bool) {
        self.0.retain_mut(|(key, value)| keep(key, value));
    }

    pub fn extract_if(&mut self, mut take: impl FnMut(&K, &mut V) -> bool) -> impl Iterator<Item = (K, V)> {
        self.0.extract_if(.., move |(key, value)| take(key, value))
    }
}

impl<K: Borrow<str>, V> SmallMap<K, V> {
    /// Where `key` is, or else where it belongs.
    fn place(&self, key: &str) -> Result<usize, usize> {
        self.0.binary_search_by(|(each, _)| each.borrow().cmp(key))
    }

    fn find(&self, key: &str) -> Option<usize> {
        // Most keys differ in length, which is quicker to tell than their order.
        if self.0.len() < FEW { self.0.iter().position(|(each, _)| each.borrow() == key) } else { self.place(key).ok() }
    }

    pub fn get(&self, key: &str) -> Option<&V> {
        self.find(key).map(|at| &self.0[at].1)
    }

    pub fn get_mut(&mut self, key: &str) -> Option<&mut V> {
        self.find(key).map(|at| &mut self.0[at].1)
    }

    pub fn contains_key(&self, key: &str) -> bool {
        self.find(key).is_some()
    }

    pub fn remove(&mut self, key: &str) -> Option<V> {
        self.remove_entry(key).map(|(_, value)| value)
    }

    pub fn remove_entry(&mut self, key: &str) -> Option<(K, V)> {
        self.find(key).map(|at| self.0.remove(at))
    }

    pub fn insert(&mut self, key: K, value: V) -> Option<V> {
        match self.place(key.borrow()) {
            Ok(at) => Some(std::mem::replace(&mut self.0[at].1, value)),
            Err(at) => {
                self.0.reserve_exact(usize::from(self.0.len() < FEW));
                self.0.insert(at, (key, value));
                None
            }
        }
    }

    /// Leaves a key that is there as it is. Gives the value that it has now.
    pub fn set_default(&mut self, key: K, value: V) -> &mut V {
        let at = self.place(key.borrow()).unwrap_or_else(|at| {
            self.insert(key, value);
            at
        });
        &mut self.0[at].1
    }
}

impl<K, V> Default for SmallMap<K, V> {
    fn default() -> Self {
        Self::new()
    }
}

impl<K: Borrow<str>, V> Index<&str> for SmallMap<K, V> {
    type Output = V;

    fn index(&self, key: &str) -> &V {
        &self.0[self.find(key).unwrap_or(usize::MAX)].1
    }
}

impl<K: Borrow<str>, Q: Into<K>, V> Extend<(Q, V)> for SmallMap<K, V> {
    fn extend<I: IntoIterator<Item = (Q, V)>>(&mut self, entries: I) {
        entries.into_iter().for_each(|(key, value)| drop(self.insert(key.into(), value)));
    }
}

impl<K: Ord, Q: Into<K>, V> FromIterator<(Q, V)> for SmallMap<K, V> {
    fn from_iter<I: IntoIterator<Item = (Q, V)>>(entries: I) -> Self {
        Self::sorting(entries.into_iter().map(|(key, value)| (key.into(), value)).collect())
    }
}

impl<K: Ord, V> SmallMap<K, V> {
    /// Apart from `from_iter`, or each type of iterator would get a sort of its own.
    fn sorting(mut all: Vec<(K, V)>) -> Self {
        all.sort_by(|(one, _), (other, _)| one.cmp(other));
        // A key's last value counts.
        all.dedup_by(|later, kept| {
            let is_repeat = later.0 == kept.0;
            if is_repeat {
                std::mem::swap(later, kept);
            }
            is_repeat
        });
        // Not `shrink_to_fit`: the allocator keeps a block that is at least half used.
        let mut exact = Vec::with_capacity(all.len());
        exact.append(&mut all);
        Self(exact)
    }
}

impl<K: Ord, V, const N: usize> From<[(K, V); N]> for SmallMap<K, V> {
    fn from(entries: [(K, V); N]) -> Self {
        entries.into_iter().collect()
    }
}

impl<K, V> IntoIterator for SmallMap<K, V> {
    type Item = (K, V);
    type IntoIter = vec::IntoIter<(K, V)>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl<'m, K, V> IntoIterator for &'m SmallMap<K, V> {
    type Item = (&'m K, &'m V);
    type IntoIter = Iter<'m, K, V>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl<K: Serialize, V: Serialize> Serialize for SmallMap<K, V> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self)
    }
}

impl<'de, K: Deserialize<'de> + Ord, V: Deserialize<'de>> Deserialize<'de> for SmallMap<K, V> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Entries<K, V>(PhantomData<(K, V)>);
        impl<'de, K: Deserialize<'de> + Ord, V: Deserialize<'de>> de::Visitor<'de> for Entries<K, V> {
            type Value = SmallMap<K, V>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a map")
            }

            fn visit_map<A: de::MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
                std::iter::from_fn(|| map.next_entry::<K, V>().transpose()).collect()
            }
        }
        deserializer.deserialize_map(Entries(PhantomData))
    }
}

impl<K: fmt::Debug, V: fmt::Debug> fmt::Debug for SmallMap<K, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self).finish()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    /// The digests in ledgers are of this text.
    #[test]
    fn it_holds_and_writes_what_a_tree_would() {
        let (mut small, mut tree) = (SmallMap::new(), BTreeMap::new());
        for step in 0..500 {
            let key = (step * 37 % 61).to_string();
            match step % 5 {
                0 => assert_eq!(small.remove(&key), tree.remove(&key)),
                1 => {
                    small.set_default(key.clone(), step);
                    tree.entry(key).or_insert(step);
                }
                _ => assert_eq!(small.insert(key.clone(), step), tree.insert(key, step)),
            }
            let text = serde_json::to_string(&tree).unwrap();
            assert_eq!(serde_json::to_string(&small).unwrap(), text);
            let twice = tree.keys().rev().map(|key| (key, -1)).chain(tree.iter().map(|(key, value)| (key, *value)));
            assert_eq!(twice.collect::<SmallMap<String, i32>>(), small);
            assert!(serde_json::from_str::<SmallMap<String, i32>>(&text).unwrap() == small);
        }
    }
}
