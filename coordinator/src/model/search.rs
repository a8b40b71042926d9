//! Finding objects by any of their fields, as a Terraform data source does.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use stackfleet_schemas::{
    Field, Fields, Json, KindRef, Object,
    field::Fallback,
    items,
    message::{Caller, Question},
    plain,
    types::Type,
};

/// The one attribute of a search that picks [`Pick::All`].
pub const ALL_IDS: &str = "ids";

/// The values to search by are the resource's fields: `id`, fields of its kind, and the keys of `tests`.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Search {
    pub pick: Pick,
    /// For each value that is not simply to be equal, the field that it is about and how.
    pub tests: BTreeMap<String, (String, Test)>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub enum Pick {
    #[default]
    Only,
    Newest,
    All,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Test {
    Matches,
    AtLeast,
    AtMost,
}

impl Search {
    /// What to read. Only the fields that every service filters by go into it.
    pub fn question(kind: KindRef, values: &Fields, caller: &Caller) -> Question {
        if let Some(id) = values.get("id") {
            return Question::ById(kind, plain(id));
        }
        let filters = kind
            .identity
            .iter()
            .copied()
            .chain([kind.also_known_by, kind.listed_by, kind.part_of].into_iter().flatten());
        let value = |name: &str| match values.get(name) {
            None if kind.field(name)?.default == Fallback::CallerUser => Some(caller.user.as_str().into()),
            given => given.cloned(),
        };
        Question::Matching(kind, filters.filter_map(|name| Some((name.to_owned(), value(name)?))).collect())
    }

    /// Those of the `candidates` that have all of `values`.
    pub fn fitting<'o>(
        &self,
        kind: KindRef,
        values: &Fields,
        mut candidates: Vec<&'o Object>,
    ) -> Result<Vec<&'o Object>, String> {
        for (name, wanted) in values {
            let limit = || plain(wanted).parse::<f64>().map(Some).map_err(|_| format!("`{name}` takes a number"));
            match (self.tests.get(name.as_str()), kind.field(name)) {
                (Some((field, Test::Matches)), _) => {
                    let pattern = regex::Regex::new(&plain(wanted)).map_err(|error| format!("`{name}`: {error}"))?;
                    candidates.retain(|object| pattern.is_match(object.text(field)));
                }
                (Some((field, test)), _) => {
                    let limit = limit()?;
                    let fits = |found| if matches!(test, Test::AtLeast) { found >= limit } else { found <= limit };
                    candidates.retain(|object| fits(object.get(field).as_f64()));
                }
                (None, Some(field)) => candidates.retain(|object| has(field, wanted, object.get(name))),
                (None, None) => {}
            }
        }
        Ok(candidates)
    }

    /// The one that is meant. An admin sees other projects' objects too, so the caller's own win.
    pub fn choose<'o>(
        &self,
        kind: KindRef,
        values: &Fields,
        mut found: Vec<&'o Object>,
        caller: &Caller,
    ) -> Result<&'o Object, String> {
        if self.pick == Pick::Newest {
            found = found.into_iter().max_set_by_key(|object| object.text("created_at"));
        }
        for (field, own) in [("project", caller.project.as_deref()), ("domain", Some(&caller.domain))] {
            if found.iter().any(|object| object.get(field).as_str() == own) {
                found.retain(|object| object.get(field).as_str() == own);
            }
        }
        let wanted = values.iter().map(|(name, value)| format!("{name} = {value}")).join(", ");
        match found.as_slice() {
            [only] => Ok(only),
            [] => Err(format!("no {kind} has {{{wanted}}}")),
            _ => Err(format!(
                "{} objects are a {kind} with {{{wanted}}}: {}",
                found.len(),
                found.iter().take(10).map(|it| &it.id).join(", ")
            )),
        }
    }

    pub fn ids(found: &[&Object]) -> Json {
        found.iter().map(|object| object.id.as_str()).sorted().collect()
    }
}

/// A list need only include what is wanted.
fn has(field: &Field, wanted: &Json, found: &Json) -> bool {
    match &field.ty {
        Type::List(item) | Type::Set(item) => {
            items(wanted).iter().all(|wanted| items(found).iter().any(|found| item.satisfied_by(wanted, found)))
        }
        _ => field.satisfied_by(wanted, found),
    }
}
