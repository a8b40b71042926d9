//! The steps that a run on the fleet waits for: whose reports count, and which of them NATS has lost.

use hashbrown::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use stackfleet_schemas::message::{Outcome, Report};
use tokio::time::Instant;

struct Step {
    /// The subject of its agent's reports. No other agent's word on it counts.
    reporter: String,
    stored: Option<Instant>,
}

#[derive(Default)]
pub struct Awaited(Mutex<HashMap<usize, Step>>);

impl Awaited {
    fn steps(&self) -> MutexGuard<'_, HashMap<usize, Step>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn add(&self, steps: &[usize], reporter: &str) {
        self.steps().extend(steps.iter().map(|step| (*step, Step { reporter: reporter.to_owned(), stored: None })));
    }

    /// Their task is in its queue from now on.
    pub fn stored(&self, steps: &[usize]) {
        let mut awaited = self.steps();
        steps.iter().for_each(|step| awaited.get_mut(step).into_iter().for_each(|it| it.stored = Some(Instant::now())));
    }

    /// Those of `reports` that `reporter` was to make.
    pub fn admit(&self, reporter: &str, mut reports: Vec<Report>) -> Vec<Report> {
        let mut awaited = self.steps();
        reports.retain(|report| {
            let counts = awaited.get(&report.step).is_some_and(|step| step.reporter == reporter);
            if counts && !matches!(report.outcome, Outcome::Accepted(_)) {
                awaited.remove(&report.step);
            }
            counts
        });
        reports
    }

    /// The steps of `reporter` that were queued before `then`.
    pub fn since(&self, reporter: &str, then: Instant) -> Vec<usize> {
        let is_old = |step: &Step| step.reporter == reporter && step.stored.is_some_and(|stored| stored < then);
        self.steps().iter().filter(|(_, step)| is_old(step)).map(|(position, _)| *position).collect()
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use itertools::Itertools;

    use super::*;

    #[test]
    fn an_agent_cannot_report_on_anothers_step() {
        let awaited = Awaited::default();
        awaited.add(&[0], "network");
        awaited.add(&[1], "identity");
        let reports = (0..3).map(|step| Report { step, outcome: Outcome::Accepted("id".into()) }).collect();
        assert_eq!(awaited.admit("network", reports).iter().map(|report| report.step).collect_vec(), [0]);
    }

    #[test]
    fn a_step_is_awaited_from_its_queueing_to_its_last_report() {
        let awaited = Awaited::default();
        awaited.add(&[0, 1, 2], "network");
        awaited.stored(&[0, 1]);
        let outcomes = [Outcome::Accepted("id".into()), Outcome::Failed("no".into())];
        awaited.admit(
            "network",
            outcomes.into_iter().enumerate().map(|(step, outcome)| Report { step, outcome }).collect(),
        );
        assert_eq!(awaited.since("network", Instant::now() + Duration::from_secs(1)), [0]);
    }
}
