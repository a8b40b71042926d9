//! The calls that create and read tenants.

use std::{collections::HashMap, sync::LazyLock};

use serde_json::{Value, json};

use crate::table::{Row, Table};

const SERVICES: [&str; 4] = ["identity", "network", "compute", "block-storage"];
const GROUPS: &str = "network/security-groups";
const RULES: &str = "network/security-group-rules";

/// By table: what a service adds to a new object.
static DEFAULTS: LazyLock<Value> =
    LazyLock::new(|| serde_json::from_str(include_str!("defaults.json")).unwrap_or_default());

#[derive(Default)]
pub struct Cloud {
    token: String,
    /// By service and path, as in `network/routers`.
    tables: HashMap<String, Table>,
    made: u64,
}

impl Cloud {
    pub fn new(address: &str) -> Self {
        let catalog = SERVICES.map(|service| {
            let endpoint =
                json!({"interface": "public", "region_id": "RegionOne", "url": format!("{address}/{service}")});
            json!({"id": service, "type": service, "endpoints": [endpoint]})
        });
        let admin = json!({"id": "admin", "name": "admin"});
        let token = json!({"token": {"user": admin, "project": admin, "roles": [admin], "catalog": catalog}});
        let mut cloud = Self { token: token.to_string(), ..Self::default() };
        cloud.create("identity/roles", json!({"name": "member", "domain_id": null}));
        cloud.create("identity/roles", json!({"name": "reader", "domain_id": null}));
        cloud.create("network/networks", json!({"name": "public", "project_id": "admin", "router:external": true}));
        cloud
    }

    /// `None` if there is no such thing.
    pub fn answer(&mut self, method: &str, target: &str, mut body: Value) -> Option<String> {
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let parts: Vec<&str> = path.split('/').filter(|part| !part.is_empty()).collect();
        let [service, _version, collection, ref rest @ ..] = parts[..] else {
            return Some(json!({"version": {"version": "2.100"}}).to_string());
        };
        let (table, plural) = (&format!("{service}/{collection}"), &collection.replace('-', "_"));
        let singular = plural.trim_start_matches("os_").trim_end_matches('s');
        let one = |text: &str| format!("{{\"{singular}\":{text}}}");
        Some(match (method, collection, rest) {
            ("POST", "auth", _) => self.token.clone(),
            ("GET", "quotas" | "os-quota-sets", [_, "default" | "defaults"]) => one(&DEFAULTS[table].to_string()),
            ("GET", "quotas" | "os-quota-sets", [project, ..]) => {
                match self.table(table).having("id", project).next() {
                    Some(own) => one(&own.text),
                    None => one(&DEFAULTS[table].to_string()),
                }
            }
            ("PUT", "quotas" | "os-quota-sets", [project]) => {
                let mut limits = body[singular].take();
                (limits["id"], limits["project_id"]) = (json!(project), json!(project));
                one(&self.create(table, limits))
            }
            ("PUT", "groups", [group, "users", user]) => {
                self.table(&format!("members of {group}")).put(&json!({"id": user}));
                String::new()
            }
            ("GET", "groups", [group, "users"]) => list("users", self.table(&format!("members of {group}")).list("")),
            ("PUT", "projects", [project, "groups", group, "roles", role]) => {
                let grant =
                    json!({"scope": {"project": {"id": project}}, "group": {"id": group}, "role": {"id": role}});
                self.create("identity/role_assignments", grant)
            }
            ("PUT", "routers", [router, "add_router_interface"]) => {
                let port = self.new_id();
                self.create("network/ports", json!({"id": port, "device_id": router, "fixed_ips": [body]}));
                json!({"port_id": port, "subnet_id": body["subnet_id"]}).to_string()
            }
            ("POST", "flavors", [id, "os-extra_specs"]) => {
                let mut flavor: Value = serde_json::from_str(&self.table(table).having("id", id).next()?.text).ok()?;
                flavor["extra_specs"] = body["extra_specs"].take();
                self.create(table, flavor)
            }
            ("POST", _, []) => match body[plural].take() {
                Value::Array(batch) => {
                    let made: Vec<String> = batch.into_iter().map(|object| self.create(table, object)).collect();
                    format!("{{\"{plural}\":[{}]}}", made.join(","))
                }
                _ => one(&self.create(table, body[singular].take())),
            },
            ("GET", "security-groups", []) => self.groups_with_rules(query),
            ("GET", _, [] | ["detail"]) => list(plural, self.table(table).list(query)),
            ("GET", _, [id]) => one(&self.table(table).having("id", id).next()?.text),
            _ => return None,
        })
    }

    fn table(&mut self, name: &str) -> &mut Table {
        self.tables.entry(name.to_owned()).or_default()
    }

    /// As long as a UUID, and in no order.
    fn new_id(&mut self) -> String {
        self.made += 1;
        format!("{:08x}-0000-4000-8000-{:012x}", self.made.wrapping_mul(0x9e37_79b1) as u32, self.made)
    }

    fn create(&mut self, table: &str, mut object: Value) -> String {
        if object["id"].is_null() {
            object["id"] = self.new_id().into();
        }
        for (key, default) in DEFAULTS[table].as_object().into_iter().flatten() {
            if object.get(key).is_none() {
                object[key] = default.clone();
            }
        }
        if table == GROUPS {
            for ethertype in ["IPv4", "IPv6"] {
                let (group, project) = (&object["id"], &object["project_id"]);
                let rule = json!({"security_group_id": group, "project_id": project, "direction": "egress", "ethertype": ethertype});
                self.create(RULES, rule);
            }
        }
        self.table(table).put(&object).to_owned()
    }

    fn groups_with_rules(&self, query: &str) -> String {
        let groups = self.tables.get(GROUPS).map(|groups| groups.list(query)).unwrap_or_default();
        let with_rules = |group: &Row| {
            let rules =
                self.tables.get(RULES).into_iter().flat_map(|rules| rules.having("security_group_id", &group.id));
            format!("{},{}", &group.text[..group.text.len() - 1], &list("security_group_rules", rules.collect())[1..])
        };
        format!("{{\"security_groups\":[{}]}}", groups.into_iter().map(with_rules).collect::<Vec<_>>().join(","))
    }
}

fn list(key: &str, rows: Vec<&Row>) -> String {
    format!("{{\"{key}\":[{}]}}", rows.iter().map(|row| row.text.as_str()).collect::<Vec<_>>().join(","))
}
