//! Domains and projects, with each project's users, keypairs and quotas.

use stackfleet_schemas::{Json, fields, plain};

use super::{
    super::{Declaration, machinery::BOOTSTRAP_ROLES, yaml::Yaml},
    Converted, Converter, DEFAULT_DOMAIN,
    item::{Item, Stop},
    variables::Opaque,
};

/// The limits that openstack-config reads from its one flat mapping, by the quota that has each.
#[rustfmt::skip]
const QUOTAS: &[(&str, &[&str])] = &[
    ("compute_quota", &["cores", "instances", "key_pairs", "properties", "ram", "server_group_members", "server_groups"]),
    ("network_quota", &[
        "floating_ips", "floatingip", "network", "port", "rbac_policy", "router", "security_group",
        "security_group_rule", "subnet", "subnetpool",
    ]),
    ("blockstorage_quota", &[
        "backup_gigabytes", "backups", "gigabytes", "per_volume_gigabytes", "snapshots", "volumes", "gigabytes_lvm",
        "snapshots_lvm", "volumes_lvm",
    ]),
    ("load_balancer_quota", &["loadbalancer", "pool"]),
];

pub fn domain(converter: &mut Converter, item: &Item) -> Converted {
    if is_default(item.required("name")?) {
        return Err(Stop::Skip("every cloud has it".into()));
    }
    converter.declare("domain", item.copy(&["name", "description"])?).map(drop)
}

fn is_default(domain: &Json) -> bool {
    domain.is_null() || plain(domain).eq_ignore_ascii_case(DEFAULT_DOMAIN)
}

fn domain_of(converter: &mut Converter, item: &Item, key: &str) -> Converted<Json> {
    if is_default(item.get(key)?) { Ok(DEFAULT_DOMAIN.into()) } else { converter.named_by(item, key, "domain") }
}

pub fn project(converter: &mut Converter, item: &Item) -> Converted {
    let (domain, user_domain) =
        (domain_of(converter, item, "project_domain")?, domain_of(converter, item, "user_domain")?);
    let project = converter.declare("project", item.copy(&["name", "description"])?.with("domain", domain.clone()))?;

    let mut first_user = None;
    converter.within(item, "users", |converter, item| {
        let default_project = Some(project.as_str()).filter(|_| domain == user_domain);
        let user = user(converter, item, &user_domain, default_project)?;
        first_user.get_or_insert(user.clone());
        grants(converter, item, "roles", &user, ("project", project.as_str().into()))?;
        grants(converter, item, "domain_roles", &user, ("domain", user_domain.clone()))
    });
    converter.within(item, "keypairs", |converter, item| {
        let user = first_user.clone().ok_or_else(|| Stop::Skip("its project has no user to own it".into()))?;
        let mut keypair = item.copy(&["name", "public_key"])?.with("user", user);
        keypair.extras.extend(
            item.get("public_key_file")?.as_str().map(|path| ("public_key", Yaml::Tagged("!file", path.to_owned()))),
        );
        converter.declare("keypair", keypair).map(drop)
    });
    converter.within(item, "quotas", |converter, item| quotas(converter, item, &project));
    Ok(())
}

fn user(converter: &mut Converter, item: &Item, domain: &Json, default_project: Option<&str>) -> Converted<String> {
    if item.flag("create_user")? == Some(false) {
        return converter
            .object("user", fields([("name", plain(item.required("name")?).into()), ("domain", domain.clone())]));
    }
    let mut user = item
        .copy(&["name", "description", "email"])?
        .with("domain", domain.clone())
        .with("default_project", default_project);
    let password = item.take("password");
    match (Opaque::tag_of(password), Opaque::within(password)) {
        (Some((tag, text)), _) => user.extras.push(("password", Yaml::Tagged(tag, text))),
        (None, Some(opaque)) => item.skip("password", format!("it {opaque}")),
        (None, None) => {
            item.skip("password", "a password is not written in the clear; bring it in with `!env` or `!file`")
        }
    }
    converter.declare("user", user)
}

fn grants(converter: &mut Converter, item: &Item, key: &str, user: &str, (scope, id): (&str, Json)) -> Converted {
    for name in item.list(key)? {
        // The playbook creates the roles that the cloud lacks.
        let role = match BOOTSTRAP_ROLES.contains(&plain(name).as_str()) {
            true => converter.find("role", name, &[])?,
            false => converter.declare("role", Declaration::default().with("name", name.clone()))?.into(),
        };
        converter.declare(
            "role_assignment",
            Declaration::default().with("role", role).with("user", user).with(scope, id.clone()),
        )?;
    }
    Ok(())
}

fn quotas(converter: &mut Converter, item: &Item, project: &str) -> Converted {
    for (kind, keys) in QUOTAS {
        let mut limits = Json::Null;
        for &key in *keys {
            let slot = match key {
                _ if item.get(key)?.is_null() => continue,
                "floating_ips" => &mut limits["floatingip"],
                "properties" => &mut limits["metadata_items"],
                _ if key.ends_with("_lvm") => &mut limits["volume_type_quota"][key],
                _ => &mut limits[key],
            };
            slot.clone_from(item.take(key));
        }
        if let Json::Object(fields) = limits {
            converter
                .declare(kind, Declaration { fields: fields.into(), extras: Vec::new() }.with("project", project))?;
        }
    }
    Ok(())
}
