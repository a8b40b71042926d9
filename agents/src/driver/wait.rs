//! Waiting for objects. All who wait for one kind share one read per tick.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::{Duration, Instant, SystemTime},
};

use futures::future::try_join_all;
use itertools::Itertools;
use stackfleet_schemas::{KindRef, Object, items};
use tokio::sync::{Mutex, OnceCell};

use super::{Endpoint, read, rest};
use crate::openstack::{Error, Request, Result, escape};

const SHORTEST_TICK: Duration = Duration::from_millis(50);
const LONGEST_TICK: Duration = Duration::from_secs(5);
/// A read takes the CPU that the objects need to become ready, so the service rests this many times as long after it.
const REST_PER_READ: u32 = 4;
/// A slow read may only be a distant one. So the rest is at most this much an object, counting at least three.
const REST_PER_OBJECT: Duration = Duration::from_millis(50);
/// How far a service's clock may be behind ours before a poll falls back to a call per object.
const CLOCK_SKEW: Duration = Duration::from_secs(60);
/// How long a read may still show what was there before a write.
const STALE_READS: Duration = Duration::from_secs(5);

/// By kind, and by the project whose token it takes to see them.
#[derive(Default)]
pub struct Ticks(Mutex<HashMap<(KindRef, Option<String>), Line>>);

#[derive(Default)]
struct Line {
    next: Arc<Tick>,
    waiters: Vec<(String, SystemTime)>,
    /// Held during a tick, so that latecomers gather for the next.
    turn: Arc<Mutex<Option<LastRead>>>,
}

#[derive(Clone, Copy)]
struct LastRead {
    ended: Instant,
    took: Duration,
}

type Tick = OnceCell<Result<HashMap<String, Object>>>;

impl Ticks {
    async fn look(&self, at: &Endpoint<'_>, id: &str, since: SystemTime) -> Result<Option<Object>> {
        let key = (at.kind, at.service.project.map(str::to_owned));
        let (tick, turn) = {
            let mut lines = self.0.lock().await;
            let line = lines.entry(key.clone()).or_default();
            line.waiters.push((id.to_owned(), since));
            (line.next.clone(), line.turn.clone())
        };
        let read = async || {
            let mut last = turn.lock().await;
            // Those who were in the last read need a moment to line up again.
            tokio::time::sleep(SHORTEST_TICK).await;
            if let Some(LastRead { ended, took }) = *last {
                let pause = self.0.lock().await.get(&key).map_or(Duration::ZERO, |line| line.pause(took));
                tokio::time::sleep(pause.saturating_sub(ended.elapsed())).await;
            }
            let waiters = self.0.lock().await.get_mut(&key).map(Line::close).unwrap_or_default();
            let earliest = waiters.iter().map(|(_, since)| *since).min().unwrap_or(since);
            let (ids, began) = (waiters.iter().map(|(id, _)| id.as_str()).unique().collect_vec(), Instant::now());
            let found = at.driver.poll(at, &ids, earliest).await;
            *last = Some(LastRead { ended: Instant::now(), took: began.elapsed() });
            Ok(found?.into_iter().map(|object| (object.id.clone(), object)).collect())
        };
        tick.get_or_init(read).await.as_ref().map(|found| found.get(id).cloned()).map_err(Error::clone)
    }
}

impl Line {
    /// After a read that `took` so long. At least a fifth of the shortest wait: slow objects are asked about less often.
    fn pause(&self, took: Duration) -> Duration {
        let shortest =
            self.waiters.iter().map(|(_, since)| since.elapsed().unwrap_or_default()).min().unwrap_or_default();
        let rest = (took * REST_PER_READ).min(REST_PER_OBJECT.saturating_mul(self.waiters.len().max(3) as u32));
        (shortest / 5).max(rest).min(LONGEST_TICK)
    }

    fn close(&mut self) -> Vec<(String, SystemTime)> {
        self.next = Arc::default();
        std::mem::take(&mut self.waiters)
    }
}

/// Looks at the object, or at its absence, until `verdict` gives one or the kind's deadline passes.
pub async fn until<T>(
    at: &Endpoint<'_>,
    id: &str,
    verdict: impl Fn(Option<&Object>) -> Option<Result<T>>,
) -> Result<T> {
    let (errand, lifecycle) = at
        .errand
        .zip(at.kind.lifecycle.as_ref())
        .ok_or_else(|| Error::other(format!("a {} cannot be waited for", at.kind)))?;
    let since = SystemTime::now();
    loop {
        let object = errand.ticks.look(at, id, since).await?;
        if let Some(result) = verdict(object.as_ref()) {
            return result;
        }
        if since.elapsed().is_ok_and(|waited| waited > lifecycle.deadline) {
            let (status, waited) = (
                object.as_ref().map_or("", |object| object.text("status")),
                humantime::format_duration(lifecycle.deadline),
            );
            return Err(Error::other(format!("gave up on the {} {id} after {waited}, in state {status}", at.kind)));
        }
    }
}

/// Until `condition` holds. An object that fails or vanishes is an error.
pub async fn holds(at: &Endpoint<'_>, id: &str, condition: impl Fn(&Object) -> bool) -> Result<Object> {
    let seen_by = Instant::now() + at.service.client.tuning.read_lag;
    until(at, id, |object| match object {
        None => (Instant::now() > seen_by).then(|| Err(Error::other(format!("the {} {id} has vanished", at.kind)))),
        Some(object) => match at.kind.failure(object) {
            Some(failure) => Some(Err(Error::broken(failure))),
            None => condition(object).then(|| Ok(object.clone())),
        },
    })
    .await
}

/// The step's own object: from here on the step holds no slot.
pub async fn ready(at: &Endpoint<'_>, id: &str) -> Result<Object> {
    at.accept(id);
    holds(at, id, |object| !at.kind.is_pending(object)).await
}

pub async fn gone(at: &Endpoint<'_>, id: &str) -> Result<()> {
    at.accept(id);
    let began = Instant::now();
    until(at, id, |object| {
        let Some(object) = object else { return Some(Ok(())) };
        // A backend that cannot delete it, such as Ceph while it has clones, puts it back as it was.
        let is_going = object.text("status") == "deleting" || at.kind.is_pending(object);
        let put_back = !is_going && began.elapsed() > STALE_READS;
        let failure = at.kind.failure(object).or_else(|| {
            put_back.then(|| format!("{} did not delete it; it is {} again", at.service.api, object.text("status")))
        });
        failure.map(|failure| Err(Error::other(failure)))
    })
    .await
}

/// `result`, with the service's reason for a failure. Cinder and Manila keep that apart, under the filter `by`.
pub async fn explained(at: &Endpoint<'_>, (by, id): (&str, &str), result: Result<Object>) -> Result<Object> {
    let Err(mut error) = result else { return result };
    let reply = at.service.send(Request::get(format!("messages?{by}={}", escape(id)))).await.unwrap_or_default();
    let newest = items(&reply["messages"]).iter().max_by_key(|message| message["created_at"].as_str());
    error
        .message
        .extend(newest.and_then(|message| message["user_message"].as_str()).map(|reason| format!(": {reason}")));
    Err(error)
}

/// A poll for a service that can list what changed lately, which is a short list in any cloud. `filters` are that one,
/// up to its time, and one for objects so new that they have no time of change.
pub async fn recent(at: &Endpoint<'_>, ids: &[&str], since: SystemTime, filters: [&str; 2]) -> Result<Vec<Object>> {
    let since = humantime::format_rfc3339_seconds(since - CLOCK_SKEW).to_string();
    let mut unlisted: HashSet<&str> = ids.iter().copied().collect();
    let mut objects = Vec::new();
    for query in [format!("{}{}", filters[0], escape(&since)), filters[1].to_owned()] {
        if !unlisted.is_empty() {
            objects.extend(
                read::list_all(at, vec![query]).await?.into_iter().filter(|object| unlisted.remove(object.id.as_str())),
            );
        }
    }
    objects.extend(try_join_all(unlisted.iter().map(|id| rest::get(at, id))).await?.into_iter().flatten());
    Ok(objects)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pause_in_ms(waiters: usize, waited: Duration, read_in_ms: u64) -> u128 {
        let line = Line { waiters: vec![(String::new(), SystemTime::now() - waited); waiters], ..Line::default() };
        line.pause(Duration::from_millis(read_in_ms)).as_millis()
    }

    #[test]
    fn a_pause_follows_what_the_read_cost_and_how_long_the_wait_has_been() {
        assert_eq!(pause_in_ms(60, Duration::ZERO, 100), 400);
        assert_eq!(pause_in_ms(60, Duration::ZERO, 2000), 3000);
        assert_eq!(pause_in_ms(1, Duration::ZERO, 2000), 150);
        assert_eq!(pause_in_ms(1, Duration::from_hours(1), 10), 5000);
    }
}
