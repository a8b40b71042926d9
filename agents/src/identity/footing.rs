//! What the caller's own access rests on.

use std::collections::BTreeSet;

use stackfleet_schemas::{fields, message::Footing};

use super::{
    guarded::is_kept_from_members,
    membership::{membership, related},
    role_assignment,
};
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
    footing.reachable = reachable(&at, &footing).await?;
    let Some(project) = caller.project else {
        // Any of the groups may hold the role on the domain or the system.
        footing.vital.extend(groups.iter().flat_map(|group| [membership(group, &caller.user).id, group.clone()]));
        return Ok(footing);
    };
    let grants = match read::matching(&at, &[&fields([("project", project.as_str())])]).await {
        // Whoever may not read the grants may not revoke them either.
        Err(error) if is_kept_from_members(&at, &error).await? => Vec::new(),
        grants => grants?,
    };
    for grant in grants {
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

async fn reachable(at: &Endpoint<'_>, footing: &Footing) -> Result<BTreeSet<String>> {
    let projects = at.fetch_list("auth/projects", "projects").await?;
    let mut reachable: BTreeSet<String> =
        projects.iter().filter_map(|project| project["id"].as_str().map(str::to_owned)).collect();
    if at.service.client.is_admin().await? {
        let inherited =
            at.fetch_list("role_assignments?scope.OS-INHERIT:inherited_to=projects", "role_assignments").await?;
        let ours = |grant: &stackfleet_schemas::Object| {
            ["user", "group"].iter().any(|holder| footing.revoking.contains(grant.text(holder)))
        };
        reachable.extend(
            inherited
                .iter()
                .filter_map(role_assignment::decode)
                .filter(ours)
                .map(|grant| grant.text("domain").to_owned()),
        );
    }
    Ok(reachable)
}
