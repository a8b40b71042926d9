//! The identity agent's odd kinds.

mod barbican;
mod credentials;
mod domain;
mod footing;
mod guarded;
mod identity_provider;
mod limit;
mod membership;
mod rating;
mod role_assignment;

use std::time::Duration;

pub use footing::footing;
use stackfleet_schemas::KindRef;

use crate::{
    driver::{Driver, Endpoint},
    openstack::{Request, Result, retry::Retry},
};

pub fn driver(kind: KindRef) -> Option<&'static dyn Driver> {
    match kind.name {
        "project" => Some(&guarded::Guarded::Project),
        "user" => Some(&guarded::Guarded::User),
        "role" => Some(&guarded::Guarded::Role),
        "domain" => Some(&domain::Domain),
        "application_credential" => Some(&credentials::Application),
        "ec2_credential" => Some(&credentials::Ec2),
        "limit" | "registered_limit" => Some(&limit::Limit),
        "identity_provider" => Some(&identity_provider::IdentityProvider),
        "membership" => Some(&membership::Membership),
        "role_assignment" => Some(&role_assignment::RoleAssignment),
        "secret" => Some(&barbican::Barbican { url: "secret_ref" }),
        "secret_container" => Some(&barbican::Barbican { url: "container_ref" }),
        "secret_order" => Some(&barbican::Barbican { url: "order_ref" }),
        "rating_field" | "rating_mapping" | "rating_threshold" => Some(&rating::Rating),
        _ => None,
    }
}

/// A replica or a cache can deny a fresh grant for this long.
const GRANT_LAG: Duration = Duration::from_millis(1500);

/// Whether the grant at `path` exists. A no must hold for a while to be believed.
async fn grant_exists(at: &Endpoint<'_>, path: &str) -> Result<bool> {
    let mut retry = Retry::new();
    while at.service.send_if_present(Request::get(path)).await?.is_none() {
        if !retry.within(GRANT_LAG).await {
            return Ok(false);
        }
    }
    Ok(true)
}
