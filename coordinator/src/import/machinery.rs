//! What belongs to the cloud itself, so that a config would not declare it.

use std::collections::HashSet;

use stackfleet_schemas::{Api, Json, items, kinds::barbican::id_in, message::Footing};

use super::{
    Handle,
    inventory::{Inventory, Item},
    tidy,
};

/// The names that installers give to the services' own projects and domains.
const SERVICE_PROJECTS: &[&str] = &["service", "services"];
const SERVICE_DOMAINS: &[&str] = &["service_domain", "heat", "heat_stack", "heat_user_domain", "magnum"];

/// The roles that Keystone starts with, and those that the other services' installers add.
pub const BOOTSTRAP_ROLES: &[&str] = &["admin", "manager", "member", "reader", "service"];
const STOCK_ROLES: &[&str] = &["_member_", "audit", "creator", "observer", "rating", "ResellerAdmin"];
const STOCK_ROLE_PREFIXES: &[&str] = &["heat_stack_", "key-manager:", "load-balancer_"];

/// OpenStack's services that no kind uses.
#[rustfmt::skip]
const OTHER_SERVICES: &[&str] = &[
    "alarming", "baremetal-introspection", "cloudformation", "database", "instance-ha", "metric", "object-store",
    "orchestration", "placement", "reservation", "share", "workflowv2",
];

const SERVICE_PORT_OWNERS: &[&str] = &["baremetal:", "manila:", "network:", "octavia"];

/// Why the cloud has an object.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Part {
    /// It comes with the cloud, or the caller depends on it. A config can manage it, if asked to.
    Fixture,
    /// A service makes and removes it along with another object, so declaring both would make it twice.
    ByProduct,
}

pub struct Machinery<'a> {
    /// The services' own projects, users and domains.
    accounts: HashSet<Handle<'a>>,
}

fn is_stock_role(name: &str) -> bool {
    BOOTSTRAP_ROLES.contains(&name)
        || STOCK_ROLES.contains(&name)
        || STOCK_ROLE_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

impl<'a> Machinery<'a> {
    pub fn new(inventory: &'a Inventory) -> Self {
        let named = |kind, names: &'static [&str]| inventory.of(kind).filter(move |item| names.contains(&item.name()));
        let homes = named("project", SERVICE_PROJECTS).chain(named("domain", SERVICE_DOMAINS));
        let mut accounts: HashSet<_> = homes.map(Item::handle).collect();
        let serves = |grant: &Item<'_>| {
            grant.target("role").is_some_and(|role| role.name() == "service")
                || grant.target("project").is_some_and(|project| SERVICE_PROJECTS.contains(&project.name()))
        };
        let users = inventory.of("role_assignment").filter(serves).filter_map(|grant| grant.target("user"));
        accounts.extend(users.filter(|user| user.object.id != inventory.caller.user).map(Item::handle));
        Self { accounts }
    }

    pub fn part(&self, item: Item<'a>) -> Option<Part> {
        if is_by_product(item) {
            Some(Part::ByProduct)
        } else {
            (self.is_services(item) || self.is_fixture(item)).then_some(Part::Fixture)
        }
    }

    /// Whether it is a service's account, or lies in one.
    fn is_services(&self, item: Item<'a>) -> bool {
        let owners = ["project", "domain", "user"].into_iter().filter_map(|field| item.target(field));
        // Access that a service was given to someone's project, network or flavor is that object's.
        let is_link = item.scopes().count() > 1 && item.kind.field("name").is_none();
        self.accounts.contains(&item.handle())
            || owners.filter(|_| !is_link).chain(item.parent()).any(|owner| self.is_services(owner))
    }

    fn is_fixture(&self, item: Item<'a>) -> bool {
        let Inventory { caller, footing: Footing { vital, .. }, .. } = item.inventory;
        let id = item.object.id.as_str();
        match item.kind.name {
            "user" => id == caller.user,
            "project" => Some(id) == caller.project.as_deref(),
            "group" | "membership" => vital.contains(id),
            "role_assignment" => {
                vital.contains(id) || item.scopes().all(|end| end.kind.name == "role" || self.part(end).is_some())
            }
            "domain" => id == "default" || id == caller.domain,
            "role" => is_stock_role(item.name()),
            // The caller may have logged in with it.
            "application_credential" => true,
            "service" => {
                let ours = Api::ALL.into_iter().flat_map(|api| api.traits().types);
                ours.chain(OTHER_SERVICES).any(|each| *each == item.text("type"))
            }
            "endpoint" => item.parent().is_some_and(|service| self.is_fixture(service)),
            "volume_type" => item.name() == "__DEFAULT__",
            _ => is_made_on_demand(item),
        }
    }
}

/// Such as a project's default security group. Declaring it calls it up.
pub fn is_made_on_demand(item: Item<'_>) -> bool {
    item.kind.swept_with.is_some() && item.kind.is_machinery(&item.object.fields)
}

fn is_by_product(item: Item<'_>) -> bool {
    let is_marked = item.kind.is_machinery(&item.object.fields) && !is_made_on_demand(item);
    let is_own = match item.kind.name {
        "port" => is_marked || is_service_port(item),
        "segment" => item.name().is_empty(),
        "security_group" => item.name().strip_prefix("lb-").is_some_and(tidy::is_uuid),
        "security_group_rule" => is_marked && item.parent().is_some_and(tidy::has_default_rules),
        // Sharing with everyone is the `shared` flag, where there is one.
        "rbac_policy" => is_marked && item.scopes().any(|shared| shared.kind.field("shared").is_some()),
        "secret" | "secret_container" => is_ordered(item),
        // Platform9 keeps an aggregate for each of its clusters.
        "aggregate" => item.inventory.of("cluster").any(|cluster| cluster.name() == item.name()),
        // Once a zone has changed hands, these are only history.
        "dns_transfer_request" => item.text("state") != "ACTIVE",
        "dns_transfer_acceptance" => true,
        "volume" => item.referrers("server").next().is_some(),
        "volume_attachment" => item.parent().is_some_and(|server| {
            tidy::block_devices(server).iter().any(|volume| volume.object.id == item.text("volume"))
        }),
        _ => is_marked,
    };
    is_own || item.parent().is_some_and(is_by_product)
}

/// Whether an order generated the secret, or the container that it is in.
fn is_ordered(item: Item<'_>) -> bool {
    let made =
        |order: Item<'_>| ["secret_ref", "container_ref"].iter().any(|url| id_in(order.get(url)) == item.object.id);
    item.inventory.of("secret_order").any(made) || item.referrers("secret_container").any(is_ordered)
}

fn is_service_port(port: Item<'_>) -> bool {
    let owner = port.text("device_owner").to_lowercase();
    if owner.starts_with("compute:") {
        // The server stands for its first port, and has no place for a port's own settings.
        let settings = ["name", "description", "tags", "allowed_address_pairs", "extra_dhcp_options", "qos_policy"];
        let is_plain =
            settings.iter().all(|field| tidy::is_empty(port.get(field))) && port.text("vnic_type") == "normal";
        let is_first = |server: Item<'_>| {
            items(server.get("networks")).first().map(|nic| &nic["port"]) == Some(&Json::from(port.object.id.as_str()))
        };
        let needs_a_key = |referrer: Item<'_>| match referrer.kind.name {
            "server" => false,
            _ => referrer.kind.field("server").is_none() || !port.referrers("server").any(is_first),
        };
        return is_plain && !port.all_referrers().any(needs_a_key);
    }
    // A router can be given a port that was made beforehand.
    let is_handed_over = port.referrers("router_interface").next().is_some() && !port.name().is_empty();
    SERVICE_PORT_OWNERS.iter().any(|prefix| owner.starts_with(prefix)) && !is_handed_over
}
