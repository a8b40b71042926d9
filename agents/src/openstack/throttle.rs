//! A cap on one service's concurrent calls, which shrinks while the service says that it is overloaded.

use std::sync::{Mutex, PoisonError};

use tokio::sync::Semaphore;

use super::{Error, Result};

/// Successes in a row that win one slot back.
const RECOVERY: usize = 20;

pub struct Throttle {
    slots: Semaphore,
    cap: usize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    withheld: usize,
    successes: usize,
}

impl Throttle {
    pub fn new(cap: usize) -> Self {
        Self { slots: Semaphore::new(cap), cap, state: Mutex::default() }
    }

    pub async fn run<T>(&self, call: impl Future<Output = Result<T>>) -> Result<T> {
        let slot = self.slots.acquire().await.map_err(|closed| Error::other(closed.to_string()))?;
        let result = call.await;
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        if result.as_ref().is_err_and(|error| matches!(error.status(), Some(429 | 503))) {
            state.successes = 0;
            if state.withheld + 1 < self.cap {
                state.withheld += 1;
                slot.forget();
            }
        } else if state.withheld > 0 {
            state.successes += 1;
            if state.successes.is_multiple_of(RECOVERY) {
                state.withheld -= 1;
                self.slots.add_permits(1);
            }
        }
        result
    }
}

#[cfg(test)]
mod tests {
    use reqwest::{StatusCode, header::HeaderMap};

    use super::*;

    #[tokio::test]
    async fn overload_cuts_the_cap_to_one_and_success_restores_it() {
        let throttle = Throttle::new(4);
        for _ in 0..10 {
            let overloaded = Error::reply("", StatusCode::TOO_MANY_REQUESTS, &HeaderMap::new(), b"");
            throttle.run(async { Err::<(), _>(overloaded) }).await.unwrap_err();
        }
        assert_eq!(throttle.slots.available_permits(), 1);
        for _ in 0..10 * RECOVERY {
            throttle.run(async { Ok(()) }).await.unwrap();
        }
        assert_eq!(throttle.slots.available_permits(), 4);
    }
}
