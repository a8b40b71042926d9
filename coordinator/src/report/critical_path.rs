//! The chain of changes that a run's length came from.

use itertools::Itertools;
use stackfleet_schemas::Address;

use super::RunRecord;
use crate::plan::Plan;

/// From the change that ended last, back through whichever dependency of each ended last. The earliest comes first.
pub fn critical_path<'a>(plan: &'a Plan, run: &RunRecord) -> Vec<&'a Address> {
    let steps = plan.steps.iter().filter_map(|step| Some((step.owners.first()?, step))).into_group_map();
    let end = |address: &Address| run.spans.get(address).map(|span| (span.end, span.rank));
    let earlier = |address: &&'a Address| {
        let needs = steps[*address].iter().flat_map(|step| &step.after).filter_map(|it| plan.steps[*it].owners.first());
        // Two replacements can each wait for a step of the other.
        needs.filter(|need| end(need).is_some() && end(need) < end(address)).max_by_key(|need| end(need))
    };
    let last = steps.keys().copied().filter(|address| end(address).is_some()).max_by_key(|address| end(address));
    let mut path = std::iter::successors(last, earlier).collect_vec();
    path.reverse();
    path
}
