//! A project's right to use a private flavor or volume type.

use async_trait::async_trait;
use stackfleet_schemas::{Fields, Json, Object, json};

use super::{Driver, Endpoint, member, text};
use crate::openstack::Result;

pub struct Access {
    /// The list's path below the parent, and its key.
    pub list: (&'static str, &'static str),
    /// Those that grant and revoke.
    pub actions: [&'static str; 2],
    pub argument: &'static str,
}

impl Access {
    async fn act(&self, at: &Endpoint<'_>, action: &str, fields: &Fields) -> Result<Json> {
        let parent = text(fields, at.kind.listed_by.unwrap_or_default());
        member::parents(at)?.action(parent, action, json!({self.argument: text(fields, "project")})).await
    }
}

#[async_trait]
impl Driver for Access {
    /// For a public parent the service says 404, which reads as no members.
    async fn members(&self, at: &Endpoint<'_>, parent: &Object) -> Result<Vec<Json>> {
        let path = format!("{}/{}", member::parents(at)?.path_of(&parent.id), self.list.0);
        at.fetch_list(&path, self.list.1).await
    }

    async fn create(&self, at: &Endpoint<'_>, fields: &Fields) -> Result<Object> {
        self.act(at, self.actions[0], fields).await.map(|_| member::made(at, fields))
    }

    async fn delete(&self, at: &Endpoint<'_>, object: &Object, _: &Fields) -> Result<()> {
        match self.act(at, self.actions[1], &object.fields).await {
            Err(error) if error.is_absence() => Ok(()),
            revoked => revoked.map(drop),
        }
    }
}
