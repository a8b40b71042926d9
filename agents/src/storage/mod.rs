//! The storage agent's odd kinds.

use stackfleet_schemas::KindRef;

use crate::driver::{Driver, quota::Quota};

pub fn driver(kind: KindRef) -> Option<&'static dyn Driver> {
    match kind.name {
        "blockstorage_quota" => Some(&Quota { defaults: "defaults", lists: false }),
        _ => None,
    }
}
