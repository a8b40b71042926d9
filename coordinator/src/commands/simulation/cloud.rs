//! A cloud in memory that refuses what the real one would: a dangling reference, a twin, a delete of what is in use.
//! It finishes tasks in a random order, and knows who made each object.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
    sync::{Arc, LazyLock, Mutex},
};

use async_trait::async_trait;
use stackfleet_schemas::{
    Agent, Field, Fields, Json, KindRef, Object,
    field::{Compare, Fallback, Mode, OnDelete},
    index::Index,
    json,
    kind::Nature,
    kinds,
    message::{Finding, Footing, Item, Operation, Outcome, Question, Report, Survey, Task},
    secret::{Recipient, SealKey},
    types::Type,
};

use super::dice::hash;
use crate::link::{Arrival, Arrivals, Link};

/// What every cloud starts with, by kind and name. Each has its kind's name as its ID.
pub const NATIVES: [(&str, &str); 6] = [
    ("domain", "Default"),
    ("project", "admin"),
    ("user", "admin"),
    ("role", "member"),
    ("network", "public"),
    ("host", "h"),
];

#[derive(Clone)]
pub struct SimulatedCloud(pub Arc<Mutex<State>>);

pub type Key = (KindRef, String);

#[derive(Clone, Default)]
pub struct State {
    pub objects: BTreeMap<KindRef, BTreeMap<String, Object>>,
    /// What the stack under test made, and has not released.
    pub owned: BTreeSet<Key>,
    /// Someone else is writing.
    pub is_visited: bool,
    /// Someone else has written since the stack's first run.
    pub has_drifted: bool,
    /// The IDs that this run is to change, which `depends_on` may put after what takes their names.
    pub changing: BTreeSet<String>,
    pub fuse: Option<Fuse>,
    /// The creates and updates of this run, in the order in which they took effect.
    pub writes: Vec<(KindRef, Object, bool)>,
    pub refusals: Vec<Refusal>,
    made: usize,
    clock: u64,
}

#[derive(Clone, Copy, Debug)]
pub struct Fuse {
    pub writes_left: usize,
    /// The write takes effect, and its reply is lost. Otherwise it fails.
    pub takes_effect: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Refusal {
    pub why: String,
    /// The config asks for what no order of steps could give, provided that the refusal lasts.
    pub is_excusable: bool,
}

fn refuse<T>(why: String, is_excusable: bool) -> Result<T, Refusal> {
    Err(Refusal { why, is_excusable })
}

/// Whether the service goes on using what the field refers to.
fn holds_on(field: &Field) -> bool {
    matches!(field.compare, Compare::Value | Compare::Members)
        && matches!(field.mode, Mode::Updatable | Mode::CreateOnly)
}

fn unset(field: &Field) -> Json {
    match (&field.default, &field.ty) {
        (Fallback::Value(default), _) => default.clone(),
        (_, Type::List(_) | Type::Set(_)) => json!([]),
        _ => Json::Null,
    }
}

impl SimulatedCloud {
    pub fn new(seed: u64) -> Self {
        let mut state = State { clock: seed, ..State::default() };
        for (kind, name) in NATIVES {
            let kind = kinds::named(kind).unwrap();
            let scope = ["domain", "project"].into_iter().filter(|it| kind.name != "role" && kind.field(it).is_some());
            let scope = stackfleet_schemas::fields(scope.map(|it| (it, it)).chain([("name", name)]));
            let fields = kind.fields.iter().map(|field| (field.name.into(), unset(field))).chain(scope).collect();
            state.objects.entry(kind).or_default().insert(kind.name.into(), Object::new(kind.name, fields));
        }
        Self(Arc::new(Mutex::new(state)))
    }
}

impl State {
    pub fn all(&self) -> impl Iterator<Item = (KindRef, &Object)> {
        self.objects.iter().flat_map(|(kind, objects)| objects.values().map(move |object| (*kind, object)))
    }

    pub fn get(&self, kind: KindRef, id: &str) -> Option<&Object> {
        self.objects.get(kind)?.get(id)
    }

    pub fn owns(&self, kind: KindRef, id: &str) -> bool {
        self.owned.contains(&(kind, id.to_owned()))
    }

    fn create(&mut self, kind: KindRef, sent: &Fields, mark: Option<String>) -> Result<Object, Refusal> {
        // To an agent, a grant that exists is all that was wanted.
        let twin = self.all().find(|(each, it)| *each == kind && kind.matches(&kind.identity_of(sent), it));
        if let Some(twin) =
            twin.filter(|(_, it)| kind.nature == Nature::Grant && !self.owns(kind, &it.id)).map(|(_, it)| it.clone())
        {
            self.owned.extend((!self.is_visited).then(|| (kind, twin.id.clone())));
            return Ok(twin);
        }
        self.made += 1;
        let id = match kind.nature {
            Nature::Setting => sent[kind.identity[0]].as_str().unwrap().to_owned(),
            _ => format!("id{}", self.made),
        };
        let initial = |field: &Field| match field.name {
            "uuid" if kind.read_singly => json!(id),
            "mark" => json!(mark),
            _ => unset(field),
        };
        let readable = kind.fields.iter().filter(|field| field.compare != Compare::Fingerprint);
        let fields = readable.map(|field| (field.name.to_owned(), initial(field))).collect();
        let object = self.store(kind, Object { id, fields, mark }, sent, true)?;
        self.owned.extend((!self.is_visited).then(|| (kind, object.id.clone())));
        Ok(object)
    }

    fn store(&mut self, kind: KindRef, mut object: Object, sent: &Fields, is_new: bool) -> Result<Object, Refusal> {
        if let Some(missing) =
            kind.targets(sent).find(|it| it.field.mode != Mode::Option && self.get(it.kind, it.id).is_none())
        {
            return refuse(
                format!("a {kind} refers to the {} {}, which is not there", missing.kind, missing.id),
                false,
            );
        }
        for (field, value) in sent.iter().filter_map(|(name, value)| Some((kind.field(name)?, value))) {
            let stored = match (&field.ty, value) {
                _ if field.compare == Compare::Fingerprint || field.mode == Mode::Option => continue,
                (Type::Map(_), Json::Object(changes)) => object.merged(field.name, changes),
                (Type::Set(_), Json::Array(elements)) => elements.iter().rev().cloned().collect(),
                (_, Json::Null) => unset(field),
                _ => value.clone(),
            };
            object.fields.insert(field.name.into(), stored);
        }
        for other in self.objects.get(kind).into_iter().flat_map(BTreeMap::values).filter(|it| it.id != object.id) {
            let is_same =
                |name: &&str| kind.field(name).is_some_and(|it| it.satisfied_by(object.get(name), other.get(name)));
            if kind.unique && kind.identity.iter().all(is_same) {
                let why = format!("the {kind} {} has that identity", other.id);
                return refuse(
                    why,
                    !self.owns(kind, &other.id) || self.has_drifted || self.changing.contains(&other.id),
                );
            }
            let is_plain = |name: &&&str| {
                kind.field(name).is_some_and(|it| it.reference().is_none() && object.get(name).is_string())
            };
            let overlaps =
                kind.name == "subnet" && ["network", "cidr"].iter().all(is_same) && object.get("cidr").is_string();
            if overlaps || kind.contends.iter().filter(is_plain).any(is_same) {
                return refuse(format!("the {kind} {} has that scarce value", other.id), true);
            }
        }
        self.objects.entry(kind).or_default().insert(object.id.clone(), object.clone());
        self.writes.push((kind, object.clone(), is_new));
        Ok(object)
    }

    fn referrers(&self, (kind, id): &Key) -> Vec<(Key, &'static Field, OnDelete)> {
        let referrers = self.all().flat_map(|(referrer, object)| {
            let pointing = referrer.targets(&object.fields).filter(|it| it.kind == *kind && it.id == id);
            pointing.map(move |it| ((referrer, object.id.clone()), it.field, it.reference.on_delete))
        });
        referrers.collect()
    }

    fn delete(&mut self, key: Key) -> Result<(), Refusal> {
        let (mut going, mut pending) = (BTreeSet::new(), vec![key]);
        while let Some(key) = pending.pop() {
            if going.insert(key.clone()) {
                // Neutron drops the rules that name a group along with it.
                let taken = self
                    .referrers(&key)
                    .into_iter()
                    .filter(|(_, field, on_delete)| *on_delete == OnDelete::Cascades || field.name == "remote_group");
                pending.extend(taken.map(|(referrer, ..)| referrer));
            }
        }
        for key in &going {
            for (referrer, field, on_delete) in self.referrers(key) {
                let is_free = on_delete == OnDelete::Outlives || !holds_on(field) || field.name == "default_project";
                let is_machinery = referrer.0.is_machinery(&self.get(referrer.0, &referrer.1).unwrap().fields);
                if is_free || going.contains(&referrer) || (is_machinery && !self.owned.contains(&referrer)) {
                    continue;
                }
                let is_left_as_it_is = field.default == Fallback::None && !field.required;
                let is_beyond_the_config = !self.owned.contains(&referrer) || self.has_drifted || is_left_as_it_is;
                // Where a kind says that it blocks, the service may well strand it, so the planner must not even ask.
                // It does ask where the referrer is a stranger in a parent of ours, whose own delete is the one that is blocked.
                let mut parents = referrer.0.targets(&self.get(referrer.0, &referrer.1).unwrap().fields);
                let is_counted_elsewhere =
                    parents.any(|it| it.reference.on_delete == OnDelete::Cascades && self.changing.contains(it.id));
                let is_excusable = is_beyond_the_config && (on_delete != OnDelete::Blocks || is_counted_elsewhere);
                return refuse(format!("{referrer:?} uses {key:?} as `{}`", field.name), is_excusable);
            }
        }
        for key in going {
            self.objects.entry(key.0).or_default().remove(&key.1);
            self.owned.remove(&key);
        }
        Ok(())
    }

    fn perform(&mut self, kind: KindRef, item: &Item) -> Outcome {
        let blown = self.fuse.take_if(|fuse| fuse.writes_left == 0);
        self.fuse.iter_mut().for_each(|fuse| fuse.writes_left -= 1);
        if blown.is_some_and(|fuse| !fuse.takes_effect) {
            return Outcome::Failed("the fuse blew".to_owned());
        }
        let done = match &item.operation {
            Operation::Create { mark, .. } => self.create(kind, &item.fields, mark.clone()),
            Operation::Update(current) => match self.get(kind, &current.id) {
                Some(object) => self.store(kind, object.clone(), &item.fields, false),
                None => refuse(format!("the {kind} {} to update is gone", current.id), false),
            },
            Operation::Delete(object) if item.fields.get("retiring") == Some(&json!(true)) => {
                self.owned.remove(&(kind, object.id.clone()));
                let mut retired = object.clone();
                retired.fields.insert("name".into(), format!("retired {}", object.id).into());
                self.objects.entry(kind).or_default().insert(object.id.clone(), retired);
                Ok(object.clone())
            }
            Operation::Delete(object) => self.delete((kind, object.id.clone())).map(|()| object.clone()),
        };
        match done {
            Ok(_) if blown.is_some() => Outcome::Unknown("the reply was lost".to_owned()),
            Ok(object) => Outcome::Done(object),
            Err(refusal) => {
                self.refusals.push(refusal.clone());
                Outcome::Failed(refusal.why)
            }
        }
    }
}

#[async_trait]
impl Link for SimulatedCloud {
    async fn survey(&self, _: Agent, survey: &Survey) -> anyhow::Result<Vec<Finding>> {
        let state = self.0.lock().unwrap();
        let mut indexes: BTreeMap<_, _> =
            state.objects.iter().map(|(kind, objects)| (*kind, Index::new(kind, objects.values()))).collect();
        let answer = |question: &Question| {
            let objects = match question {
                Question::ById(kind, id) => Vec::from_iter(state.get(kind, id)),
                Question::Matching(kind, pattern) => {
                    indexes.get_mut(kind).map(|index| index.matching(pattern)).unwrap_or_default()
                }
                Question::Footing => {
                    let reachable = state.all().map(|(_, object)| object.id.clone()).collect();
                    return vec![Finding::Footing(Footing { reachable, ..Footing::default() })];
                }
                _ => Vec::new(),
            };
            objects.into_iter().map(|object| Finding::Object(question.kind().unwrap(), object.clone())).collect()
        };
        Ok(survey.questions.iter().flat_map(answer).collect())
    }

    async fn send(&self, _: Agent, task: Task, arrivals: &Arrivals) -> anyhow::Result<()> {
        let (state, arrivals) = (self.0.clone(), arrivals.clone());
        let delay = {
            let mut state = state.lock().unwrap();
            state.clock = hash(state.clock);
            // Now and then a task outlasts whole chains of others.
            [0, 1, 3, 10, 100][state.clock as usize % 5]
        };
        tokio::spawn(async move {
            for _ in 0..delay {
                tokio::task::yield_now().await;
            }
            let mut state = state.lock().unwrap();
            let reports =
                task.items.iter().map(|item| Report { step: item.step, outcome: state.perform(task.kind, item) });
            drop(arrivals.send(Arrival::Reports(reports.collect(), None)));
        });
        Ok(())
    }

    async fn offer_file(&self, _: &str, _: &Path) -> anyhow::Result<()> {
        anyhow::bail!("the simulation has no files")
    }

    fn recipient(&self) -> anyhow::Result<Recipient> {
        static KEY: LazyLock<Recipient> = LazyLock::new(|| SealKey::generate().recipient());
        Ok(KEY.clone())
    }
}
