//! Monitoring's requests for a check: our own JSON, or an Alertmanager notification.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex, PoisonError},
};

use anyhow::{Context, ensure};
use async_nats::Client;
use futures::StreamExt;
use opentelemetry::KeyValue;
use serde::Deserialize;
use stackfleet_agents::telemetry::counter;
use stackfleet_schemas::{Address, Json, announcement};
use tokio::sync::Notify;

use crate::{ledger::Ledger, model::Desired, plan::Selection};

const LARGEST_TRIGGER: usize = 256 * 1024;
const LONGEST_NAME: usize = 1024;
/// With more names than this waiting, the whole stack is checked.
const MOST_NAMES: usize = 1000;
/// An alert's labels that may name a resource.
const NAMING_LABELS: [&str; 6] = ["address", "id", "uuid", "resource_id", "project_id", "tenant_id"];

/// What is to be checked.
#[derive(Debug, PartialEq)]
pub enum Suspects {
    All,
    /// Addresses and IDs.
    Named(BTreeSet<String>),
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Request {
    stack: Option<String>,
    resources: BTreeSet<String>,
}

#[derive(Deserialize)]
struct Alert {
    status: Option<String>,
    #[serde(default)]
    labels: BTreeMap<String, String>,
}

impl From<Alert> for Request {
    fn from(Alert { mut labels, .. }: Alert) -> Self {
        let resources = NAMING_LABELS.into_iter().filter_map(|name| labels.remove(name)).collect();
        Self { stack: labels.remove("stack"), resources }
    }
}

/// `None` if nothing in it is for `stack`.
fn parse(payload: &[u8], stack: &str) -> anyhow::Result<Option<Suspects>> {
    ensure!(payload.len() <= LARGEST_TRIGGER, "it has {} bytes, and the limit is {LARGEST_TRIGGER}", payload.len());
    if payload.trim_ascii().is_empty() {
        return Ok(Some(Suspects::All));
    }
    let mut document: stackfleet_schemas::JsonMap =
        serde_json::from_slice(payload).context("it is not a JSON object")?;
    let requests = match document.remove("alerts") {
        Some(alerts) => {
            let alerts: Vec<Alert> = serde_json::from_value(alerts).context("`alerts`")?;
            alerts.into_iter().filter(|alert| alert.status.as_deref() != Some("resolved")).map(Request::from).collect()
        }
        None => vec![serde_json::from_value::<Request>(Json::Object(document))?],
    };
    let ours = requests.into_iter().filter(|request| request.stack.as_ref().is_none_or(|named| named == stack));
    Ok(ours.map(|request| Suspects::new(request.resources)).reduce(Suspects::and))
}

impl Suspects {
    fn new(names: BTreeSet<String>) -> Self {
        let fits = (1..=MOST_NAMES).contains(&names.len()) && names.iter().all(|name| name.len() <= LONGEST_NAME);
        if fits { Self::Named(names) } else { Self::All }
    }

    fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Named(mut names), Self::Named(more)) => {
                names.extend(more);
                Self::new(names)
            }
            _ => Self::All,
        }
    }

    /// `None` if the stack has none of them.
    pub fn selection(&self, desired: &Desired, ledger: &Ledger) -> Option<Selection> {
        let Self::Named(names) = self else { return Some(Selection::All) };
        let known: BTreeSet<&Address> =
            desired.resources.iter().map(|each| &each.address).chain(ledger.entries.keys()).collect();
        // What others added to a resource has an address under it, and is found by reading that resource.
        let nearest = |name: Address| match known.range::<&Address, _>(&name..).next() {
            Some(first) if name.contains(first) => Some(name),
            _ => known.iter().rev().find(|above| above.contains(&name)).copied().cloned(),
        };
        let by_address = names.iter().filter_map(|name| nearest(name.parse().ok()?));
        let by_id = ledger.entries.values().filter(|entry| entry.id().is_some_and(|id| names.contains(id)));
        let addresses: Vec<Address> = by_address.chain(by_id.map(|entry| entry.address.clone())).collect();
        (!addresses.is_empty()).then_some(Selection::Suspected(addresses))
    }
}

/// The triggers that have come since the last pass, merged into one.
#[derive(Default)]
pub struct Triggers {
    waiting: Mutex<Option<Suspects>>,
    arrived: Notify,
}

impl Triggers {
    /// Without NATS none ever come.
    pub async fn listen(client: Option<&Client>, stack: &str) -> anyhow::Result<Arc<Self>> {
        let triggers = Arc::new(Self::default());
        let Some(client) = client else { return Ok(triggers) };
        let mut messages = futures::stream::select(
            client.subscribe(announcement::TRIGGER).await?,
            client.subscribe(announcement::trigger(stack)).await?,
        );
        client.flush().await?;
        let (listening, stack) = (triggers.clone(), stack.to_owned());
        tokio::spawn(async move {
            let count = counter("stackfleet.watch.triggers", "Triggers received");
            while let Some(message) = messages.next().await {
                let outcome = listening.receive(&message.payload, &stack);
                count.add(1, &[KeyValue::new("stack", stack.clone()), KeyValue::new("outcome", outcome)]);
            }
        });
        Ok(triggers)
    }

    fn receive(&self, payload: &[u8], stack: &str) -> &'static str {
        match parse(payload, stack) {
            Ok(Some(suspects)) => {
                let mut waiting = self.waiting.lock().unwrap_or_else(PoisonError::into_inner);
                *waiting = waiting.take().into_iter().chain([suspects]).reduce(Suspects::and);
                self.arrived.notify_one();
                "accepted"
            }
            Ok(None) => "ignored",
            Err(error) => {
                let error: String = format!("{error:#}").chars().take(200).collect();
                tracing::warn!(error, "refused a trigger");
                "refused"
            }
        }
    }

    /// Returns once there may be something to take.
    pub async fn arrival(&self) {
        self.arrived.notified().await;
    }

    pub fn take(&self) -> Option<Suspects> {
        self.waiting.lock().unwrap_or_else(PoisonError::into_inner).take()
    }
}

#[cfg(test)]
mod tests {
    use stackfleet_schemas::json;

    use super::*;

    fn named(names: &[&str]) -> Option<Suspects> {
        Some(Suspects::Named(names.iter().map(|name| (*name).to_owned()).collect()))
    }

    fn parsed(document: Json) -> Option<Suspects> {
        parse(document.to_string().as_bytes(), "ours").unwrap()
    }

    #[test]
    fn only_firing_alerts_for_this_stack_count() {
        let alerts = json!([
            {"status": "firing", "labels": {"alertname": "Quota", "tenant_id": "1"}},
            {"status": "firing", "labels": {"stack": "ours", "address": "networks.a"}},
            {"status": "firing", "labels": {"stack": "theirs"}},
            {"status": "resolved", "labels": {}},
        ]);
        assert_eq!(parsed(json!({"version": "4", "alerts": alerts})), named(&["1", "networks.a"]));
        assert_eq!(parsed(json!({"alerts": [alerts[2], alerts[3]]})), None);
        assert_eq!(parsed(json!({"alerts": [alerts[0], {"labels": {"job": "x"}}]})), Some(Suspects::All));
    }

    #[test]
    fn a_burst_is_merged_and_bounded() {
        let triggers = Triggers::default();
        let send =
            |name: usize| triggers.receive(json!({"resources": [name.to_string()]}).to_string().as_bytes(), "ours");
        assert_eq!([1, 2, 1].map(send), ["accepted"; 3]);
        assert_eq!((triggers.take(), triggers.take()), (named(&["1", "2"]), None));
        assert!((0..=MOST_NAMES).map(send).all(|outcome| outcome == "accepted"));
        assert_eq!(triggers.take(), Some(Suspects::All));
    }

    #[test]
    fn malformed_triggers_are_refused() {
        let large = format!("{{}}{}", " ".repeat(LARGEST_TRIGGER));
        for payload in ["[]", "{", r#"{"resource": []}"#, r#"{"resources": "a"}"#, r#"{"alerts": 1}"#, &large] {
            assert!(parse(payload.as_bytes(), "ours").is_err(), "{payload:.40}");
        }
    }
}
