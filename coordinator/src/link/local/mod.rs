//! Kinds that run in the coordinator, whichever mode it is in.

mod action;
mod file;
mod password;

use std::path::PathBuf;

use stackfleet_schemas::{
    Fields, KindRef, Object,
    message::{Finding, Item, Operation, Outcome, Question, Report, Survey, Task},
    secret::{SealKey, redact},
};

pub use self::password::seal_password;
use super::{Arrival, Arrivals};

#[derive(Clone)]
pub struct Local {
    /// What paths are relative to.
    pub folder: PathBuf,
    pub seal_key: SealKey,
    /// Seals generated passwords, so it must be the same from run to run.
    pub password_key: SealKey,
}

impl Local {
    /// An action leaves nothing to read, so it exists if the ledger says so.
    pub fn survey(&self, survey: &Survey) -> anyhow::Result<Vec<Finding>> {
        let read = |question: &Question| {
            let kind = question.kind()?;
            let object = match question {
                Question::ById(_, name) if kind.name == "file" => file::read(&self.folder, name),
                Question::ById(_, id) if kind.name == "password" => Ok(password::read(&self.password_key, id)),
                Question::Matching(_, pattern) => file::read(&self.folder, pattern.get("filename")?.as_str()?),
                Question::ById(_, id) => Ok(Some(Object::new(id, Fields::new()))),
                _ => return None,
            };
            Some(object.transpose()?.map(|object| Finding::Object(kind, object)))
        };
        survey.questions.iter().filter_map(read).collect()
    }

    pub async fn perform(self, task: Task, arrivals: Arrivals) {
        for item in &task.items {
            let mut given = item.fields.clone();
            given.extend(
                item.secrets.iter().filter_map(|(name, sealed)| {
                    Some((name.clone(), self.seal_key.open(sealed).ok()?.expose().clone()))
                }),
            );
            let outcome = match self.carry_out(task.kind, item, &given).await {
                Ok(object) => Outcome::Done(object),
                Err(error) => Outcome::Failed(redact(
                    &format!("{error:#}"),
                    item.secrets.keys().filter_map(|name| given.get(name)),
                )),
            };
            drop(arrivals.send(Arrival::Reports(vec![Report { step: item.step, outcome }], None)));
        }
    }

    async fn carry_out(&self, kind: KindRef, item: &Item, given: &Fields) -> anyhow::Result<Object> {
        let current = match &item.operation {
            Operation::Delete(object) if kind.name == "file" => {
                return file::delete(&self.folder, &object.id).map(|()| object.clone());
            }
            Operation::Delete(object) => {
                action::pause(given.get("destroy_duration")).await;
                return action::run_all(&self.folder, given.get("on_destroy"), false).await.map(|()| object.clone());
            }
            Operation::Update(object) => Some(object),
            Operation::Create { .. } => None,
        };
        match kind.name {
            "file" => return file::write(&self.folder, given, current),
            "password" => return password::generate(&self.password_key, given),
            "pause" => action::pause(given.get("create_duration")).await,
            "script" => {
                action::run_all(&self.folder, given.get("commands"), false).await?;
                action::run_all(&self.folder, given.get("sensitive_commands"), true).await?;
            }
            "wait" => action::wait_for_port(given).await?,
            _ => action::run(&self.folder, given).await?,
        }
        Ok(current.cloned().unwrap_or_else(|| Object::new(uuid::Uuid::new_v4(), Fields::new())))
    }
}
