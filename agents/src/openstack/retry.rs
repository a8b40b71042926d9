//! How long to keep trying. The only user of `backoff`, and for delays alone: its own retry loop ignores the
//! time budget for as long as a server sends `Retry-After`.

use std::time::Duration;

use backoff::{ExponentialBackoff, ExponentialBackoffBuilder, backoff::Backoff};
use tokio::time::{Instant, sleep};

use super::{Error, error::Cause};

pub struct Retry {
    delays: ExponentialBackoff,
    first_failure: Option<Instant>,
}

impl Retry {
    pub fn new() -> Self {
        Self::with_pauses_up_to(Duration::from_secs(4))
    }

    /// For what is cheap to ask, and holds up a run.
    pub fn brisk() -> Self {
        Self::with_pauses_up_to(Duration::from_millis(500))
    }

    /// For what takes minutes.
    pub fn patient() -> Self {
        Self::with_pauses_up_to(Duration::from_secs(10))
    }

    fn with_pauses_up_to(longest: Duration) -> Self {
        let delays = ExponentialBackoffBuilder::new()
            .with_initial_interval(Duration::from_millis(100))
            .with_multiplier(2.0)
            .with_max_interval(longest)
            .with_max_elapsed_time(None)
            .build();
        Self { delays, first_failure: None }
    }

    /// Sleeps and returns true if another attempt after `error` is worthwhile.
    pub async fn after(&mut self, error: &Error) -> bool {
        let (seconds, asked) = match error.cause {
            Cause::Reply { status, retry_after, from_service } => match status.as_u16() {
                429 | 503 => (90, retry_after),
                // After a revocation, even new tokens are refused for a second or so.
                401 => (15, None),
                500 | 502 | 504 => (5, None),
                // A proxy that is reloading its routes.
                404 if !from_service => (2, None),
                _ => return false,
            },
            Cause::Transport => (5, None),
            Cause::Truncated | Cause::Broken | Cause::Other => return false,
        };
        self.wait(Duration::from_secs(seconds), asked).await
    }

    /// Sleeps and returns true, unless `patience` has run out since the first call.
    pub async fn within(&mut self, patience: Duration) -> bool {
        self.wait(patience, None).await
    }

    async fn wait(&mut self, patience: Duration, asked: Option<Duration>) -> bool {
        let left = patience.saturating_sub(self.first_failure.get_or_insert_with(Instant::now).elapsed());
        if left.is_zero() || asked.is_some_and(|asked| asked > left) {
            return false;
        }
        sleep(self.delays.next_backoff().max(asked).unwrap_or_default().min(left)).await;
        true
    }
}
