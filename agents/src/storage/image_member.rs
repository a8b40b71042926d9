//! Sharing an image with a project, and that project's answer.

use async_trait::async_trait;
use stackfleet_schemas::{Fields, Json, Object, json};

use crate::{
    driver::{Driver, Endpoint, member, rest, text, wire},
    openstack::{Request, Result},
};

async fn members(at: &Endpoint<'_>, image: &Object) -> Result<Vec<Json>> {
    match member::of(at, image).await {
        Err(error) if error.message.contains("Only shared images have members") => Ok(Vec::new()),
        members => members,
    }
}

async fn answer(at: &Endpoint<'_>, link: &Fields, status: &str) -> Result<Object> {
    let reply =
        at.service.send(Request::put(at.path_of(&member::link_id(at, link))).json(json!({"status": status}))).await?;
    rest::unwrap(at, &reply, text(link, "image"))
}

pub struct Member;

#[async_trait]
impl Driver for Member {
    fn sending(&self, wire: &mut Json, _: Option<&Object>) {
        wire::rename(wire, "member_id", "member");
    }

    async fn members(&self, at: &Endpoint<'_>, image: &Object) -> Result<Vec<Json>> {
        members(at, image).await
    }

    async fn update(&self, at: &Endpoint<'_>, current: &Object, changes: &Fields) -> Result<Object> {
        answer(at, &current.fields, text(changes, "status")).await
    }
}

/// It exists while the answer is not `pending`.
pub struct Acceptance;

#[async_trait]
impl Driver for Acceptance {
    async fn members(&self, at: &Endpoint<'_>, image: &Object) -> Result<Vec<Json>> {
        let mut answered = members(at, image).await?;
        answered.retain(|member| member["status"] != "pending");
        Ok(answered)
    }

    async fn create(&self, at: &Endpoint<'_>, declared: &Fields) -> Result<Object> {
        answer(at, declared, text(declared, "status")).await
    }

    async fn update(&self, at: &Endpoint<'_>, current: &Object, changes: &Fields) -> Result<Object> {
        answer(at, &current.fields, text(changes, "status")).await
    }

    async fn delete(&self, at: &Endpoint<'_>, object: &Object, _: &Fields) -> Result<()> {
        match answer(at, &object.fields, "pending").await {
            Err(error) if error.is_absence() => Ok(()),
            withdrawn => withdrawn.map(drop),
        }
    }
}
