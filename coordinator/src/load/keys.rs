//! The entries that a config names with a key, so that references can find them wherever they are declared.

use std::collections::{BTreeMap, HashMap};

use itertools::Itertools;
use stackfleet_schemas::{Address, KindRef, kind::Shape, kinds};

use super::node::Node;
use crate::diagnostic::{Diagnostic, Span};

#[derive(Default)]
pub struct Keys {
    pub entries: BTreeMap<Address, (KindRef, Span)>,
    /// By every key on the way down, joined with slashes.
    by_path: HashMap<(KindRef, String), Vec<Address>>,
    by_own_key: HashMap<(KindRef, String), Vec<Address>>,
}

impl Keys {
    pub fn collect(documents: &[Node], errors: &mut Vec<Diagnostic>) -> Self {
        let mut keys = Self::default();
        for document in documents {
            keys.visit(document, None, &Address::default(), "", errors);
        }
        keys
    }

    fn visit(&mut self, body: &Node, parent: Option<KindRef>, at: &Address, path: &str, errors: &mut Vec<Diagnostic>) {
        for (kind, placement) in kinds::sections(parent).iter().filter(|(_, placement)| placement.shape == Shape::Keyed)
        {
            let sections = body.entries().iter().filter(|(key, _)| key.text == placement.section);
            for (key, entry) in sections.flat_map(|(_, section)| section.entries()) {
                let address = at.join(placement.section).join(key.text.as_str());
                if let Some((_, first)) = self.entries.get(&address) {
                    errors.push(
                        Diagnostic::new(key.span, format!("`{address}` is declared twice"))
                            .also(*first, "first declared here"),
                    );
                    continue;
                }
                let path = format!("{path}{}", key.text);
                self.entries.insert(address.clone(), (kind, key.span));
                self.by_path.entry((kind, path.clone())).or_default().push(address.clone());
                self.by_own_key.entry((kind, key.text.clone())).or_default().push(address.clone());
                self.visit(entry, Some(kind), &address, &format!("{path}/"), errors);
            }
        }
    }

    /// The entry that `text` names, if it names one.
    pub fn find(&self, kind: KindRef, text: &str) -> Result<Option<&Address>, String> {
        let key = (kind, text.to_owned());
        match self.by_path.get(&key).or(self.by_own_key.get(&key)).map(Vec::as_slice) {
            None => Ok(None),
            Some([only]) => Ok(Some(only)),
            Some(several) => {
                let examples = several.iter().take(3).map(|address| format!("`{}`", path_of(address))).join(", ");
                Err(format!("{} entries are a {kind} called `{text}`; say which, such as {examples}", several.len()))
            }
        }
    }

    /// The entries at any depth below `address`.
    pub fn under<'k>(&'k self, address: &'k Address) -> impl Iterator<Item = (&'k Address, KindRef)> {
        let from = self.entries.range::<Address, _>(address..);
        from.take_while(|(each, _)| address.contains(each)).map(|(each, (kind, _))| (each, *kind))
    }
}

/// How a reference names the entry at `address`: its keys without their sections.
pub fn path_of(address: &Address) -> String {
    address.parts().iter().skip(1).step_by(2).join("/")
}
