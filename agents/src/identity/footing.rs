//! What the caller's own access rests on.

use stackfleet_schemas::{fields, message::Footing};

use super::membership::{membership, related};
use crate::{
    driver::{Endpoint, read},
    openstack::{Client, Result},
};

pub async fn footing(client: &Client, region: &str) -> Result<Footing> {
    let at = Endpoint::named(client, region, "role_assignment", None)?;
    let caller = client.caller().await?;
    let groups = related(&at, "users", &caller.user, "groups").await?;

    let mut footing = Footing::default();
    footing.revoking.extend(groups.iter().chain([&caller.user]).cloned());
    footing.vital.insert(caller.user.clone());
    let Some(project) = caller.project else {
        // Any of the groups may hold the role on the domain or the system.
        footing.vital.extend(groups.iter().flat_map(|group| [membership(group, &caller.user).id, group.clone()]));
        return Ok(footing);
    };
    for grant in read::matching(&at, &[&fields([("project", project.as_str())])]).await? {
        let group = grant.text("group");
        if footing.revoking.contains(group) {
            footing.vital.extend([membership(group, &caller.user).id, group.to_owned(), grant.id.clone()]);
        } else if grant.text("user") == caller.user {
            footing.vital.insert(grant.id);
        }
    }
    footing.vital.insert(project);
    Ok(footing)
}
