//! The storage agent's odd kinds.

mod image;
mod image_data;
mod image_member;
mod qos_spec;
mod share;
mod volume;

use stackfleet_schemas::KindRef;

use crate::driver::{
    Driver,
    access::Access,
    quota::{Many, Quota},
};

pub fn driver(kind: KindRef) -> Option<&'static dyn Driver> {
    match kind.name {
        "blockstorage_quota" => {
            Some(&Quota { defaults: Some("defaults"), usage: Some("?usage=true"), many: Many::Singly })
        }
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
        "share_quota" => Some(&Quota { defaults: Some("defaults"), usage: Some("/detail"), many: Many::Singly }),
        "share_type_access" => Some(&Access {
            list: ("share_type_access", "share_type_access"),
            actions: ["addProjectAccess", "removeProjectAccess"],
            argument: "project",
        }),
        "share" => Some(&share::Share),
        "share_access" => Some(&share::AccessRule),
        "share_network" => Some(&share::Network),
        "security_service" => Some(&share::SecurityService),
        _ => None,
    }
}
