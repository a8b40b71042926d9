//! From declarations to files: children inside their parents, a file for each section, everything in order.

use std::collections::{BTreeMap, HashMap};

use itertools::Itertools;
use stackfleet_schemas::{
    Address, Json, KindRef,
    kind::{Placement, Shape},
    kinds,
};

use super::{
    Declarations, Draft, Handle, Notes,
    inventory::{Inventory, Item},
    keys::Keys,
    references::References,
    yaml::Yaml,
};

type Body = Vec<(&'static str, Yaml)>;

pub fn draft<'a>(inventory: &'a Inventory, declarations: &Declarations<'a>, notes: Notes) -> Draft {
    let declared = || declarations.keys().filter_map(|handle| inventory.get(*handle));
    // A parent that is not declared still needs an entry to hold its children.
    let entries = declared().flat_map(Item::lineage);
    let entries = entries.unique_by(|item| item.handle()).collect_vec();
    let mut writer = Writer {
        declarations,
        keys: &Keys::choose(entries.iter().copied()),
        children: &entries.iter().copied().into_group_map_by(|item| item.parent().map(Item::handle)),
        identities: declared().map(identity).counts(),
        ids: BTreeMap::new(),
        notes,
    };
    let sections = writer.sections(None, &Address::default()).into_iter();
    let files = sections.map(|section| (format!("{}.yaml", section.0), Yaml::map([section]).document())).collect();
    Draft { files, ids: writer.ids, notes: writer.notes }
}

fn identity(item: Item<'_>) -> (KindRef, Vec<Json>) {
    let identity = item.kind.identity_of(&item.object.fields);
    let comparable = identity.iter().filter_map(|(name, value)| Some(item.kind.field(name)?.comparable(value)));
    (item.kind, comparable.map(|value| if value == "" { Json::Null } else { value }).collect())
}

struct Writer<'w, 'a> {
    declarations: &'w Declarations<'a>,
    keys: &'w Keys<'a>,
    children: &'w HashMap<Option<Handle<'a>>, Vec<Item<'a>>>,
    /// How many declared objects have each identity.
    identities: HashMap<(KindRef, Vec<Json>), usize>,
    ids: BTreeMap<Address, String>,
    notes: Notes,
}

impl<'a> Writer<'_, 'a> {
    fn sections(&mut self, parent: Option<Item<'a>>, at: &Address) -> Body {
        let children = self.children.get(&parent.map(Item::handle)).map_or(&[][..], Vec::as_slice);
        let mut sections = Body::new();
        for (kind, placement) in kinds::sections(parent.map(|parent| parent.kind)) {
            let is_here = |item: &Item<'_>| item.placement().is_some_and(|own| std::ptr::eq(own, *placement));
            let items = children.iter().copied().filter(is_here).collect_vec();
            let at = at.join(placement.section);
            let section = match (placement.shape, &items[..]) {
                (_, []) => continue,
                (Shape::Keyed, _) => self.keyed(placement, &items, &at),
                (Shape::Listed, _) => self.listed(kind, placement, &items, &at),
                (Shape::Single, [item, ..]) => Yaml::map(self.body(*item, &at)),
            };
            sections.push((placement.section, section));
        }
        sections
    }

    fn keyed(&mut self, placement: &Placement, items: &[Item<'a>], at: &Address) -> Yaml {
        let keys = self.keys;
        let keyed = items.iter().filter_map(|item| Some((keys.get(*item)?, *item)));
        let entries =
            keyed.sorted_by(|(one, _), (other, _)| Yaml::from(*one).order(&(*other).into())).map(|(key, item)| {
                let address = at.join(key);
                let mut body = self.body(item, &address);
                body.retain(|field| *field != ("name", key.into()));
                if self.declarations.contains_key(&item.handle()) {
                    if self.identities.get(&identity(item)).is_some_and(|count| *count > 1) {
                        body.insert(usize::from(item.name() != key), ("namesake", Json::Bool(true).into()));
                    }
                    self.ids.insert(address, item.object.id.clone());
                }
                (key, shortened(placement, body))
            });
        Yaml::map(entries.collect_vec())
    }

    fn listed(&mut self, kind: KindRef, placement: &Placement, items: &[Item<'a>], at: &Address) -> Yaml {
        let mut bodies = Vec::new();
        for (_, twins) in items.iter().copied().into_group_map_by(|item| identity(*item)) {
            if let [first, others @ ..] = &twins[..] {
                bodies.push(self.body(*first, at));
                others.iter().for_each(|other| self.notes.add(other.describe(), "it says the same as another"));
            }
        }
        // One element can stand for several that differ only in this field.
        let fanned = kind.fields.iter().find(|field| field.fans_out).map(|field| field.name);
        let groups = bodies
            .into_iter()
            .into_group_map_by(|body| body.iter().filter(|(name, _)| Some(*name) != fanned).cloned().collect_vec());
        let merged = groups.into_values().filter_map(|group| {
            let values =
                group.iter().flatten().filter(|(name, _)| Some(*name) == fanned).map(|(_, value)| value.clone());
            let values = values.sorted_by(Yaml::order).collect_vec();
            let mut body = group.into_iter().next()?;
            if let Some((_, value)) =
                body.iter_mut().find(|(name, _)| Some(*name) == fanned).filter(|_| values.len() > 1)
            {
                *value = Yaml::List(values);
            }
            Some(shortened(placement, body))
        });
        Yaml::List(merged.sorted_by(Yaml::order).collect())
    }

    fn body(&mut self, item: Item<'a>, at: &Address) -> Body {
        let references = References { keys: self.keys, from: item };
        let mut body = match self.declarations.get(&item.handle()) {
            Some(declaration) => {
                let given =
                    item.kind.fields.iter().filter_map(|field| Some((field, declaration.fields.get(field.name)?)));
                let fields = given.map(|(field, value)| references.field(field, value));
                fields.chain(declaration.extras.iter().cloned()).collect()
            }
            None => [vec![("existing", Json::Bool(true).into())], references.finding(item)].concat(),
        };
        // A child takes these from its parent.
        let link = item.placement().and_then(|placement| placement.parent).map(|(_, link)| link);
        body.retain(|(name, _)| Some(*name) != link && item.kind.field(name).is_none_or(|field| field.is_declarable()));
        body.sort_by_key(|(name, _)| *name != "name");
        body.extend(self.sections(Some(item), at));
        body
    }
}

/// The lone value, where the section lets that stand for the entry.
fn shortened(placement: &Placement, body: Body) -> Yaml {
    match &body[..] {
        [(name, value)]
            if placement.shorthand == Some(name)
                && (placement.shape == Shape::Listed || matches!(value, Yaml::Scalar(_))) =>
        {
            value.clone()
        }
        _ => Yaml::map(body),
    }
}
