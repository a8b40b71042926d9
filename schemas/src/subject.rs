//! The names used on NATS. Users' text enters them only as an escaped token.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::{Agent, message::Place};

pub const TASK_STREAM: &str = "STACKFLEET_TASKS";
pub const TASKS: &str = "stackfleet.task.>";
pub const REPORT_STREAM: &str = "STACKFLEET_REPORTS";
pub const REPORTS: &str = "stackfleet.report.>";
pub const CLAIM_STREAM: &str = "STACKFLEET_CLAIMS";
pub const CLAIMS: &str = "stackfleet.claim.>";
pub const RUN_STREAM: &str = "STACKFLEET_RUNS";
pub const RUNS: &str = "stackfleet.run.>";
/// Of each stack.
pub const RUNS_KEPT: usize = 100;
pub const LEASE_BUCKET: &str = "stackfleet_leases";
pub const LEASE_STREAM: &str = "KV_stackfleet_leases";
pub const LEDGER_BUCKET: &str = "stackfleet_ledgers";
pub const LEDGER_STREAM: &str = "KV_stackfleet_ledgers";
pub const FILE_BUCKET: &str = "stackfleet_files";
pub const FILE_STREAM: &str = "OBJ_stackfleet_files";
/// Every agent listens here.
pub const ROLL_CALL: &str = "stackfleet.presence";
pub const ROLL_ANSWERS: &str = "stackfleet.present.>";
pub const PRESENCES: &str = "stackfleet.presence.>";
pub const SURVEYS: &str = "stackfleet.survey.>";

/// Text as one token of a subject, a KV key or a consumer's name. Different texts stay different.
pub fn token(text: &str) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-');
    match text {
        "" => "=".to_owned(),
        _ => utf8_percent_encode(text, ESCAPED).to_string().replace('%', "="),
    }
}

pub fn route(place: &Place, agent: Agent) -> String {
    format!("{}.{}.{agent}", token(&place.cloud), token(&place.region))
}

pub fn presence(place: &Place, agent: Agent) -> String {
    format!("stackfleet.presence.{}", route(place, agent))
}

/// Not an inbox, since one request cannot have answers from several NATS accounts.
pub fn roll_answer(route: &str, call: &str) -> String {
    format!("stackfleet.present.{route}.{call}")
}

pub fn survey(place: &Place, agent: Agent) -> String {
    format!("stackfleet.survey.{}", route(place, agent))
}

pub fn task(place: &Place, agent: Agent, stack: &str) -> String {
    format!("stackfleet.task.{}.{}", route(place, agent), token(stack))
}

pub fn tasks_of_agent(place: &Place, agent: Agent) -> String {
    format!("stackfleet.task.{}.*", route(place, agent))
}

pub fn tasks_of_stack(stack: &str) -> String {
    format!("stackfleet.task.*.*.*.{}", token(stack))
}

/// The agent that a task's subject is for.
pub fn agent_of_task(subject: &str) -> &str {
    subject.split('.').nth(4).unwrap_or_default()
}

fn route_of_task(subject: &str) -> String {
    itertools::join(subject.split('.').skip(2).take(3), ".")
}

/// Where that agent answers.
pub fn presence_for_task(subject: &str) -> String {
    format!("{ROLL_CALL}.{}", route_of_task(subject))
}

/// The [consumer](task_consumer) that delivers it.
pub fn consumer_of_task(subject: &str) -> String {
    route_of_task(subject).replace('.', "_")
}

/// The consumer that an agent's replicas share.
pub fn task_consumer(place: &Place, agent: Agent) -> String {
    route(place, agent).replace('.', "_")
}

/// A file's name in the object store.
pub fn file(stack: &str, digest: &str) -> String {
    format!("{}/{}", token(stack), token(digest))
}

pub fn reports(stack: &str, epoch: u64, route: &str) -> String {
    format!("stackfleet.report.{}.{epoch}.{route}", token(stack))
}

pub fn reports_of_agent(place: &Place, agent: Agent) -> String {
    format!("stackfleet.report.*.*.{}", route(place, agent))
}

pub fn claim(place: &Place, agent: Agent, task: &str) -> String {
    format!("stackfleet.claim.{}.{}", route(place, agent), token(task))
}

pub fn claims_of_agent(place: &Place, agent: Agent) -> String {
    format!("stackfleet.claim.{}.*", route(place, agent))
}

pub fn lease(stack: &str) -> String {
    format!("$KV.{LEASE_BUCKET}.{}", token(stack))
}

pub fn runs(stack: &str) -> String {
    format!("stackfleet.run.{}", token(stack))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wildcards_and_separators_stay_text() {
        assert_eq!(token("a.b *>_=é"), "a=2Eb=20=2A=3E=5F=3D=C3=A9");
        assert_eq!(token(""), "=");
    }
}
