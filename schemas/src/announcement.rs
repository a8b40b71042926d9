//! What monitoring hears: events as CloudEvents 1.0 in JSON, each on a subject that says what it is about.
//! And where it can ask for a check.

use serde::{Deserialize, Serialize};

use crate::{Agent, Json, message::Place, subject::token};

pub const STREAM: &str = "STACKFLEET_EVENTS";
pub const SUBJECTS: &str = "stackfleet.event.>";
pub const CONTENT_TYPE: &str = "application/cloudevents+json";
/// Every watch listens here.
pub const TRIGGER: &str = "stackfleet.trigger";

/// Where only the watches of `stack` listen.
pub fn trigger(stack: &str) -> String {
    format!("{TRIGGER}.{}", token(stack))
}

/// A run, a resource or drift is of a stack.
#[derive(Clone, Copy)]
pub enum Topic<'a> {
    Run(&'a str),
    Resource(&'a str),
    Drift(&'a str),
    Agent(&'a Place, Agent),
}

impl Topic<'_> {
    fn name(self) -> &'static str {
        match self {
            Self::Run(_) => "run",
            Self::Resource(_) => "resource",
            Self::Drift(_) => "drift",
            Self::Agent(..) => "agent",
        }
    }

    /// The collection that its source is in, and the source's escaped names.
    fn source(self) -> (&'static str, Vec<String>) {
        match self {
            Self::Run(stack) | Self::Resource(stack) | Self::Drift(stack) => ("stacks", vec![token(stack)]),
            Self::Agent(place, agent) => ("agents", vec![token(&place.cloud), token(&place.region), agent.to_string()]),
        }
    }

    pub fn subject(self, what: &str) -> String {
        format!("stackfleet.event.{}.{}.{what}", self.name(), self.source().1.join("."))
    }
}

/// The subjects of one stack's events. An agent's have more tokens.
pub fn subjects_of_stack(stack: &str) -> String {
    format!("stackfleet.event.*.{}.*", token(stack))
}

#[derive(Serialize, Deserialize)]
pub struct CloudEvent {
    pub specversion: String,
    pub id: String,
    pub source: String,
    pub r#type: String,
    /// The address that it is about.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
    pub time: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub traceparent: Option<String>,
    pub datacontenttype: String,
    pub data: Json,
}

impl CloudEvent {
    pub fn new(topic: Topic<'_>, what: &str, id: String, time: String, data: Json) -> Self {
        let (collection, names) = topic.source();
        Self {
            specversion: "1.0".to_owned(),
            id,
            source: format!("/stackfleet/{collection}/{}", names.join("/")),
            r#type: format!("stackfleet.{}.{what}", topic.name()),
            subject: data["address"].as_str().map(str::to_owned),
            time,
            traceparent: None,
            datacontenttype: "application/json".to_owned(),
            data,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stacks_name_is_one_token() {
        assert_eq!(Topic::Drift("a.b >").subject("found"), "stackfleet.event.drift.a=2Eb=20=3E.found");
    }
}
