//! Finding objects by their values without comparing every pair.

use hashbrown::HashMap;
use itertools::Itertools;

use crate::{Fields, Json, KindRef, Name, Object, types::Type};

pub struct Index<'a> {
    kind: KindRef,
    objects: Vec<&'a Object>,
    /// Built on demand, one for each set of fields that is searched by.
    tables: HashMap<Vec<Name>, HashMap<Vec<Json>, Vec<&'a Object>>>,
}

impl<'a> Index<'a> {
    pub fn new(kind: KindRef, objects: impl Iterator<Item = &'a Object>) -> Self {
        Self { kind, objects: objects.collect(), tables: HashMap::new() }
    }

    /// The objects for which [`Kind::matches`](crate::Kind::matches) holds.
    pub fn matching(&mut self, pattern: &Fields) -> Vec<&'a Object> {
        let kind = self.kind;
        let fields: Vec<_> = pattern.keys().filter_map(|name| kind.field(name)).collect();
        let table = self.tables.entry(pattern.keys().cloned().collect()).or_insert_with(|| {
            let mut table = HashMap::<_, Vec<_>>::new();
            for object in &self.objects {
                let choices = fields.iter().map(|field| match (&field.ty, object.get(field.name)) {
                    (Type::List(_) | Type::Set(_), value) => {
                        field.ty.targets(value).iter().map(|(_, id)| Json::from(*id)).collect()
                    }
                    (_, value) => vec![field.comparable(value)],
                });
                for key in choices.multi_cartesian_product().unique() {
                    table.entry(key).or_default().push(*object);
                }
            }
            table
        });
        let key: Vec<Json> = fields.iter().map(|field| field.comparable(&pattern[field.name])).collect();
        table.get(&key).cloned().unwrap_or_default()
    }
}
