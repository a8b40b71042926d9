//! Projects, users and roles. Only an admin may read them all, and yet a project's members must name some.

use async_trait::async_trait;
use stackfleet_schemas::{Fields, Object, json};

use crate::{
    driver::{Driver, Endpoint, read, rest, wire},
    openstack::{Error, Result},
};

pub enum Guarded {
    Project,
    User,
    Role,
}

pub async fn is_kept_from_members(at: &Endpoint<'_>, error: &Error) -> Result<bool> {
    Ok(error.status() == Some(403) && !at.service.client.is_admin().await?)
}

/// Keystone's own IDs are UUIDs, and those of LDAP's users are SHA-256 digests.
fn is_id(text: &str) -> bool {
    uuid::Uuid::try_parse(text).is_ok() || (text.len() == 64 && text.bytes().all(|digit| digit.is_ascii_hexdigit()))
}

impl Guarded {
    /// What anyone may know: the projects that they have a role in, themselves, and the roles that they hold.
    async fn callers_own(&self, at: &Endpoint<'_>) -> Result<Vec<Object>> {
        let client = at.service.client;
        match self {
            Self::Project => wire::decode_all(at, at.fetch_list("auth/projects", "projects").await?),
            Self::User => Ok(Vec::from_iter(rest::get(at, &client.caller().await?.user).await?)),
            Self::Role => {
                let roles = client.roles().await?;
                roles.iter().map(|(id, name)| wire::decode(at, json!({"id": id, "name": name}))).collect()
            }
        }
    }
}

#[async_trait]
impl Driver for Guarded {
    async fn list(&self, at: &Endpoint<'_>, patterns: &[&Fields]) -> Result<Vec<Object>> {
        let refusal = match read::list_matching(at, patterns).await {
            Err(error) if is_kept_from_members(at, &error).await? => error,
            listed => return listed,
        };
        let own = self.callers_own(at).await?;
        let is_answered =
            |pattern: &&Fields| !pattern.is_empty() && own.iter().any(|object| at.kind.matches(pattern, object));
        if matches!(self, Self::Project) || patterns.iter().all(is_answered) { Ok(own) } else { Err(refusal) }
    }

    async fn list_ids(&self, at: &Endpoint<'_>, ids: &[&str]) -> Result<Vec<Object>> {
        match read::list_ids(at, ids).await {
            Err(error) if is_kept_from_members(at, &error).await? => Ok(Vec::new()),
            listed => listed,
        }
    }

    /// A member shares things with others whom they cannot see, so an ID is taken on trust, with no fields.
    async fn get(&self, at: &Endpoint<'_>, id: &str) -> Result<Option<Object>> {
        match rest::get(at, id).await {
            Err(error) if is_kept_from_members(at, &error).await? => {
                Ok(is_id(id).then(|| Object::new(id, Fields::new())))
            }
            found => found,
        }
    }
}
