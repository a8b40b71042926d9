//! An agent's two jobs, whichever way they reach it: answering surveys and performing tasks.

use std::sync::Arc;

use futures::future::{join_all, try_join_all};
use itertools::Itertools;
use stackfleet_schemas::{
    Fields, KindRef, Object,
    message::{Finding, Item, Operation, Outcome, Place, Question, Report, Survey, Task},
    plain,
    secret::SealKey,
};

use crate::{
    create::{Creation, create},
    driver::{Endpoint, Lists, read},
    identity,
    openstack::{Client, Effect, Error, Result, Service},
};

pub struct Worker {
    pub client: Arc<Client>,
    pub place: Place,
    pub seal_key: Option<SealKey>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Delivery {
    First,
    /// Another agent may have begun it.
    Repeated,
}

impl Worker {
    pub async fn survey(&self, survey: &Survey) -> Result<Vec<Finding>> {
        self.check_place(&survey.place)?;
        let lists = Lists::default();
        let by_kind = survey.questions.iter().into_group_map_by(|question| question.kind());
        let answers = by_kind.iter().map(async |(kind, questions)| match kind {
            Some(kind) => self.read(kind, questions, &lists).await,
            None => Ok(try_join_all(questions.iter().map(|question| self.describe(question))).await?.concat()),
        });
        Ok(try_join_all(answers).await?.concat())
    }

    async fn read(&self, kind: KindRef, questions: &[&Question], lists: &Lists) -> Result<Vec<Finding>> {
        let at = Endpoint::new(&self.client, &self.place.region, kind, Some(lists))?;
        let (mut ids, mut patterns) = (Vec::new(), Vec::new());
        for question in questions {
            match question {
                Question::ById(_, id) => ids.push(id.as_str()),
                Question::Matching(_, pattern) => patterns.push(pattern),
                Question::NewestMicroversion(_) | Question::Footing => {}
            }
        }
        let (by_id, matching) = futures::try_join!(read::by_ids(&at, &ids), read::matching(&at, &patterns))
            .map_err(|error| Error { message: format!("cannot read {kind}s: {error}"), ..error })?;
        Ok(by_id.into_iter().chain(matching).map(|object| Finding::Object(kind, object)).collect())
    }

    async fn describe(&self, question: &Question) -> Result<Vec<Finding>> {
        let (client, region) = (&*self.client, self.place.region.as_str());
        Ok(match *question {
            Question::NewestMicroversion(api) => {
                let newest = Service { client, api, region, microversion: None }.newest_microversion().await?;
                vec![Finding::NewestMicroversion(api, newest)]
            }
            Question::Footing => vec![Finding::Footing(identity::footing(client, region).await?)],
            Question::ById(..) | Question::Matching(..) => Vec::new(),
        })
    }

    /// Reports at least one outcome for each of the task's items, the last of them final.
    pub async fn perform(&self, task: &Task, delivery: Delivery, report: &(impl Fn(Report) + Sync)) {
        let finish = |item: &Item, fields: &Fields, result: Result<Object>| {
            let outcome = match result {
                Ok(object) => Outcome::Done(object),
                Err(error) if error.effect == Effect::None => Outcome::Failed(redact(&error.message, item, fields)),
                Err(error) => Outcome::Unknown(redact(&error.message, item, fields)),
            };
            report(Report { step: item.step, outcome });
        };
        let (at, opened) = match self.admit(task).await {
            Ok(admitted) => admitted,
            Err(error) => return task.items.iter().for_each(|item| finish(item, &Fields::new(), Err(error.clone()))),
        };

        let (mut creations, mut creating) = (Vec::new(), Vec::new());
        for (item, fields) in task.items.iter().zip(&opened) {
            match &item.operation {
                Operation::Create { mark, repeated } => {
                    creations.push(Creation { fields, mark: mark.as_deref(), repeated: *repeated });
                    creating.push((item, fields));
                }
                Operation::Update(current) => finish(item, fields, at.driver.update(&at, current, fields).await),
                Operation::Delete(object) => {
                    finish(item, fields, at.driver.delete(&at, object, fields).await.map(|()| object.clone()))
                }
            }
        }
        let doubt = (delivery == Delivery::Repeated).then(|| Error {
            effect: Effect::Pending,
            ..Error::unreadable("an agent stopped answering during this create, and the object has not appeared")
        });
        let made = create(&at, &creations, doubt).await;
        let completions = creating.into_iter().zip(made).map(async |((item, fields), made)| {
            let accepted = |id: &str| report(Report { step: item.step, outcome: Outcome::Accepted(id.to_owned()) });
            finish(item, fields, async { complete(&at, made?, fields, accepted).await }.await);
        });
        join_all(completions).await;
    }

    /// Checks that the task is ours, and gives each item's fields with its secrets opened.
    async fn admit(&self, task: &Task) -> Result<(Endpoint<'_>, Vec<Fields>)> {
        self.check_place(&task.place)?;
        if self.client.caller().await?.cloud_id != task.cloud_id {
            return Err(Error::other(format!(
                "this agent's `{}` is not the cloud that the plan was made for",
                self.place.cloud
            )));
        }
        let open = |item: &Item| {
            let mut fields = item.fields.clone();
            for (name, sealed) in &item.secrets {
                let key = self
                    .seal_key
                    .as_ref()
                    .ok_or_else(|| Error::other("this agent has no `seal_key_file` to open a secret with"))?;
                let secret = key.open(sealed).map_err(|error| Error::other(error.to_string()))?;
                fields.insert(name.clone(), secret.expose().clone());
            }
            Ok(fields)
        };
        Ok((
            Endpoint::new(&self.client, &self.place.region, task.kind, None)?,
            task.items.iter().map(open).try_collect()?,
        ))
    }

    fn check_place(&self, place: &Place) -> Result<()> {
        if *place == self.place {
            Ok(())
        } else {
            Err(Error::other(format!("this agent serves {}, not {place}", self.place)))
        }
    }
}

/// Sets the fields that a create cannot carry. The ID is reported first, so that a failure here loses nothing.
async fn complete(at: &Endpoint<'_>, object: Object, fields: &Fields, accepted: impl Fn(&str)) -> Result<Object> {
    let separate = at.kind.fields.iter().filter(|field| field.separate);
    let remaining: Fields = separate
        .filter_map(|field| {
            Some((field.name.to_owned(), field.difference(fields.get(field.name)?, object.get(field.name))?))
        })
        .collect();
    if remaining.is_empty() {
        return Ok(object);
    }
    accepted(&object.id);
    at.driver.update(at, &object, &remaining).await
}

/// Services quote what they refuse.
fn redact(message: &str, item: &Item, fields: &Fields) -> String {
    let secrets = item.secrets.keys().filter_map(|name| fields.get(name)).map(plain);
    // The message has had its white space folded and may have been cut, so each word is hidden on its own.
    let words = secrets.flat_map(|secret| {
        secret.split(|c: char| c.is_whitespace() || "\\'\"".contains(c)).map(str::to_owned).collect_vec()
    });
    words.filter(|word| !word.is_empty()).fold(message.to_owned(), |message, word| message.replace(&word, "***"))
}
