//! The seam between the coordinator and its agents. The messages are the same on either side of it.

pub mod fleet;
pub mod in_process;
mod local;

use std::{collections::BTreeSet, path::PathBuf};

use async_nats::jetstream::message::Acker;
use async_trait::async_trait;
use futures::future::try_join_all;
use itertools::Itertools;
use stackfleet_schemas::{
    Agent, Api,
    message::{Finding, Place, Question, Report, Survey, Task},
    secret::{Recipient, SealKey},
};
use tokio::sync::mpsc;

use self::local::Local;
use crate::observed::{Cloud, Observed, Questions};

/// Keeps a request well under NATS's limit on a message.
const QUESTIONS_PER_SURVEY: usize = 3000;

#[async_trait]
pub trait Link: Sync {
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

/// Everyone who reads and writes for a run: the agents, and the coordinator itself for local kinds.
pub struct Hands {
    pub agents: Box<dyn Link>,
    pub cloud: Cloud,
    local: Local,
}

impl Hands {
    pub fn new(agents: Box<dyn Link>, cloud: Cloud, folder: PathBuf) -> Self {
        Self { agents, cloud, local: Local { folder, seal_key: SealKey::generate() } }
    }

    /// Step two: asks every agent at once.
    pub async fn observe(&self, questions: Questions, observed: &mut Observed) -> anyhow::Result<()> {
        let mut surveys = Vec::new();
        for (region, questions) in questions {
            for (agent, mut questions) in
                questions.into_iter().into_group_map_by(|question| question.api().map(Api::agent))
            {
                // Keeps each kind's questions together, so that a list is not repeated in several surveys.
                questions.sort_by_key(Question::kind);
                let parts = questions.chunks(QUESTIONS_PER_SURVEY);
                surveys.extend(
                    parts.map(|part| (agent, Survey { place: self.cloud.place_in(&region), questions: part.to_vec() })),
                );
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

    pub async fn send(&self, task: Task, arrivals: &Arrivals) -> anyhow::Result<()> {
        match task.kind.api {
            Some(api) => self.agents.send(api.agent(), task, arrivals).await,
            None => {
                self.local.start(task, arrivals.clone());
                Ok(())
            }
        }
    }
}
