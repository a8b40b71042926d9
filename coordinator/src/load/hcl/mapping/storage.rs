//! Cinder's and Glance's resource types.

use super::Row;

pub fn rows() -> Vec<Row> {
    vec![
        Row::new("blockstorage_quotaset").kind("blockstorage_quota"),
        Row::new("blockstorage_volume")
            .inert(&["enable_online_resize"])
            .only_unset(&["multiattach"])
            .attribute("attachment", "[for each in self.attachments[*] : merge(each, {instance_id = each.server_id})]"),
        Row::new("blockstorage_snapshot").inert(&["force"]),
        Row::new("blockstorage_volume_backup").kind("backup").inert(&["force"]),
        Row::new("blockstorage_volume_attach")
            .kind("host_attachment")
            .default("device", "auto")
            // They describe the host to the backend, for connection details that we do not fetch.
            .inert(&["initiator", "ip_address", "multipath", "os_type", "platform", "wwnn", "wwpn"]),
        Row::new("blockstorage_qos").kind("qos_spec"),
        Row::new("blockstorage_qos_association").renames("qos_id", "qos_spec_id"),
        Row::new("images_image")
            .inert(&["image_cache_path", "verify_checksum"])
            .only_unset(&["decompress"])
            .attribute("image_id", "self.id"),
        Row::new("images_image_access").kind("image_member").renames("member_id", "project_id"),
        Row::new("images_image_access_accept").kind("image_acceptance").renames("member_id", "project_id"),
    ]
}
