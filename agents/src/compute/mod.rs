//! The compute agent's odd kinds.

mod flavor;

use stackfleet_schemas::KindRef;

use crate::driver::{Driver, quota::Quota};

pub fn driver(kind: KindRef) -> Option<&'static dyn Driver> {
    match kind.name {
        "compute_quota" => Some(&Quota { defaults: "defaults", lists: false }),
        "flavor" => Some(&flavor::Flavor),
        "flavor_access" => Some(&flavor::Access),
        _ => None,
    }
}
