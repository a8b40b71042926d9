//! Which steps are over, what that makes ready or skips, and so what has become of each change.

use hashbrown::HashMap;

use itertools::Itertools;
use stackfleet_schemas::{
    Address,
    event::{Event, Status},
};

use crate::plan::{Plan, Refusal};

pub struct Tally<'p> {
    plan: &'p Plan,
    dependents: Vec<Vec<usize>>,
    /// How many steps each one still waits for.
    waiting: Vec<usize>,
    finished: Vec<bool>,
    /// For each change that has steps: how many are unfinished, and the worst status so far.
    open: HashMap<&'p Address, (usize, Status)>,
    ids: HashMap<&'p Address, String>,
    /// Held back until the ledger has what they tell of.
    pub events: Vec<Event>,
}

impl<'p> Tally<'p> {
    /// Changes that need no step, and steps that the plan refuses, are over from the start.
    pub fn new(plan: &'p Plan) -> Self {
        let steps = &plan.steps;
        let mut dependents = vec![Vec::new(); steps.len()];
        for (position, step) in steps.iter().enumerate() {
            step.after.iter().for_each(|earlier| dependents[*earlier].push(position));
        }
        let counts = steps.iter().flat_map(|step| &step.owners).counts();
        let stepless = plan.changes.iter().filter(|(address, _)| !counts.contains_key(address));
        let mut tally = Self {
            events: stepless
                .map(|(address, change)| Event::Finished {
                    address: address.clone(),
                    id: change.id.clone(),
                    status: Status::Done,
                })
                .collect(),
            open: counts.into_iter().map(|(owner, steps)| (owner, (steps, Status::Done))).collect(),
            waiting: steps.iter().map(|step| step.after.len()).collect(),
            // Marked at once, so that each gets its own reason and not an earlier one's.
            finished: steps.iter().map(|step| step.refusal.is_some()).collect(),
            ids: HashMap::new(),
            dependents,
            plan,
        };
        for (position, step) in steps.iter().enumerate() {
            match step.refusal.clone() {
                Some(Refusal::Blocked(error)) => tally.fail(position, &Status::Failed { error }),
                Some(Refusal::HeldFor(blocked)) => tally.fail(position, &Status::Skipped { because: Some(blocked) }),
                None => {}
            }
        }
        tally
    }

    pub fn first_steps(&self) -> Vec<usize> {
        (0..self.waiting.len()).filter(|position| self.is_ready(*position)).collect()
    }

    fn is_ready(&self, position: usize) -> bool {
        self.waiting[position] == 0 && !self.finished[position]
    }

    /// Returns the steps that this makes ready. `made` is the ID of an object that the step created.
    pub fn succeed(&mut self, position: usize, made: Option<&str>) -> Vec<usize> {
        self.ids.extend(made.map(|id| (&self.plan.steps[position].owners[0], id.to_owned())));
        self.close(position, &Status::Done);
        let dependents = std::mem::take(&mut self.dependents[position]);
        dependents.iter().for_each(|dependent| self.waiting[*dependent] -= 1);
        dependents.into_iter().filter(|dependent| self.is_ready(*dependent)).collect()
    }

    pub fn fail(&mut self, position: usize, status: &Status) {
        let skipped = match status {
            Status::Skipped { .. } => status.clone(),
            _ => Status::Skipped { because: Some(self.plan.steps[position].owners[0].clone()) },
        };
        self.close(position, status);
        let mut queue = std::mem::take(&mut self.dependents[position]);
        while let Some(dependent) = queue.pop() {
            if !self.finished[dependent] {
                self.close(dependent, &skipped);
                queue.append(&mut self.dependents[dependent]);
            }
        }
    }

    /// Counts a step towards its changes, and reports those that it was the last of.
    fn close(&mut self, position: usize, status: &Status) {
        self.finished[position] = true;
        let owners = &self.plan.steps[position].owners;
        for (nth, owner) in owners.iter().enumerate() {
            let Some((remaining, worst)) = self.open.get_mut(owner) else { continue };
            *remaining -= 1;
            match status {
                Status::Done => {}
                // A child that would have gone with its parent did not fail by itself.
                Status::Failed { .. } | Status::Unknown { .. } if nth > 0 => {
                    *worst = Status::Skipped { because: Some(owners[0].clone()) }
                }
                Status::Skipped { .. } if *worst != Status::Done => {}
                _ => *worst = status.clone(),
            }
            if *remaining == 0 {
                let id = self.ids.remove(owner).or_else(|| self.plan.changes.get(owner)?.id.clone());
                self.events.push(Event::Finished { address: owner.clone(), id, status: worst.clone() });
            }
        }
    }

    /// Ends every step that is not over. Events still held back never reached the ledger.
    pub fn wind_up(mut self, is_running: impl Fn(usize) -> bool) -> Vec<Event> {
        let unknown = Status::Unknown { error: "the run ended before this was recorded".to_owned() };
        for event in &mut self.events {
            if let Event::Finished { status: status @ Status::Done, .. } = event {
                *status = unknown.clone();
            }
        }
        for position in (0..self.finished.len()).filter(|position| !self.finished[*position]).collect_vec() {
            self.close(position, if is_running(position) { &unknown } else { &Status::Skipped { because: None } });
        }
        self.events
    }
}
