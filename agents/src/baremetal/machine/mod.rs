//! Ironic's provision states as a table, and the way from any of them to a target. No I/O.

use std::collections::VecDeque;

use stackfleet_schemas::kinds::ironic::IN_TRANSIT;

/// A verb that Ironic takes in one state, and where the node comes to rest if all goes well.
#[derive(Debug, PartialEq, Eq)]
pub struct Move {
    from: &'static str,
    pub verb: &'static str,
    pub to: &'static str,
}

const fn by(from: &'static str, verb: &'static str, to: &'static str) -> Move {
    Move { from, verb, to }
}

const UNDEPLOY: &str = "deleted";

pub const INSPECT: Move = by("manageable", "inspect", "manageable");
pub const CLEAN: Move = by("manageable", "clean", "manageable");
pub const PROVIDE: Move = by("manageable", "provide", "available");

const MOVES: &[Move] = &[
    by("enroll", "manage", "manageable"),
    by("inspect failed", "manage", "manageable"),
    by("clean failed", "manage", "manageable"),
    by("adopt failed", "manage", "manageable"),
    by("available", "manage", "manageable"),
    PROVIDE,
    by("available", "active", "active"),
    by("deploy failed", "active", "active"),
    by("rescue", "unrescue", "active"),
    by("rescue failed", "unrescue", "active"),
    by("unrescue failed", "unrescue", "active"),
    by("service failed", "abort", "active"),
    by("active", UNDEPLOY, "available"),
    by("error", UNDEPLOY, "available"),
    by("deploy failed", UNDEPLOY, "available"),
    by("rescue", UNDEPLOY, "available"),
    by("rescue failed", UNDEPLOY, "available"),
    by("unrescue failed", UNDEPLOY, "available"),
    by("service failed", UNDEPLOY, "available"),
];

/// Work that need not be seen through when the deployment is to go anyway.
const INTERRUPTIONS: &[Move] = &[
    by("wait call-back", UNDEPLOY, "available"),
    by("rescue wait", UNDEPLOY, "available"),
    by("service wait", UNDEPLOY, "available"),
    by("deploy hold", "abort", "deploy failed"),
    by("service hold", "abort", "service failed"),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    Manageable,
    Available,
    Deployed,
    /// Available, at the price of the deployment.
    Undeployed,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Next {
    Arrived,
    Wait,
    Ask(&'static Move),
    /// The way there would undeploy the node.
    InUse,
    /// This release does not know the state.
    Lost,
}

/// Whether the node's disks hold, or are being given, someone's system.
pub fn is_deployed(state: &str) -> bool {
    let working = ["deploying", "deleting", "rescuing", "unrescuing", "servicing"];
    working.contains(&state)
        || INTERRUPTIONS.iter().any(|each| each.from == state)
        || MOVES.iter().any(|each| each.from == state && each.verb == UNDEPLOY)
}

pub fn has_failed(state: &str) -> bool {
    state == "error" || state.ends_with(" failed")
}

pub fn next(state: &str, target: Target) -> Next {
    let goal = match target {
        Target::Manageable | Target::Available if is_deployed(state) => return Next::InUse,
        Target::Manageable => "manageable",
        Target::Available | Target::Undeployed => "available",
        Target::Deployed => "active",
    };
    match INTERRUPTIONS.iter().find(|each| each.from == state && target == Target::Undeployed) {
        Some(interruption) => Next::Ask(interruption),
        None if IN_TRANSIT.contains(&state) => Next::Wait,
        None if state == goal => Next::Arrived,
        None => first_move(state, goal).map_or(Next::Lost, Next::Ask),
    }
}

/// How the shortest way from `start` to `goal` begins.
fn first_move(start: &str, goal: &str) -> Option<&'static Move> {
    let out_of = |state| MOVES.iter().filter(move |each| each.from == state);
    let mut ways: VecDeque<_> = out_of(start).map(|first| (first, first.to)).collect();
    let mut seen = vec![start];
    while let Some((first, state)) = ways.pop_front() {
        if state == goal {
            return Some(first);
        }
        if !seen.contains(&state) {
            seen.push(state);
            ways.extend(out_of(state).map(|each| (first, each.to)));
        }
    }
    None
}

#[cfg(test)]
mod tests;
