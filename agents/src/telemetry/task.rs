//! How tasks end, and how long they take.

use std::{sync::LazyLock, time::Duration};

use opentelemetry::{
    KeyValue,
    metrics::{Counter, Histogram},
};
use stackfleet_schemas::{KindRef, message::Outcome};

static ITEMS: LazyLock<Counter<u64>> =
    LazyLock::new(|| super::counter("stackfleet.tasks", "Writes that ended, one per object"));
static DURATION: LazyLock<Histogram<f64>> =
    LazyLock::new(|| super::durations("stackfleet.task.duration", "Time of a task, with its waiting"));

/// To be called in the task's span.
pub fn reported(kind: KindRef, outcome: &Outcome) {
    let label = match outcome {
        Outcome::Accepted(_) => return,
        Outcome::Done(_) => "done",
        Outcome::Failed(_) | Outcome::Stillborn(_) => "failed",
        Outcome::Unknown(_) => "unknown",
    };
    if !matches!(outcome, Outcome::Done(_)) {
        super::mark_failed(&tracing::Span::current());
    }
    ITEMS.add(1, &[KeyValue::new("kind", kind.name), KeyValue::new("outcome", label)]);
}

pub fn ended(kind: KindRef, elapsed: Duration) {
    tracing::debug!(?elapsed, "task ended");
    DURATION.record(elapsed.as_secs_f64(), &[KeyValue::new("kind", kind.name)]);
}
