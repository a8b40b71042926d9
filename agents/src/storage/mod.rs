//! The storage agent's odd kinds.

mod image;
mod image_data;
mod image_member;
mod qos_spec;
mod volume;

use stackfleet_schemas::KindRef;

use crate::driver::{Driver, access::Access, quota::Quota};

pub fn driver(kind: KindRef) -> Option<&'static dyn Driver> {
    match kind.name {
        "blockstorage_quota" => Some(&Quota { defaults: "defaults", usage: "?usage=true", lists: false }),
        "volume" => Some(&volume::Volume),
        "snapshot" | "backup" => Some(&volume::Copy),
        "host_attachment" => Some(&volume::HostAttachment),
        "volume_type" => Some(&volume::VolumeType),
        "volume_type_access" => Some(&Access {
            list: ("os-volume-type-access", "volume_type_access"),
            actions: ["addProjectAccess", "removeProjectAccess"],
            argument: "project",
        }),
        "qos_spec" => Some(&qos_spec::QosSpec),
        "qos_association" => Some(&qos_spec::Association),
        "image" => Some(&image::Image),
        "image_member" => Some(&image_member::Member),
        "image_acceptance" => Some(&image_member::Acceptance),
        _ => None,
    }
}
