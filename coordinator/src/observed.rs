//! What the agents have told us so far, and what they were asked.

use hashbrown::{HashMap, HashSet};
use std::collections::BTreeMap;

use itertools::Itertools;
use stackfleet_schemas::{
    Api, KindRef, Microversion, Object,
    message::{Caller, Finding, Footing, Place, Question, Unneeded, Usage},
};
use std::{
    borrow::Borrow,
    hash::{Hash, Hasher},
};

/// The cloud that a run works on.
pub struct Cloud {
    pub place: Place,
    pub caller: Caller,
}

impl Cloud {
    /// Where objects of `kind` are, for an entry in `region`.
    pub fn region_of<'a>(&'a self, kind: KindRef, region: Option<&'a str>) -> &'a str {
        region.filter(|_| kind.is_regional()).unwrap_or(&self.place.region)
    }

    pub fn offers(&self, kind: KindRef, region: &str) -> bool {
        kind.api.is_none_or(|api| self.caller.apis.get(region).is_some_and(|apis| apis.contains(&api)))
    }

    pub fn place_in(&self, region: &str) -> Place {
        Place { cloud: self.place.cloud.clone(), region: region.to_owned() }
    }
}

/// Questions by region.
pub type Questions = BTreeMap<String, HashSet<Question>>;

#[derive(Default)]
pub struct Observed {
    regions: HashMap<String, Region>,
    pub footing: Footing,
    /// Set to read whatever can be read. It then holds why each of the other kinds cannot.
    pub refusals: Option<BTreeMap<KindRef, String>>,
    pub unneeded: Unneeded,
}

#[derive(Default)]
struct Region {
    answered: HashSet<Question>,
    objects: HashMap<KindRef, HashSet<Identified>>,
    newest: HashMap<Api, Microversion>,
    usage: HashMap<(KindRef, Option<String>), Usage>,
}

/// An object that a set finds by its ID.
struct Identified(Object);

impl Borrow<str> for Identified {
    fn borrow(&self) -> &str {
        &self.0.id
    }
}

impl Hash for Identified {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.id.hash(state);
    }
}

impl PartialEq for Identified {
    fn eq(&self, other: &Self) -> bool {
        self.0.id == other.0.id
    }
}

impl Eq for Identified {}

impl Observed {
    /// `findings` must be the whole answer to `questions`: what is not among them is taken to be absent.
    pub fn record(&mut self, region: &str, questions: impl IntoIterator<Item = Question>, findings: Vec<Finding>) {
        let region = self.regions.entry(region.to_owned()).or_default();
        region.answered.extend(questions);
        for finding in findings {
            match finding {
                Finding::Object(kind, object) => {
                    drop(region.objects.entry(kind).or_default().replace(Identified(object)))
                }
                Finding::NewestMicroversion(api, newest) => drop(region.newest.insert(api, newest)),
                Finding::Usage(kind, project, usage) => drop(region.usage.insert((kind, project), usage)),
                Finding::Footing(footing) => self.footing = footing,
                Finding::Refusal(kind, why) => drop(self.refusals.get_or_insert_default().insert(kind, why)),
            }
        }
    }

    pub fn has_answered(&self, region: &str, question: &Question) -> bool {
        self.regions.get(region).is_some_and(|region| region.answered.contains(question))
    }

    pub fn object(&self, kind: KindRef, region: &str, id: &str) -> Option<&Object> {
        self.regions.get(region)?.objects.get(kind)?.get(id).map(|found| &found.0)
    }

    /// In the order of their IDs.
    pub fn objects(&self, kind: KindRef, region: &str) -> impl Iterator<Item = &Object> + use<'_> {
        let found = self.regions.get(region).and_then(|region| region.objects.get(kind)).into_iter().flatten();
        found.map(|found| &found.0).sorted_unstable_by_key(|object| &object.id)
    }

    /// A limit, and how much of it is used.
    pub fn usage(&self, region: &str, quota: KindRef, project: Option<String>, limit: &str) -> Option<(i64, i64)> {
        self.regions.get(region)?.usage.get(&(quota, project))?.get(limit).copied()
    }

    /// A project's limits; without a project, the defaults.
    pub fn limits(&self, region: &str, quota: KindRef, project: Option<String>) -> impl Iterator<Item = (&str, i64)> {
        let usage = self.regions.get(region).and_then(|region| region.usage.get(&(quota, project)));
        usage.into_iter().flatten().map(|(name, (limit, _))| (name.as_str(), *limit))
    }

    pub fn newest_microversion(&self, region: &str, api: Api) -> Option<Microversion> {
        self.regions.get(region)?.newest.get(&api).copied()
    }
}
