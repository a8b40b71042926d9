//! A plan that the last run cannot spoil any more, by a request that is still running or a write that reads still miss.

use std::time::Duration;

use stackfleet_agents::openstack::Tuning;
use tokio::time::{Instant, sleep};

use super::session::{Job, Session};
use crate::{ledger::Writer, plan::Plan, report};

const BETWEEN_LOOKS: Duration = Duration::from_secs(2);

/// Times count from now, when the stack has just been taken: an intent's own time says when its task was queued, and
/// the request may have gone out much later.
pub async fn settled_plan(session: &Session, job: &Job, writer: &dyn Writer) -> anyhow::Result<Plan> {
    let (taken, Tuning { settle_time, read_lag, .. }) = (Instant::now(), session.tuning);
    let was_interrupted =
        session.ledger.entries.values().any(|entry| entry.intent().is_some() && !entry.is_abandoned());
    let mut announced = false;
    loop {
        let asked = Instant::now();
        let plan = session.plan(job).await?;
        let wait = if !plan.unsettled.is_empty() {
            (settle_time + read_lag).saturating_sub(asked - taken)
        } else if was_interrupted {
            read_lag.saturating_sub(asked - taken)
        } else if plan.needs_fresh_reads && asked - taken < read_lag {
            let age = writer.last_write().await.and_then(|written| written.elapsed().ok()).unwrap_or_default();
            read_lag.saturating_sub(age.saturating_sub(asked.elapsed()))
        } else {
            Duration::ZERO
        };
        if wait.is_zero() {
            return Ok(plan);
        }
        if let Some(first) = plan.unsettled.first().filter(|_| !std::mem::replace(&mut announced, true)) {
            let (seconds, count) = (settle_time.as_secs(), report::counted(plan.unsettled.len(), "create"));
            report::notice(&format!("Waiting up to {seconds} s for {count} of an interrupted run, such as {first}."));
        }
        sleep(wait.saturating_sub(asked.elapsed()).min(BETWEEN_LOOKS)).await;
    }
}
