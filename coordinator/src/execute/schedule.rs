//! Which ready steps go next: the dearest chains first, merged into bulk calls, within each service's cap and
//! each object's lock.

use hashbrown::{HashMap, HashSet};
use std::{cmp::Reverse, collections::BTreeSet};

use stackfleet_schemas::{Api, KindRef};

use crate::plan::{Step, Turn};

/// One service in one region.
pub type Lane<'p> = (Option<Api>, &'p str);
type Ranked = (Reverse<u64>, usize);

/// What a ready step needs from the schedule.
pub struct Claim {
    pub locks: Vec<String>,
    /// Creates of one kind that agree on this can share a call.
    pub batch: Option<String>,
}

pub struct Schedule<'p> {
    steps: &'p [Step],
    cap: usize,
    /// The cost of the longest chain that starts at each step.
    ranks: Vec<u64>,
    claims: HashMap<usize, Claim>,
    ready: HashMap<Lane<'p>, BTreeSet<Ranked>>,
    batchable: HashMap<(KindRef, &'p str, String), BTreeSet<Ranked>>,
    /// Held locks: how many running steps share each, and the steps that wait for it.
    locks: HashMap<String, (usize, Vec<usize>)>,
    postponed: BTreeSet<(Turn, usize)>,
    /// Each running step's task, by the task's first step; and how many of a task's steps still occupy its slot.
    task_of: HashMap<usize, usize>,
    slots: HashMap<Lane<'p>, HashMap<usize, usize>>,
    running: HashSet<usize>,
}

impl<'p> Schedule<'p> {
    pub fn new(steps: &'p [Step], cap: usize) -> Self {
        let mut ranks: Vec<u64> = steps.iter().map(|step| step.kind.cost.into()).collect();
        for (position, step) in steps.iter().enumerate().rev() {
            for &earlier in &step.after {
                ranks[earlier] = ranks[earlier].max(u64::from(steps[earlier].kind.cost) + ranks[position]);
            }
        }
        Self {
            steps,
            cap,
            ranks,
            claims: HashMap::new(),
            ready: HashMap::new(),
            batchable: HashMap::new(),
            locks: HashMap::new(),
            postponed: BTreeSet::new(),
            task_of: HashMap::new(),
            slots: HashMap::new(),
            running: HashSet::new(),
        }
    }

    fn lane(&self, step: usize) -> Lane<'p> {
        (self.steps[step].kind.api, &self.steps[step].region)
    }

    fn batch_key(&self, step: usize) -> Option<(KindRef, &'p str, String)> {
        Some((self.steps[step].kind, &self.steps[step].region, self.claims.get(&step)?.batch.clone()?))
    }

    pub fn offer(&mut self, step: usize, claim: Claim) {
        self.claims.insert(step, claim);
        match self.steps[step].turn {
            Turn::Any => self.enqueue(step),
            later => drop(self.postponed.insert((later, step))),
        }
    }

    fn enqueue(&mut self, step: usize) {
        let ranked = (Reverse(self.ranks[step]), step);
        self.ready.entry(self.lane(step)).or_default().insert(ranked);
        if let Some(key) = self.batch_key(step) {
            self.batchable.entry(key).or_default().insert(ranked);
        }
    }

    /// Takes `step` off the queues. It joins `task` unless a lock of someone else's makes it wait.
    fn admit(&mut self, step: usize, task: &mut Vec<usize>) {
        let ranked = (Reverse(self.ranks[step]), step);
        self.ready.entry(self.lane(step)).or_default().remove(&ranked);
        if let Some(key) = self.batch_key(step) {
            self.batchable.entry(key).or_default().remove(&ranked);
        }
        let claims = &self.claims;
        let is_ours = |lock: &String| task.iter().any(|member| claims[member].locks.contains(lock));
        match claims[&step].locks.iter().find(|lock| self.locks.contains_key(*lock) && !is_ours(lock)) {
            Some(held) => self.locks.entry(held.clone()).or_default().1.push(step),
            None => {
                claims[&step].locks.iter().for_each(|lock| self.locks.entry(lock.clone()).or_default().0 += 1);
                task.push(step);
            }
        }
    }

    /// The tasks that can start now, each a list of steps.
    pub fn next_tasks(&mut self) -> Vec<Vec<usize>> {
        if self.running.is_empty() && self.ready.values().all(BTreeSet::is_empty) {
            while let Some((turn, step)) = self.postponed.pop_first() {
                self.enqueue(step);
                if turn == Turn::Last || self.postponed.first().is_some_and(|(next, _)| *next != turn) {
                    break;
                }
            }
        }
        let mut tasks = Vec::new();
        for lane in self.ready.keys().copied().collect::<Vec<_>>() {
            while self.slots.entry(lane).or_default().len() < self.cap
                && let Some(&(_, first)) = self.ready[&lane].first()
            {
                let mut task = Vec::new();
                self.admit(first, &mut task);
                if task.is_empty() {
                    continue;
                }
                while task.len() < self.steps[first].kind.bulk.0
                    && let Some(&(_, next)) = self.batch_key(first).and_then(|key| self.batchable.get(&key)?.first())
                {
                    self.admit(next, &mut task);
                }
                self.task_of.extend(task.iter().map(|step| (*step, first)));
                self.running.extend(&task);
                self.slots.entry(lane).or_default().insert(first, task.len());
                tasks.push(task);
            }
        }
        tasks
    }

    /// The step goes on, but is only waiting: its slot is free for another.
    pub fn free_slot(&mut self, step: usize) {
        let Some(task) = self.task_of.remove(&step) else { return };
        let slots = self.slots.entry(self.lane(step)).or_default();
        slots.entry(task).and_modify(|occupants| *occupants -= 1);
        slots.retain(|_, occupants| *occupants > 0);
    }

    pub fn finish(&mut self, step: usize) {
        self.free_slot(step);
        self.running.remove(&step);
        for lock in self.claims.remove(&step).map(|claim| claim.locks).unwrap_or_default() {
            match self.locks.remove(&lock) {
                Some((1, waiting)) => waiting.into_iter().for_each(|waiter| self.enqueue(waiter)),
                Some((holders, waiting)) => drop(self.locks.insert(lock, (holders - 1, waiting))),
                None => {}
            }
        }
    }

    pub fn running(&self) -> &HashSet<usize> {
        &self.running
    }
}

#[cfg(test)]
mod tests {
    use stackfleet_schemas::{Fields, Object, kinds};

    use super::*;
    use crate::plan::Work;

    fn step(kind: &str, after: &[usize], turn: Turn) -> Step {
        let work = Work::Delete { object: Object::default(), options: Fields::new(), forget: Vec::new() };
        Step {
            owners: Vec::new(),
            kind: kinds::named(kind).unwrap(),
            region: "r".into(),
            work,
            after: after.to_vec(),
            turn,
            refusal: None,
        }
    }

    fn claim(locks: &[&str], batch: Option<&str>) -> Claim {
        Claim { locks: locks.iter().map(|lock| (*lock).to_owned()).collect(), batch: batch.map(str::to_owned) }
    }

    #[test]
    fn the_dearest_chain_starts_first_and_the_cap_holds() {
        let steps =
            [step("network", &[], Turn::Any), step("security_group", &[], Turn::Any), step("router", &[1], Turn::Any)];
        let mut schedule = Schedule::new(&steps, 1);
        (0..2).for_each(|step| schedule.offer(step, claim(&[], None)));
        assert_eq!(schedule.next_tasks(), [[1]]);
        assert!(schedule.next_tasks().is_empty());
        schedule.free_slot(1);
        assert_eq!(schedule.next_tasks(), [[0]]);
    }

    #[test]
    fn a_batch_shares_its_lock_and_the_next_batch_waits_for_it() {
        let steps: Vec<_> = (0..60).map(|_| step("security_group_rule", &[], Turn::Any)).collect();
        let mut schedule = Schedule::new(&steps, 4);
        (0..60).for_each(|step| schedule.offer(step, claim(&["group"], Some("group"))));
        assert_eq!(schedule.next_tasks(), [Vec::from_iter(0..50)]);
        (0..49).for_each(|step| schedule.finish(step));
        assert!(schedule.next_tasks().is_empty());
        schedule.finish(49);
        assert_eq!(schedule.next_tasks(), [Vec::from_iter(50..60)]);
    }

    #[test]
    fn the_callers_own_access_goes_last_and_alone() {
        let steps =
            [Turn::Last, Turn::Last, Turn::Late, Turn::Late, Turn::Any].map(|turn| step("membership", &[], turn));
        let mut schedule = Schedule::new(&steps, 4);
        (0..5).for_each(|step| schedule.offer(step, claim(&[], None)));
        for expected in [&[4][..], &[2, 3], &[0], &[1]] {
            assert_eq!(schedule.next_tasks().concat(), expected);
            assert!(schedule.next_tasks().is_empty());
            expected.iter().for_each(|step| schedule.finish(*step));
        }
    }
}
