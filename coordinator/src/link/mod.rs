//! The seam between the coordinator and its agents. The messages are the same on either side of it.

mod awaited;
pub mod fleet;
pub mod in_process;
mod local;
pub mod roll_call;

use std::{
    collections::{BTreeSet, HashMap},
    path::{Path, PathBuf},
    sync::Arc,
};

use async_nats::jetstream::message::Acker;
use async_trait::async_trait;
use futures::future::try_join_all;
use itertools::Itertools;
use stackfleet_schemas::{
    Agent, Api, KindRef, json,
    message::{Finding, Outcome, Place, Question, Report, Survey, Task},
    plain,
    secret::{Recipient, SealKey},
    subject,
    types::Type,
};
use tokio::sync::{Mutex, OnceCell, mpsc};
use tracing::Instrument;

use self::local::Local;
pub use self::local::seal_password;
use crate::observed::{Cloud, Observed, Questions};

#[async_trait]
pub trait Link: Send + Sync {
    async fn survey(&self, agent: Agent, survey: &Survey) -> anyhow::Result<Vec<Finding>>;

    /// Makes sure of the agents that a run needs, and starts passing on their reports.
    async fn begin(
        &self,
        _stack: &str,
        _epoch: u64,
        _needed: BTreeSet<(Place, Agent)>,
        _arrivals: Arrivals,
    ) -> anyhow::Result<()> {
        Ok(())
    }

    async fn send(&self, agent: Agent, task: Task, arrivals: &Arrivals) -> anyhow::Result<()>;

    /// Lets the agents read a local file as `name`, until it is withdrawn.
    async fn offer_file(&self, name: &str, path: &Path) -> anyhow::Result<()>;

    async fn withdraw_file(&self, _name: &str) {}

    /// Where events go, if anywhere.
    fn nats(&self) -> Option<&async_nats::Client> {
        None
    }

    /// The key that the agents open secrets with.
    fn recipient(&self) -> anyhow::Result<Recipient>;
}

pub type Arrivals = mpsc::UnboundedSender<Arrival>;

pub enum Arrival {
    /// To be acknowledged once the ledger has them.
    Reports(Vec<Report>, Option<Box<Acker>>),
    Notice(String),
    /// An agent has been silent for too long to wait for.
    Lost(Place, Agent),
}

impl Arrival {
    /// The coordinator's own word on steps that no agent will report.
    fn of_all(steps: Vec<usize>, outcome: &Outcome) -> Self {
        Self::Reports(steps.into_iter().map(|step| Report { step, outcome: outcome.clone() }).collect(), None)
    }
}

/// Everyone who reads and writes for a run: the agents, and the coordinator itself for local kinds.
pub struct Hands {
    pub agents: Arc<dyn Link>,
    pub cloud: Cloud,
    local: Local,
    /// Each file is offered once, however many tasks use it.
    offered: Mutex<HashMap<String, Arc<OnceCell<()>>>>,
}

impl Hands {
    pub fn new(agents: Arc<dyn Link>, cloud: Cloud, folder: PathBuf) -> Self {
        let local = Local { folder, seal_key: SealKey::generate(), password_key: SealKey::generate() };
        Self { agents, cloud, local, offered: Mutex::default() }
    }

    pub fn sealing_passwords_with(mut self, key: SealKey) -> Self {
        self.local.password_key = key;
        self
    }

    /// Step two: asks every agent at once.
    #[tracing::instrument(skip_all)]
    pub async fn observe(&self, questions: Questions, observed: &mut Observed) -> anyhow::Result<()> {
        let (mut surveys, exploring) = (Vec::new(), observed.refusals.is_some());
        for (region, questions) in questions {
            let asked: BTreeSet<KindRef> = questions.iter().filter_map(Question::kind).collect();
            for (agent, mut questions) in questions.into_iter().into_group_map_by(|question| reader(question, &asked)) {
                // Keeps each kind's questions together, so that a list is not repeated if the survey has to be split.
                questions.sort_by_key(Question::kind);
                let (place, unneeded) = (self.cloud.place_in(&region), observed.unneeded.clone());
                surveys.push((agent, Survey { place, questions, exploring, unneeded }));
            }
        }
        let answers = try_join_all(surveys.iter().map(async |(agent, survey)| match agent {
            Some(agent) => self.agents.survey(*agent, survey).await,
            None => self.local.survey(survey),
        }));
        let answers = answers.await?;
        for ((_, survey), findings) in surveys.into_iter().zip(answers) {
            observed.record(&survey.place.region, survey.questions, findings);
        }
        Ok(())
    }

    pub fn recipient(&self, api: Option<Api>) -> anyhow::Result<Recipient> {
        if api.is_some() { self.agents.recipient() } else { Ok(self.local.seal_key.recipient()) }
    }

    pub async fn send(&self, mut task: Task, arrivals: &Arrivals) -> anyhow::Result<()> {
        let Some(agent) = task.kind.api.map(Api::agent) else {
            tokio::spawn(self.local.clone().perform(task, arrivals.clone()));
            return Ok(());
        };
        let mut files = Vec::new();
        for (name, path) in name_files(&mut task) {
            files.push((self.offered.lock().await.entry(name.clone()).or_default().clone(), name, path));
        }
        if files.is_empty() {
            return self.agents.send(agent, task, arrivals).await;
        }
        // A large file takes a while, and the rest of the plan goes on meanwhile.
        let (agents, arrivals) = (self.agents.clone(), arrivals.clone());
        let sending = async move {
            let steps = task.items.iter().map(|item| item.step).collect_vec();
            let offers =
                files.iter().map(|(offered, name, path)| offered.get_or_try_init(|| agents.offer_file(name, path)));
            let outcome = match try_join_all(offers).await {
                Err(error) => Outcome::Failed(format!("{error:#}")),
                Ok(_) => match agents.send(agent, task, &arrivals).await {
                    Err(error) => Outcome::Unknown(format!("{error:#}")),
                    Ok(()) => return,
                },
            };
            drop(arrivals.send(Arrival::of_all(steps, &outcome)));
        };
        tokio::spawn(sending.in_current_span());
        Ok(())
    }

    pub async fn withdraw_files(&self) {
        for (name, _) in self.offered.lock().await.drain() {
            self.agents.withdraw_file(&name).await;
        }
    }
}

/// What shows in the objects of another `asked` kind is listed by whoever reads those, at no cost.
fn reader(question: &Question, asked: &BTreeSet<KindRef>) -> Option<Agent> {
    let holder = if let Question::Matching(kind, _) = question { kind.holder() } else { None };
    holder.filter(|holder| asked.contains(holder)).map_or(question.api(), |holder| holder.api).map(Api::agent)
}

/// Puts a name in place of each local path in `task`, and returns both.
fn name_files(task: &mut Task) -> Vec<(String, PathBuf)> {
    let mut files = Vec::new();
    for (field, file) in task.items.iter_mut().flat_map(|item| item.fields.iter_mut()) {
        if task.kind.field(field).is_some_and(|field| matches!(field.ty, Type::File)) {
            let name = subject::file(&task.stack, &plain(&file["digest"]));
            files.push((name.clone(), plain(&file["path"]).into()));
            *file = json!({"name": name, "digest": file["digest"]});
        }
    }
    files
}
