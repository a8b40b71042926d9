//! A cloud in memory that refuses what the real one would: a dangling reference, a twin, a delete of what is in use.

use std::{
    collections::BTreeMap,
    path::Path,
    sync::{Arc, Mutex},
};

use async_trait::async_trait;
use stackfleet_schemas::{
    Agent, Fields, Json, KindRef, Object,
    field::{Fallback, OnDelete},
    index::Index,
    kind::Nature,
    message::{Finding, Item, Operation, Outcome, Question, Report, Survey, Task},
    secret::{Recipient, SealKey},
};

use crate::link::{Arrival, Arrivals, Link};

#[derive(Clone, Default)]
pub struct SimulatedCloud(pub Arc<Mutex<State>>);

#[derive(Default)]
pub struct State {
    pub objects: BTreeMap<KindRef, BTreeMap<String, Object>>,
    made: usize,
    /// Writes until one fails.
    pub fuse: Option<usize>,
}

impl State {
    pub fn create(&mut self, kind: KindRef, declared: &Fields, mark: Option<String>) -> Result<Object, String> {
        let defaults = kind.fields.iter().filter_map(|field| match &field.default {
            Fallback::Value(default) => Some((field.name.to_owned(), default.clone())),
            _ => None,
        });
        self.made += 1;
        let id = if kind.nature == Nature::Setting {
            declared["project"].as_str().unwrap().to_owned()
        } else {
            format!("id{}", self.made)
        };
        self.store(kind, Object { id, fields: defaults.chain(declared.clone()).collect(), mark })
    }

    fn store(&mut self, kind: KindRef, object: Object) -> Result<Object, String> {
        if let Some(missing) = kind.targets(&object.fields).find(|target| self.get(target.kind, target.id).is_none()) {
            return Err(format!("there is no {} {}", missing.kind, missing.id));
        }
        let scarce = if kind.name == "subnet" { &["network", "cidr"] } else { kind.identity };
        let clashes =
            |other: &Object| other.id != object.id && scarce.iter().all(|field| other.get(field) == object.get(field));
        let objects = self.objects.entry(kind).or_default();
        if (kind.unique || kind.name == "subnet") && objects.values().any(clashes) {
            return Err(format!("such a {kind} exists"));
        }
        objects.insert(object.id.clone(), object.clone());
        Ok(object)
    }

    fn get(&self, kind: KindRef, id: &str) -> Option<&Object> {
        self.objects.get(kind)?.get(id)
    }

    fn delete(&mut self, kind: KindRef, id: &str) -> Result<(), String> {
        let all = self.objects.iter().flat_map(|(kind, objects)| objects.values().map(move |object| (*kind, object)));
        let referrers = all.flat_map(|(referrer, object)| {
            let pointing = referrer.targets(&object.fields).filter(|target| target.kind == kind && target.id == id);
            pointing.map(move |target| (referrer, object.id.clone(), target.field.name, target.reference.on_delete))
        });
        let mut referrers: Vec<_> = referrers.collect();
        referrers.sort_by_key(|(.., on_delete)| *on_delete != OnDelete::Cascades);
        for (referrer, referrer_id, field, on_delete) in referrers {
            match (on_delete, field) {
                _ if self.get(referrer, &referrer_id).is_none() => {}
                (OnDelete::Cascades, _) | (_, "remote_group") => self.delete(referrer, &referrer_id)?,
                (_, "default_project") => drop(
                    self.objects
                        .get_mut(referrer)
                        .unwrap()
                        .get_mut(&referrer_id)
                        .unwrap()
                        .fields
                        .insert(field.into(), Json::Null),
                ),
                _ => return Err(format!("a {referrer} uses it as `{field}`")),
            }
        }
        self.objects.entry(kind).or_default().remove(id);
        Ok(())
    }

    fn perform(&mut self, kind: KindRef, item: &Item) -> Outcome {
        self.fuse = self.fuse.and_then(|writes| writes.checked_sub(1));
        let done = match &item.operation {
            _ if self.fuse == Some(0) => Err("the fuse blew".to_owned()),
            Operation::Create { mark, .. } => self.create(kind, &item.fields, mark.clone()),
            Operation::Update(current) => {
                let mut object = self.get(kind, &current.id).unwrap().clone();
                object.fields.extend(item.fields.clone());
                self.store(kind, object)
            }
            Operation::Delete(object) => self.delete(kind, &object.id).map(|()| object.clone()),
        };
        done.map_or_else(Outcome::Failed, Outcome::Done)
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
                _ => Vec::new(),
            };
            objects
                .into_iter()
                .map(|object| Finding::Object(question.kind().unwrap(), object.clone()))
                .collect::<Vec<_>>()
        };
        Ok(survey.questions.iter().flat_map(answer).collect())
    }

    async fn send(&self, _: Agent, task: Task, arrivals: &Arrivals) -> anyhow::Result<()> {
        let mut state = self.0.lock().unwrap();
        let reports = task.items.iter().map(|item| Report { step: item.step, outcome: state.perform(task.kind, item) });
        drop(arrivals.send(Arrival::Reports(reports.collect(), None)));
        Ok(())
    }

    async fn offer_file(&self, _: &str, _: &Path) -> anyhow::Result<()> {
        anyhow::bail!("the simulation has no images")
    }

    fn recipient(&self) -> anyhow::Result<Recipient> {
        Ok(SealKey::generate().recipient())
    }
}
