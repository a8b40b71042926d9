//! `stackfleet inventory`: the stack's servers, for Ansible.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Context;
use itertools::Itertools;
use stackfleet_schemas::{Fields, Json, KindRef, Object, fields, items, json, kinds, message::Question, plain};

use super::session::{Job, Session};
use crate::{
    Exit,
    cli::InventoryArgs,
    observed::{Observed, Questions},
    report,
    settings::Settings,
};

#[derive(Default)]
struct Inventory {
    hosts: BTreeMap<String, Json>,
    groups: BTreeMap<String, BTreeSet<String>>,
}

pub async fn inventory(args: &InventoryArgs, settings: &Settings) -> anyhow::Result<Exit> {
    let mut job = Job::as_is(&args.config, settings, |resource| resource.kind.name == "server").await?;
    job.config.desired.outputs.clear();
    let session = Session::look(settings, &job, false).await?;
    let objects = session.plan(&job).await?.objects;
    let servers = objects
        .iter()
        .filter(|(kind, ..)| kind.name == "server")
        .map(|(_, region, server)| (region.as_str(), server))
        .collect_vec();
    let inventory = Surroundings::read(&session, &servers).await?.inventory(&servers);

    report::print(&report::escaped(match (&args.host, args.list) {
        (Some(host), _) => format!("{:#}\n", as_text(inventory.hosts.get(host).unwrap_or(&json!({})))),
        (None, true) => format!("{:#}\n", inventory.dynamic()),
        (None, false) => inventory.file(),
    }))?;
    Ok(Exit::Success)
}

/// The servers' projects, networks and floating IPs, whoever made them.
struct Surroundings {
    observed: Observed,
    home: String,
    kinds: [KindRef; 3],
}

impl Surroundings {
    async fn read(session: &Session, servers: &[(&str, &Object)]) -> anyhow::Result<Self> {
        let kind = |name| kinds::named(name).with_context(|| format!("no kind is named {name}"));
        let kinds @ [project, network, floating_ip] = [kind("project")?, kind("network")?, kind("floating_ip")?];
        let home = session.hands.cloud.place.region.clone();
        let mut questions = Questions::new();
        for (region, server) in servers {
            questions
                .entry(home.clone())
                .or_default()
                .insert(Question::ById(project, server.text("project").to_owned()));
            for nic in items(server.get("networks")) {
                let asked = [
                    Question::ById(network, plain(&nic["network"])),
                    Question::Matching(floating_ip, fields([("port", nic["port"].clone())])),
                ];
                questions.entry((*region).to_owned()).or_default().extend(asked);
            }
        }
        let mut observed = Observed::default();
        session.hands.observe(questions, &mut observed).await?;
        Ok(Self { observed, home, kinds })
    }

    fn inventory(&self, servers: &[(&str, &Object)]) -> Inventory {
        let [project, network, floating_ip] = self.kinds;
        let name = |kind, region: &str, id: &str| {
            self.observed.object(kind, region, id).map_or(id, |object| object.text("name")).to_owned()
        };
        let regions = servers.iter().map(|(region, _)| region).unique();
        let floating: BTreeMap<&str, &Json> = regions
            .flat_map(|region| self.observed.objects(floating_ip, region))
            .map(|each| (each.text("port"), each.get("address")))
            .collect();
        let namesakes = servers.iter().counts_by(|(_, server)| host_name(server.text("name")));

        let mut inventory = Inventory::default();
        for (region, server) in servers {
            let project = name(project, &self.home, server.text("project"));
            let own = host_name(server.text("name"));
            let qualified = [format!("{own}.{}", host_name(&project)), format!("{own}.{}", server.id)];
            let host = if namesakes[&own] == 1 {
                own
            } else {
                qualified.into_iter().find(|each| !inventory.hosts.contains_key(each)).unwrap_or_default()
            };

            let nics = items(server.get("networks"));
            let ports = [server.get("port")].into_iter().chain(nics.iter().map(|nic| &nic["port"]));
            let public = ports.filter_map(|port| floating.get(port.as_str()?).copied()).next();
            let address = public
                .into_iter()
                .chain(["access_ip_v4", "access_ip_v6"].map(|field| server.get(field)))
                .find(|each| each.is_string());
            let networks = nics.iter().map(|nic| name(network, region, &plain(&nic["network"]))).collect_vec();
            let metadata = server.get("metadata").as_object().cloned().unwrap_or_default();

            let labels = metadata.iter().map(|(key, value)| format!("meta_{key}_{}", plain(value)));
            let groups = networks
                .iter()
                .map(|network| format!("network_{network}"))
                .chain(labels)
                .chain([format!("project_{project}")]);
            groups
                .for_each(|group| drop(inventory.groups.entry(keeping(&group, "")).or_default().replace(host.clone())));
            let details = json!({
                "id": server.id, "name": server.get("name"), "project": project, "region": region, "networks": networks,
                "fixed_ip": server.get("access_ip_v4"), "floating_ip": public, "metadata": metadata, "tags": server.get("tags"),
            });
            let variables: Fields = fields(
                address.map(|address| ("ansible_host", address.clone())).into_iter().chain([("openstack", details)]),
            );
            inventory.hosts.insert(host, variables.into());
        }
        inventory
    }
}

/// `text` with `_` for anything but letters, digits and `others`.
fn keeping(text: &str, others: &str) -> String {
    text.chars().map(|c| if c.is_alphanumeric() || others.contains(c) { c } else { '_' }).collect()
}

/// Ansible reads ranges, ports and patterns into a host's name, and `ssh` reads a leading dash as an option.
fn host_name(name: &str) -> String {
    let name = keeping(name, "-.");
    if name.starts_with('-') { format!("_{name}") } else { name }
}

/// Ansible would evaluate `{{ }}` in any text that is not marked as unsafe.
fn as_text(value: &Json) -> Json {
    match value {
        Json::String(text) if text.contains('{') => json!({"__ansible_unsafe": text}),
        Json::Array(elements) => elements.iter().map(as_text).collect(),
        Json::Object(entries) => entries.iter().map(|(key, each)| (key, as_text(each))).collect(),
        other => other.clone(),
    }
}

/// The same in YAML, of which JSON is a part.
fn as_yaml(value: &Json) -> String {
    match value {
        Json::String(text) if text.contains('{') => format!("!unsafe {value}"),
        Json::Array(elements) => format!("[{}]", elements.iter().map(as_yaml).join(", ")),
        Json::Object(entries) => {
            format!("{{{}}}", entries.iter().map(|(key, each)| format!("{}: {}", json!(key), as_yaml(each))).join(", "))
        }
        other => other.to_string(),
    }
}

impl Inventory {
    fn dynamic(&self) -> Json {
        let groups = self.groups.iter().map(|(group, hosts)| (group.as_str(), json!({"hosts": hosts})));
        groups.chain([("_meta", json!({"hostvars": as_text(&json!(self.hosts))}))]).collect()
    }

    fn file(&self) -> String {
        let hosts = self.hosts.iter().map(|(host, variables)| format!("    {}: {}\n", json!(host), as_yaml(variables)));
        let members = |hosts: &BTreeSet<String>| hosts.iter().map(|host| format!("{}: {{}}", json!(host))).join(", ");
        let groups = self
            .groups
            .iter()
            .map(|(group, hosts)| format!("    {}: {{hosts: {{{}}}}}\n", json!(group), members(hosts)));
        format!("all:\n  hosts:\n{}  children:\n{}", hosts.collect::<String>(), groups.collect::<String>())
    }
}
