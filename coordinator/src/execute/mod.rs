//! Step four: each step becomes a task the moment its own dependencies are done.
//! A failure skips its dependents and nothing else, and nothing is rolled back.

mod prepare;
mod schedule;
mod search;
mod tally;

use hashbrown::{HashMap, HashSet};
use std::collections::BTreeSet;

use anyhow::{anyhow, bail};
use async_nats::jetstream::message::Acker;
use futures::future::try_join_all;
use itertools::Itertools;
use stackfleet_schemas::{
    Address, Agent, Api, Name, Object,
    event::{Event, Status},
    message::{Outcome, Place, Report, Task},
};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use self::{
    prepare::{Prepared, Results, Stage},
    schedule::Schedule,
    search::{Searches, terms_of},
    tally::Tally,
};
use crate::{
    ledger::{Record, Writer, fingerprint::FingerprintKey, unix_time},
    link::{Arrival, Arrivals, Hands},
    model::{Term, Terms},
    plan::{Plan, Step, Work},
};

pub struct Run<'a> {
    pub stack: &'a str,
    pub plan: &'a Plan,
    pub hands: &'a Hands,
    pub key: &'a FingerprintKey,
    pub parallelism: usize,
    /// Once it fires, running tasks finish and no others start.
    pub stop: CancellationToken,
}

/// Checks what can be checked before the first write.
pub fn check(plan: &Plan, hands: &Hands) -> anyhow::Result<()> {
    for step in &plan.steps {
        if let Work::Create { terms, .. } | Work::Update { terms, .. } = &step.work
            && terms.values().any(Term::is_secret)
        {
            hands.recipient(step.kind.api)?;
        }
    }
    Ok(())
}

/// `first` is written along with the plan's own bookkeeping. Every change gets one `Finished`, even after an error.
/// Returns the outputs, as far as they are known.
#[tracing::instrument(skip_all, fields(stack = run.stack, run = ledger.epoch(), steps = run.plan.steps.len()))]
pub async fn execute(
    run: Run<'_>,
    ledger: &mut dyn Writer,
    first: Vec<Record>,
    emit: &mut dyn FnMut(Event),
) -> anyhow::Result<Terms> {
    let plan = run.plan;
    let (arrivals, mut inbox) = mpsc::unbounded_channel();
    let needed = plan.steps.iter().filter_map(|step| route(&run, step)).collect();
    run.hands.agents.begin(run.stack, ledger.epoch(), needed, arrivals.clone()).await?;

    // Removals last, so that a crash part of the way leaves an object under two addresses rather than none.
    let (puts, mut removals): (Vec<_>, Vec<_>) =
        plan.records.values().flatten().cloned().partition(|record| matches!(record, Record::Put(_)));
    let kept: HashSet<&Address> = puts
        .iter()
        .filter_map(|record| if let Record::Put(entry) = record { Some(&entry.address) } else { None })
        .collect();
    removals.retain(|record| !matches!(record, Record::Remove(address) if kept.contains(address)));
    drop(kept);
    let mut executor = Executor {
        epoch: ledger.epoch(),
        schedule: Schedule::new(&plan.steps, run.parallelism),
        tally: Tally::new(plan),
        prepared: HashMap::new(),
        accepted: HashMap::new(),
        alike: HashMap::new(),
        results: Results::new(),
        awaited: awaited(plan),
        searches: Searches::new(plan, run.hands),
        held_up: Vec::new(),
        lost: BTreeSet::new(),
        records: [first, plan.abandonment.clone(), puts, removals].concat(),
        run,
        arrivals,
        emit,
    };

    let result = executor.drive(ledger, &mut inbox).await;
    executor
        .tally
        .wind_up(|step| executor.schedule.running().contains(&step))
        .into_iter()
        .for_each(&mut *executor.emit);
    executor.run.hands.withdraw_files().await;
    result?;
    let outputs = plan.outputs.values().collect_vec();
    executor.searches.make(&outputs, &mut executor.results).await;
    executor.searches.failure(&outputs).map(Event::Notice).into_iter().for_each(executor.emit);
    let attribute = |address: &Address, name: &str| prepare::attribute(&executor.results, address, name);
    let output = |(name, term): (&Name, &Term)| {
        Ok((name.clone(), term.resolve(&attribute).map_err(|error| anyhow!("output `{name}`: {error}"))?))
    };
    plan.outputs.iter().map(output).collect()
}

/// Whatever a step, a search or an output reads an attribute of.
fn awaited(plan: &Plan) -> HashSet<&Address> {
    let searches = plan.searches.values().flat_map(|search| search.terms.values());
    let terms = plan.steps.iter().flat_map(terms_of).chain(searches).chain(plan.outputs.values());
    terms.flat_map(Term::attributes).map(|(address, _)| address).collect()
}

fn route(run: &Run<'_>, step: &Step) -> Option<(Place, Agent)> {
    step.kind.api.map(Api::agent).map(|agent| (run.hands.cloud.place_in(&step.region), agent))
}

struct Executor<'a> {
    run: Run<'a>,
    epoch: u64,
    arrivals: Arrivals,
    emit: &'a mut dyn FnMut(Event),
    schedule: Schedule<'a>,
    tally: Tally<'a>,
    prepared: HashMap<usize, Prepared<'a>>,
    /// The IDs of objects whose step is not over.
    accepted: HashMap<usize, String>,
    /// The IDs that creates got, by their [likeness](Prepared::likeness).
    alike: HashMap<String, BTreeSet<String>>,
    results: Results,
    /// The only results that are kept.
    awaited: HashSet<&'a Address>,
    searches: Searches<'a>,
    /// Steps that are ready but for a search.
    held_up: Vec<usize>,
    lost: BTreeSet<(Place, Agent)>,
    /// Not yet in the ledger.
    records: Vec<Record>,
}

impl<'a> Executor<'a> {
    /// Commit to the ledger, then acknowledge the reports, then start what they made ready.
    async fn drive(
        &mut self,
        ledger: &mut dyn Writer,
        inbox: &mut mpsc::UnboundedReceiver<Arrival>,
    ) -> anyhow::Result<()> {
        self.offer(self.tally.first_steps());
        let (lease_lost, mut stopping) = (ledger.lost(), false);
        let (mut arrived, mut ackers) = (Vec::new(), Vec::<Box<Acker>>::new());
        loop {
            while !self.held_up.is_empty() {
                let steps = std::mem::take(&mut self.held_up);
                let terms = steps.iter().flat_map(|step| terms_of(&self.run.plan.steps[*step])).collect_vec();
                self.searches.make(&terms, &mut self.results).await;
                self.offer(steps);
            }
            let tasks = if self.run.stop.is_cancelled() { Vec::new() } else { self.next_tasks()? };
            if !self.records.is_empty() {
                ledger.commit(std::mem::take(&mut self.records)).await?;
            }
            self.tally.events.drain(..).for_each(&mut *self.emit);
            for acker in ackers.drain(..) {
                // A lost acknowledgement only brings the report again.
                drop(acker.ack().await);
            }
            try_join_all(tasks.into_iter().map(|task| self.run.hands.send(task, &self.arrivals))).await?;
            if self.schedule.running().is_empty() {
                return Ok(());
            }

            tokio::select! {
                _ = inbox.recv_many(&mut arrived, 1000) => {}
                () = lease_lost.cancelled() => bail!("this run lost its lease, so it has stopped; run again to go on"),
                () = self.run.stop.cancelled(), if !stopping => {
                    stopping = true;
                    let running = self.schedule.running().len();
                    (self.emit)(Event::Notice(format!("Stopping once {running} running steps have finished. Interrupt again to leave at once.")));
                }
            }
            for arrival in arrived.drain(..) {
                match arrival {
                    Arrival::Reports(reports, acker) => {
                        reports.into_iter().for_each(|report| self.receive(report));
                        ackers.extend(acker);
                    }
                    Arrival::Notice(notice) => (self.emit)(Event::Notice(notice)),
                    Arrival::Lost(place, agent) => self.give_up_on((place, agent)),
                }
            }
        }
    }

    fn offer(&mut self, mut ready: Vec<usize>) {
        while let Some(position) = ready.pop() {
            let step = &self.run.plan.steps[position];
            let terms = terms_of(step);
            if self.searches.hold_up(&terms) {
                self.held_up.push(position);
                continue;
            }
            match self.searches.failure(&terms).map_or_else(|| Prepared::new(step, &self.results, self.run.key), Err) {
                Err(error) => self.tally.fail(position, &Status::Failed { error }),
                Ok(prepared) => match prepared.needless() {
                    Some(object) => ready.extend(self.succeed(position, &prepared, object.clone())),
                    None => {
                        self.schedule.offer(position, prepared.claim());
                        self.prepared.insert(position, prepared);
                    }
                },
            }
        }
    }

    fn next_tasks(&mut self) -> anyhow::Result<Vec<Task>> {
        let mut tasks = Vec::new();
        loop {
            let batches = self.schedule.next_tasks();
            if batches.is_empty() {
                return Ok(tasks);
            }
            for positions in batches {
                match route(&self.run, &self.run.plan.steps[positions[0]]).filter(|route| self.lost.contains(route)) {
                    Some((_, agent)) => positions.into_iter().for_each(|position| {
                        self.schedule.finish(position);
                        self.tally
                            .fail(position, &Status::Failed { error: format!("the {agent} agent is not answering") });
                    }),
                    None => tasks.push(self.task(&positions)?),
                }
            }
        }
    }

    fn task(&mut self, positions: &[usize]) -> anyhow::Result<Task> {
        let Run { plan, hands, stack, .. } = self.run;
        let first = &plan.steps[positions[0]];
        let mut items = Vec::new();
        for position in positions {
            let prepared = &self.prepared[position];
            let recipient = prepared.has_secrets().then(|| hands.recipient(first.kind.api)).transpose()?;
            let siblings = prepared.likeness().and_then(|likeness| self.alike.get(&likeness));
            items.push(prepared.item(*position, recipient.as_ref(), siblings.into_iter().flatten())?);
            self.records.extend(prepared.intent(unix_time(), self.run.key));
            self.tally.events.push(Event::Started(plan.steps[*position].owners[0].clone()));
        }
        Ok(Task {
            id: uuid::Uuid::new_v4().to_string(),
            place: hands.cloud.place_in(&first.region),
            cloud_id: hands.cloud.caller.cloud_id.clone(),
            stack: stack.to_owned(),
            epoch: self.epoch,
            kind: first.kind,
            items,
        })
    }

    fn receive(&mut self, Report { step, outcome }: Report) {
        // A task that was delivered twice reports twice.
        let Some(prepared) = self.schedule.running().contains(&step).then(|| self.prepared.remove(&step)).flatten()
        else {
            return;
        };
        if let Outcome::Accepted(id) | Outcome::Done(Object { id, .. }) = &outcome
            && let Some(likeness) = prepared.likeness()
        {
            self.alike.entry(likeness).or_default().insert(id.clone());
        }
        let status = match outcome {
            Outcome::Accepted(id) => {
                self.records.extend(prepared.outcome(&id, Stage::Accepted, self.run.key));
                self.accepted.insert(step, id);
                self.prepared.insert(step, prepared);
                return self.schedule.free_slot(step);
            }
            Outcome::Done(object) => {
                self.schedule.finish(step);
                let ready = self.succeed(step, &prepared, object);
                return self.offer(ready);
            }
            Outcome::Failed(error) => {
                self.records.extend(prepared.refused(self.run.plan).filter(|_| !self.accepted.contains_key(&step)));
                Status::Failed { error }
            }
            Outcome::Stillborn(error) => {
                self.records.extend(
                    self.accepted
                        .get(&step)
                        .into_iter()
                        .flat_map(|id| prepared.outcome(id, Stage::Stillborn, self.run.key)),
                );
                Status::Failed { error }
            }
            Outcome::Unknown(error) => Status::Unknown { error },
        };
        self.schedule.finish(step);
        self.tally.fail(step, &status);
    }

    fn give_up_on(&mut self, lost: (Place, Agent)) {
        let running = self.schedule.running().iter().copied();
        for step in
            running.filter(|step| route(&self.run, &self.run.plan.steps[*step]).as_ref() == Some(&lost)).collect_vec()
        {
            self.receive(Report { step, outcome: Outcome::Unknown(format!("the {} agent stopped answering", lost.1)) });
        }
        self.lost.insert(lost);
    }

    /// Returns the steps that this makes ready.
    fn succeed(&mut self, position: usize, prepared: &Prepared<'_>, object: Object) -> Vec<usize> {
        let step = &self.run.plan.steps[position];
        self.records.extend(prepared.outcome(&object.id, Stage::Ready, self.run.key));
        let ready = self.tally.succeed(position, matches!(step.work, Work::Create { .. }).then_some(&object.id));
        if !matches!(step.work, Work::Delete { .. }) && self.awaited.contains(&step.owners[0]) {
            self.results.insert(step.owners[0].clone(), prepared.result(object));
        }
        ready
    }
}
