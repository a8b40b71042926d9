//! One request to NATS on behalf of many tasks.

use std::{
    collections::{HashMap, hash_map::Entry},
    hash::Hash,
    mem::take,
    sync::{Arc, Mutex, PoisonError},
};

use anyhow::{Context, anyhow};
use tokio::sync::oneshot;

type Waiting<I, O> = Vec<(I, oneshot::Sender<Result<O, String>>)>;

/// For each key with a request under way, those who wait for the next. Nobody waits for others to arrive.
pub struct Together<K, I, O>(Arc<Mutex<HashMap<K, Waiting<I, O>>>>);

impl<K, I, O> Together<K, I, O>
where
    K: Clone + Eq + Hash + Send + 'static,
    I: Send + 'static,
    O: Clone + Send + 'static,
{
    pub fn new() -> Self {
        Self(Arc::default())
    }

    /// The outcome of a `request` that has `item` among its items, and that began after this call.
    pub async fn join<F>(&self, key: K, item: I, request: impl Fn(Vec<I>) -> F + Send + 'static) -> anyhow::Result<O>
    where
        F: Future<Output = anyhow::Result<O>> + Send + 'static,
    {
        let (sender, outcome) = oneshot::channel();
        match self.0.lock().unwrap_or_else(PoisonError::into_inner).entry(key.clone()) {
            Entry::Occupied(mut busy) => busy.get_mut().push((item, sender)),
            Entry::Vacant(idle) => {
                idle.insert(vec![(item, sender)]);
                tokio::spawn(Self(self.0.clone()).serve(key, request));
            }
        }
        outcome.await.context("the agent is stopping")?.map_err(|error| anyhow!(error))
    }

    async fn serve<F: Future<Output = anyhow::Result<O>>>(self, key: K, request: impl Fn(Vec<I>) -> F) {
        while let Some(waiting) = self.next(&key) {
            let (items, senders): (Vec<_>, Vec<_>) = waiting.into_iter().unzip();
            let requested = request(items);
            let outcome = requested.await.map_err(|error| format!("{error:#}"));
            senders.into_iter().for_each(|sender| drop(sender.send(outcome.clone())));
        }
    }

    fn next(&self, key: &K) -> Option<Waiting<I, O>> {
        let mut keys = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let waiting = keys.get_mut(key).map(take).filter(|waiting| !waiting.is_empty());
        if waiting.is_none() {
            keys.remove(key);
        }
        waiting
    }
}

#[cfg(test)]
mod tests {
    use tokio::{sync::Semaphore, task::yield_now};

    use super::*;

    /// A task must not go by a lease that was read before the task came.
    #[tokio::test]
    async fn whoever_comes_during_a_request_shares_the_next() {
        static ANSWERS: Semaphore = Semaphore::const_new(0);
        let together = Together::new();
        let echo = |items: Vec<u8>| async { ANSWERS.acquire().await.map(|_| items).context("closed") };
        let late = async {
            yield_now().await;
            yield_now().await;
            let answer = async { ANSWERS.add_permits(1) };
            tokio::join!(biased; together.join("a", 2, echo), together.join("a", 3, echo), together.join("b", 4, echo), answer)
        };
        let (first, (second, third, other, ())) = tokio::join!(biased; together.join("a", 1, echo), late);
        assert_eq!([first, second, third, other].map(Result::unwrap), [&[1][..], &[2, 3], &[2, 3], &[4]]);
    }
}
