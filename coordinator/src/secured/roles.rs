//! Who may do what on a secured fleet's NATS.
//!
//! Permissions on subjects are not enough. NATS does not check a reply subject, so whoever may ask JetStream anything
//! can have its answer written into a ledger, or sent to the subject that purges one. Each role therefore has an
//! account of its own, where such an answer stays, and only the subjects below cross between accounts.

use std::path::PathBuf;

use stackfleet_schemas::{
    Agent, Api, announcement, kinds,
    message::Place,
    subject::{self, token},
    types::Type,
};

/// A role, and what crosses between its account and others.
#[derive(Default)]
pub struct Role {
    pub account: String,
    pub folder: PathBuf,
    pub holds: Holdings,
    /// It sends requests on these, into the operators' account.
    pub calls: Vec<String>,
    /// It publishes on these, for whoever hears them. Their reply subjects cross too, so nobody may answer there.
    pub tells: Vec<String>,
    /// It subscribes to these.
    pub hears: Vec<String>,
    /// It answers requests on these.
    pub serves: Vec<String>,
}

/// What a role's folder has beside its NATS credential.
#[derive(Default)]
pub enum Holdings {
    #[default]
    Nothing,
    Planner,
    Operator,
    Agent(Place),
}

/// The account that has the streams. Its one user is the operator.
pub const HUB: &str = "operator";

pub fn all(places: &[Place]) -> Vec<Role> {
    let agents = places.iter().flat_map(|place| Agent::ALL.map(|name| agent(place, name)));
    [operator(), planner(), watcher(), monitor(), trigger()].into_iter().chain(agents).collect()
}

fn named(name: &str) -> Role {
    Role { account: name.to_owned(), folder: name.into(), ..Role::default() }
}

fn reading(stream: &str) -> Vec<String> {
    vec![format!("$JS.API.STREAM.INFO.{stream}"), format!("$JS.API.STREAM.MSG.GET.{stream}")]
}

fn subjects<const N: usize>(subjects: [&str; N]) -> Vec<String> {
    subjects.map(str::to_owned).into()
}

fn operator() -> Role {
    Role {
        holds: Holdings::Operator,
        tells: [subjects([subject::ROLL_CALL, announcement::SUBJECTS]), trigger().tells].concat(),
        hears: [subjects([subject::ROLL_ANSWERS, announcement::SUBJECTS]), trigger().tells].concat(),
        ..named(HUB)
    }
}

fn planner() -> Role {
    let queues = format!("$JS.API.CONSUMER.INFO.{}.*", subject::TASK_STREAM);
    let asking = subjects([subject::PRESENCES, subject::SURVEYS, &queues]);
    Role {
        holds: Holdings::Planner,
        calls: [asking, reading(subject::LEDGER_STREAM), reading(subject::RUN_STREAM)].concat(),
        tells: subjects([subject::ROLL_CALL]),
        hears: subjects([subject::ROLL_ANSWERS]),
        ..named("planner")
    }
}

/// `watch` without `--repair`.
fn watcher() -> Role {
    let planner = planner();
    Role {
        holds: Holdings::Planner,
        calls: planner.calls,
        tells: [planner.tells, subjects(["stackfleet.event.drift.>"])].concat(),
        hears: [planner.hears, trigger().tells].concat(),
        ..named("watcher")
    }
}

fn monitor() -> Role {
    Role { calls: reading(announcement::STREAM), hears: subjects([announcement::SUBJECTS]), ..named("monitor") }
}

fn trigger() -> Role {
    Role { tells: subjects(["stackfleet.trigger", "stackfleet.trigger.*"]), ..named("trigger") }
}

fn takes_files(agent: Agent) -> bool {
    let own = kinds::all().iter().filter(|kind| kind.api.map(Api::agent) == Some(agent));
    own.flat_map(|kind| &kind.fields).any(|field| matches!(field.ty, Type::File))
}

fn agent(place: &Place, agent: Agent) -> Role {
    let route = subject::route(place, agent);
    let queue = format!("{}.{}", subject::TASK_STREAM, subject::task_consumer(place, agent));
    let mut calls = vec![
        format!("$JS.API.CONSUMER.INFO.{queue}"),
        format!("$JS.API.CONSUMER.MSG.NEXT.{queue}"),
        format!("$JS.ACK.{queue}.>"),
        format!("$JS.API.STREAM.MSG.GET.{}", subject::LEASE_STREAM),
        subject::claims_of_agent(place, agent),
        subject::reports_of_agent(place, agent),
    ];
    if takes_files(agent) {
        calls.extend(["STREAM.MSG.GET", "DIRECT.GET"].map(|call| format!("$JS.API.{call}.{}", subject::FILE_STREAM)));
    }
    Role {
        account: format!("agent_{}", subject::task_consumer(place, agent)),
        folder: PathBuf::from_iter(["agents", &token(&place.cloud), &token(&place.region), agent.name()]),
        holds: Holdings::Agent(place.clone()),
        calls,
        tells: vec![subject::roll_answer(&route, "*"), format!("stackfleet.event.agent.{route}.*")],
        hears: subjects([subject::ROLL_CALL]),
        serves: vec![subject::presence(place, agent), subject::survey(place, agent)],
    }
}
