//! Our table against Ironic's own: `transitions.csv` lists its machine's state, event and next state, and an
//! end-to-end test keeps that equal to the lab's.

use itertools::Itertools;
use proptest::{prelude::*, test_runner::RngSeed};

use super::*;

fn transitions() -> impl Iterator<Item = (&'static str, &'static str, &'static str)> {
    include_str!("transitions.csv").lines().map(|line| line.split(',').collect_tuple().unwrap())
}

fn follow(state: &str, event: &str) -> Option<&'static str> {
    transitions().find(|(from, on, _)| (*from, *on) == (state, event)).map(|(.., to)| to)
}

/// The conductor, or whoever holds the node, takes it one step on. `luck` picks among its turns; 0 is success.
fn work(state: &str, destination: &str, luck: u8) -> &'static str {
    let detour = ["fail", "wait", "hold"].get(usize::from(luck).wrapping_sub(1));
    let ending = if (state, destination) == ("cleaning", "manageable") { "manage" } else { "done" };
    let mut events = detour.into_iter().copied().chain([ending, "resume", "unhold", "clean"]);
    events.find_map(|event| follow(state, event)).unwrap()
}

fn walk(mut state: &'static str, target: Target, luck: &[u8]) {
    let mut luck = luck.iter().copied();
    let mut destination = "available";
    for _ in 0..200 {
        state = match next(state, target) {
            Next::Arrived => {
                let expected = match target {
                    Target::Manageable => "manageable",
                    Target::Available | Target::Undeployed => "available",
                    Target::Deployed => "active",
                };
                return assert_eq!(state, expected);
            }
            Next::InUse => {
                assert!(matches!(target, Target::Manageable | Target::Available));
                let undeployable = follow(state, "delete").is_some();
                return assert!(undeployable || IN_TRANSIT.contains(&state), "{state} is not in use");
            }
            Next::Lost => panic!("no way from {state} to {target:?}"),
            Next::Wait => work(state, destination, luck.next().unwrap_or(0)),
            Next::Ask(Move { verb, to, .. }) => {
                let event = match *verb {
                    "active" => "deploy",
                    "deleted" => "delete",
                    same => same,
                };
                let may_undeploy = target == Target::Undeployed || (target, state) == (Target::Deployed, "error");
                assert!(event != "delete" || may_undeploy, "{state} was undeployed to reach {target:?}");
                destination = to;
                follow(state, event).unwrap_or_else(|| panic!("Ironic refuses `{verb}` in {state}"))
            }
        };
    }
    panic!("{target:?} was never reached");
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn every_target_is_reached_from_every_state_by_legal_moves(luck in prop::collection::vec(0..4u8, 0..12)) {
        for state in transitions().flat_map(|(from, _, to)| [from, to]).unique() {
            for target in [Target::Manageable, Target::Available, Target::Deployed, Target::Undeployed] {
                walk(state, target, &luck);
            }
        }
    }
}

#[test]
fn inspecting_and_cleaning_start_where_ironic_allows() {
    assert_eq!(follow(INSPECT.from, INSPECT.verb), Some("inspecting"));
    assert_eq!(follow(CLEAN.from, CLEAN.verb), Some("cleaning"));
}
