//! Volumes, their copies and their types.

use std::time::SystemTime;

use async_trait::async_trait;
use stackfleet_schemas::{Fields, Json, Microversion, Object, json};

use crate::{
    driver::{Driver, Endpoint, member, read, rest, text, wait, wire},
    openstack::{Error, Result},
};

pub struct Volume;

#[async_trait]
impl Driver for Volume {
    fn received(&self, wire: &mut Json) {
        wire["imageRef"] = wire["volume_image_metadata"]["image_id"].clone();
    }

    fn sending(&self, wire: &mut Json, _: Option<&Object>) {
        wire::take(wire, "os-vol-tenant-attr:tenant_id");
        wire::rename(wire, "volume_type_id", "volume_type");
    }

    async fn poll(&self, at: &Endpoint<'_>, ids: &[&str], since: SystemTime) -> Result<Vec<Object>> {
        if ids.len() > read::FEW && at.service.newest_microversion().await? >= Microversion(3, 60) {
            wait::recent(at, ids, since, ["updated_at=gte:", "status=creating"]).await
        } else {
            read::by_ids(at, ids).await
        }
    }

    async fn settle(&self, at: &Endpoint<'_>, volume: &Object, _: &Fields) -> Result<Object> {
        wait::explained(at, ("resource_uuid", &volume.id), wait::ready(at, &volume.id).await).await
    }

    async fn update(&self, at: &Endpoint<'_>, current: &Object, changes: &Fields) -> Result<Object> {
        let id = current.id.as_str();
        let mut volume = rest::update(at, current, &rest::without(changes, &["size", "volume_type"])).await?;
        let policy = changes.get("volume_retype_policy").cloned().unwrap_or("never".into());
        for (field, action, arguments) in [
            ("volume_type", "os-retype", json!({"new_type": changes.get("volume_type"), "migration_policy": policy})),
            ("size", "os-extend", json!({"new_size": changes.get("size")})),
        ] {
            let Some(wanted) = changes.get(field) else { continue };
            at.action(id, action, arguments).await?;
            // Cinder accepts the request, and then quietly leaves the volume as it was.
            let done = |volume: Object| {
                if volume.get(field) == wanted {
                    Ok(volume)
                } else {
                    Err(Error::other(format!("Cinder did not change `{field}`")))
                }
            };
            volume = wait::explained(at, ("resource_uuid", id), wait::ready(at, id).await.and_then(done)).await?;
        }
        Ok(volume)
    }
}

/// A snapshot or a backup. It is taken also of an attached volume, as of a machine that lost power.
pub struct Copy;

impl Driver for Copy {
    fn sending(&self, wire: &mut Json, current: Option<&Object>) {
        wire::take(wire, "os-extended-snapshot-attributes:project_id");
        wire::take(wire, "os-backup-project-attr:project_id");
        if current.is_none() {
            wire["force"] = true.into();
        }
    }
}

pub struct HostAttachment;

#[async_trait]
impl Driver for HostAttachment {
    async fn members(&self, at: &Endpoint<'_>, volume: &Object) -> Result<Vec<Json>> {
        let mut attachments = member::of(at, volume).await?;
        attachments.retain(|each| each["server_id"].is_null() && each["host_name"].is_string());
        Ok(attachments)
    }

    async fn create(&self, at: &Endpoint<'_>, fields: &Fields) -> Result<Object> {
        if !at.service.client.is_admin().await? {
            return Err(Error::other(
                "Cinder shows an attachment's host only to an admin, so it could not be found again",
            ));
        }
        let mode = fields.get("attach_mode").cloned().unwrap_or("rw".into());
        let arguments =
            json!({"host_name": text(fields, "host_name"), "mountpoint": text(fields, "device"), "mode": mode});
        member::parents(at)?
            .action(text(fields, "volume"), "os-attach", arguments)
            .await
            .map(|_| member::made(at, fields))
    }

    async fn delete(&self, at: &Endpoint<'_>, object: &Object, _: &Fields) -> Result<()> {
        let arguments = json!({"attachment_id": object.get("attachment_id")});
        match member::parents(at)?.action(object.text("volume"), "os-detach", arguments).await {
            Err(error) if error.is_absence() => Ok(()),
            detached => detached.map(drop),
        }
    }
}

pub struct VolumeType;

impl Driver for VolumeType {
    fn sending(&self, wire: &mut Json, current: Option<&Object>) {
        if current.is_none() {
            wire::rename(wire, "is_public", "os-volume-type-access:is_public");
        }
    }
}
