//! An agent's two jobs, whichever way they reach it: answering surveys and performing tasks.

use std::{
    sync::{Arc, Once},
    time::Instant,
};

use futures::future::{join_all, try_join_all};
use itertools::Itertools;
use stackfleet_schemas::{
    Fields, Kind, KindRef, Object,
    field::Compare,
    message::{Finding, Item, Operation, Outcome, Place, Question, Report, Survey, Task},
    secret::{self, SealKey},
};

use crate::{
    Files,
    create::{Creation, create},
    driver::{Endpoint, Errand, Lists, read, rest, text, wait::Ticks},
    identity,
    openstack::{Client, Effect, Error, Result, Service},
    telemetry,
};

pub struct Worker {
    pub(crate) client: Arc<Client>,
    pub(crate) place: Place,
    seal_key: Option<SealKey>,
    files: Arc<dyn Files>,
    ticks: Ticks,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Delivery {
    First,
    /// Another agent may have begun it.
    Repeated,
    /// And may have reported that it failed, so its creates are only looked for.
    Spent,
}

impl Worker {
    pub fn new(client: Arc<Client>, place: Place, seal_key: Option<SealKey>, files: Arc<dyn Files>) -> Self {
        Self { client, place, seal_key, files, ticks: Ticks::default() }
    }

    #[tracing::instrument(skip_all, fields(questions = survey.questions.len()))]
    pub async fn survey(&self, survey: &Survey) -> Result<Vec<Finding>> {
        self.check_place(&survey.place)?;
        let lists = Lists::default();
        let by_kind = survey.questions.iter().into_group_map_by(|question| question.kind());
        // A kind that shows in another's objects is read after those, and from them.
        let (held, others): (Vec<_>, Vec<_>) = by_kind.iter().partition(|(kind, _)| {
            kind.and_then(Kind::holder).is_some_and(|holder| by_kind.contains_key(&Some(holder)))
        });
        let mut findings = Vec::new();
        for kinds in [others, held] {
            let answers = kinds.into_iter().map(async |(kind, questions)| match kind {
                Some(kind) => match self.read(survey, (kind, questions), &lists, &findings).await {
                    Err(error) if survey.exploring && matches!(error.status(), Some(403 | 404 | 501)) => {
                        Ok(vec![Finding::Refusal(kind, error.to_string())])
                    }
                    read => read,
                },
                None => Ok(try_join_all(questions.iter().map(|question| self.describe(question))).await?.concat()),
            });
            let answers = try_join_all(answers).await?;
            findings.extend(answers.into_iter().flatten());
        }
        Ok(findings)
    }

    async fn read(
        &self,
        survey: &Survey,
        (kind, questions): (KindRef, &[&Question]),
        lists: &Lists,
        earlier: &[Finding],
    ) -> Result<Vec<Finding>> {
        let holder = kind.holder();
        let holders = earlier.iter().filter_map(|finding| match finding {
            Finding::Object(kind, object) if Some(*kind) == holder => Some(object),
            _ => None,
        });
        let holders = holders.collect_vec();
        let at = Endpoint::new(&self.client, &self.place.region, kind, Some(lists))?.in_survey(survey, &holders);
        let (mut ids, mut patterns) = (Vec::new(), Vec::new());
        for question in questions {
            match question {
                Question::ById(_, id) => ids.push(id.as_str()),
                Question::Matching(_, pattern) => patterns.push(pattern),
                Question::NewestMicroversion(_) | Question::Usage(..) | Question::Footing => {}
            }
        }
        let found = async {
            let (by_id, matching) = futures::try_join!(read::by_ids(&at, &ids), read::matching(&at, &patterns))?;
            at.driver
                .detail(&at, matching.into_iter().chain(by_id).unique_by(|object| object.id.clone()).collect())
                .await
        };
        let found = found.await.map_err(|error| Error { message: format!("cannot read {kind}s: {error}"), ..error })?;
        Ok(found.into_iter().map(|object| Finding::Object(kind, object)).collect())
    }

    async fn describe(&self, question: &Question) -> Result<Vec<Finding>> {
        let (client, region) = (&*self.client, self.place.region.as_str());
        Ok(match *question {
            Question::NewestMicroversion(api) => {
                let newest = Service::new(client, api, region).newest_microversion().await?;
                vec![Finding::NewestMicroversion(api, newest)]
            }
            Question::Usage(kind, ref project) => {
                let at = Endpoint::new(client, region, kind, None)?;
                // It only feeds a warning, so a caller who may not read it goes without.
                vec![Finding::Usage(
                    kind,
                    project.clone(),
                    at.driver.usage(&at, project.as_deref()).await.unwrap_or_default(),
                )]
            }
            Question::Footing => vec![Finding::Footing(identity::footing(client, region).await?)],
            Question::ById(..) | Question::Matching(..) => Vec::new(),
        })
    }

    /// Reports at least one outcome for each of the task's items, the last of them final.
    #[tracing::instrument(name = "task", skip_all, fields(stack = task.stack, run = task.epoch, kind = task.kind.name))]
    pub async fn perform(&self, task: &Task, delivery: Delivery, report: &(impl Fn(Report) + Sync)) {
        let began = Instant::now();
        let counted = |each: Report| {
            telemetry::task::reported(task.kind, &each.outcome);
            report(each);
        };
        self.perform_items(task, delivery, &counted).await;
        telemetry::task::ended(task.kind, began.elapsed());
    }

    async fn perform_items(&self, task: &Task, delivery: Delivery, report: &(impl Fn(Report) + Sync)) {
        let (at, opened) = match self.admit(task).await {
            Ok(admitted) => admitted,
            Err(error) => {
                let ended = if delivery == Delivery::First { Outcome::Failed } else { Outcome::Unknown };
                let outcome = ended(error.to_string());
                return task.items.iter().for_each(|item| report(Report { step: item.step, outcome: outcome.clone() }));
            }
        };
        let creations = task.items.iter().zip(&opened).filter_map(|(item, fields)| match &item.operation {
            Operation::Create { mark, repeated, namesakes } => {
                Some(Creation { fields, mark: mark.as_deref(), repeated: *repeated, namesakes })
            }
            Operation::Update(_) | Operation::Delete(_) => None,
        });
        let lost = "an agent stopped answering during this create, and the object has not appeared";
        let doubt = match delivery {
            Delivery::First => None,
            Delivery::Repeated => Some(Error::unreadable(lost)),
            // Not a passing fault, so nothing is tried again.
            Delivery::Spent => Some(Error::other(lost)),
        };
        let doubt = doubt.map(|doubt| Error { effect: Effect::Pending, ..doubt });
        // Until it has an ID there is nothing to report, but a create may have to wait for its turn.
        let errand = Errand { ticks: &self.ticks, files: &*self.files, accepted: &|_| () };
        let mut made = create(&at.with_errand(&errand), &creations.collect_vec(), doubt).await.into_iter();

        let items = task.items.iter().zip(&opened).map(|(item, fields)| {
            let made = if matches!(item.operation, Operation::Create { .. }) { made.next() } else { None };
            self.carry_out(at, (item, fields), made, delivery, report)
        });
        join_all(items.collect_vec()).await;
    }

    /// Everything but the create call itself, whose result is `made`.
    async fn carry_out(
        &self,
        at: Endpoint<'_>,
        (item, fields): (&Item, &Fields),
        made: Option<Result<Object>>,
        delivery: Delivery,
        report: &(impl Fn(Report) + Sync),
    ) {
        let once = Once::new();
        let accepted =
            |id: &str| once.call_once(|| report(Report { step: item.step, outcome: Outcome::Accepted(id.to_owned()) }));
        let errand = Errand { ticks: &self.ticks, files: &*self.files, accepted: &accepted };
        let at = at.with_errand(&errand);
        let result = async {
            match &item.operation {
                Operation::Create { .. } => {
                    let object = made.unwrap_or_else(|| Err(Error::other("it was not created")))?;
                    // Whatever fails from here on, the object is there.
                    complete(&at, &object, fields).await.inspect_err(|_| at.accept(&object.id))
                }
                Operation::Update(current) => {
                    let at = &at.seeing(current.text("project")).await?;
                    if delivery != Delivery::First {
                        update_again(at, current, fields).await
                    } else {
                        update(at, current, fields).await
                    }
                }
                Operation::Delete(object) => at
                    .driver
                    .delete(&at.seeing(object.text("project")).await?, object, fields)
                    .await
                    .map(|()| object.clone()),
            }
        };
        let outcome = match result.await {
            Ok(object) => Outcome::Done(object),
            Err(error) => match (redact(&error.message, item, fields), &item.operation) {
                (message, Operation::Create { .. }) if error.is_broken() => Outcome::Stillborn(message),
                (message, _) if error.effect == Effect::None => Outcome::Failed(message),
                (message, _) => Outcome::Unknown(message),
            },
        };
        report(Report { step: item.step, outcome });
    }

    /// Checks that the task is ours, and gives each item's fields with its secrets opened.
    async fn admit(&self, task: &Task) -> Result<(Endpoint<'_>, Vec<Fields>)> {
        self.check_place(&task.place)?;
        if self.client.cloud_id().await? != task.cloud_id {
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
                fields.insert(name.into(), secret.expose().clone());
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

/// Waits for a new object, and sets what a create cannot carry. Its ID is reported first, so a failure loses nothing.
async fn complete(at: &Endpoint<'_>, object: &Object, fields: &Fields) -> Result<Object> {
    if at.kind.lifecycle.is_some() {
        at.accept(&object.id);
    }
    let at = &at.seeing(text(fields, "project")).await?;
    let object = at.driver.settle(at, object, fields).await?;
    let separate = at.kind.fields.iter().filter(|field| field.separate && !field.is_content());
    let remaining: Fields = separate
        .filter_map(|field| {
            Some((field.name.to_owned(), field.difference(fields.get(field.name)?, object.get(field.name))?))
        })
        .collect();
    if remaining.is_empty() {
        return Ok(object);
    }
    at.accept(&object.id);
    at.driver.update(at, &object, &remaining).await
}

/// A change of `status` asks for an object that is unfinished or has failed to become usable.
async fn update(at: &Endpoint<'_>, current: &Object, changes: &Fields) -> Result<Object> {
    if at.kind.lifecycle.is_none() || !changes.contains_key("status") {
        return at.driver.update(at, current, changes).await;
    }
    let settled =
        if at.kind.failure(current).is_none() { &at.driver.settle(at, current, changes).await? } else { current };
    let updated = at.driver.update(at, settled, &rest::without(changes, &["status"])).await?;
    match at.kind.failure(&updated) {
        Some(failure) => Err(Error::other(format!("{failure}; repair it, or delete it to have it made again"))),
        None => Ok(updated),
    }
}

/// Another agent may have done part of it, such as attaching a NIC or starting a rebuild.
async fn update_again(at: &Endpoint<'_>, planned: &Object, changes: &Fields) -> Result<Object> {
    let mut current = rest::get_in_detail(at, &planned.id).await?;
    if at.kind.is_pending(&current) {
        current = at.driver.settle(at, &current, changes).await?;
    }
    let is_done = |name: &str, value: &stackfleet_schemas::Json| {
        let field = at.kind.field(name).filter(|field| field.compare != Compare::Members);
        field
            .zip(current.fields.get(name))
            .is_some_and(|(field, now)| now != planned.get(name) && field.satisfied_by(value, now))
    };
    update(at, &current, &changes.clone().into_iter().filter(|(name, value)| !is_done(name, value)).collect()).await
}

/// Services quote what they refuse.
fn redact(message: &str, item: &Item, fields: &Fields) -> String {
    secret::redact(message, item.secrets.keys().filter_map(|name| fields.get(name.as_str())))
}
