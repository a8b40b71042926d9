//! Ports and volumes on a server.

use async_trait::async_trait;
use stackfleet_schemas::{Fields, Json, Object, items, json};

use super::server_changes::{attach, detach};
use crate::{
    driver::{Driver, Endpoint, member, text, wait},
    openstack::{Error, Request, Result, escape},
};

pub struct Interface;

#[async_trait]
impl Driver for Interface {
    async fn create(&self, at: &Endpoint<'_>, fields: &Fields) -> Result<Object> {
        attach(&member::parents(at)?, text(fields, "server"), &json!({"port": text(fields, "port")})).await?;
        Ok(member::made(at, fields))
    }

    async fn delete(&self, at: &Endpoint<'_>, object: &Object, _: &Fields) -> Result<()> {
        at.accept(&object.id);
        detach(&member::parents(at)?, object.text("server"), object.text("port")).await.map(drop)
    }
}

pub struct Volume;

fn attachments_path(at: &Endpoint<'_>, fields: &Fields) -> Result<String> {
    Ok(format!("{}/os-volume_attachments", at.of_kind("server")?.path_of(text(fields, "server"))))
}

/// Waits for the volume to come to rest, and gives its attachment to the server.
async fn at_rest(at: &Endpoint<'_>, link: &Object) -> Result<Option<Json>> {
    at.accept(&link.id);
    let volumes = member::parents(at)?;
    let attachment = |volume: &Object| {
        items(volume.get("attachments")).iter().find(|each| each["server_id"] == *link.get("server")).cloned()
    };
    let verdict = |volume: Option<&Object>| {
        volume.is_none_or(|volume| !volumes.kind.is_pending(volume)).then(|| Ok(volume.and_then(attachment)))
    };
    wait::until(&volumes, link.text("volume"), verdict).await
}

fn undone(verb: &str, link: &Object) -> Error {
    Error::other(format!(
        "Nova did not {verb} the volume; `openstack server event list {}` says why",
        link.text("server")
    ))
}

#[async_trait]
impl Driver for Volume {
    async fn members(&self, at: &Endpoint<'_>, volume: &Object) -> Result<Vec<Json>> {
        let mut attachments = member::of(at, volume).await?;
        attachments.retain(|each| each["server_id"].is_string());
        Ok(attachments)
    }

    /// Cinder lists no attachment to a shelved server, though Nova keeps it.
    async fn get(&self, at: &Endpoint<'_>, id: &str) -> Result<Option<Object>> {
        let Some((volume, server)) = id.split_once('/') else { return Ok(None) };
        let link = stackfleet_schemas::fields([("volume", volume), ("server", server)]);
        let reply = at
            .service
            .send_if_present(Request::get(format!("{}/{}", attachments_path(at, &link)?, escape(volume))))
            .await?;
        Ok(reply.map(|_| member::made(at, &link)))
    }

    async fn create(&self, at: &Endpoint<'_>, fields: &Fields) -> Result<Object> {
        let mut attachment = json!({"volumeId": text(fields, "volume")});
        fields.get("tag").into_iter().for_each(|tag| attachment["tag"] = tag.clone());
        let reply = at
            .service
            .send(Request::post(attachments_path(at, fields)?).json(json!({"volumeAttachment": attachment})))
            .await?;
        let mut link = member::made(at, fields);
        link.fields.insert("device".into(), reply["volumeAttachment"]["device"].clone());
        Ok(link)
    }

    async fn settle(&self, at: &Endpoint<'_>, link: &Object, _: &Fields) -> Result<Object> {
        // On a shelved server it is only reserved.
        if link.get("device").is_null() {
            return Ok(link.clone());
        }
        member::decode(at, link.text("volume"), at_rest(at, link).await?.ok_or_else(|| undone("attach", link))?)
    }

    async fn delete(&self, at: &Endpoint<'_>, link: &Object, _: &Fields) -> Result<()> {
        let path = format!("{}/{}", attachments_path(at, &link.fields)?, escape(link.text("volume")));
        at.service.send_if_present(Request::delete(path)).await?;
        at_rest(at, link).await?.map_or(Ok(()), |_| Err(undone("detach", link)))
    }
}
