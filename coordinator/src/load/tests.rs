use stackfleet_schemas::{Json, json};

use super::*;

pub fn load_files(files: &[(&str, &str)], values: &[(&str, &str)]) -> Result<Config, String> {
    let folder = tempfile::tempdir().unwrap();
    for (path, text) in files.iter().map(|(name, text)| (folder.path().join(name), text)) {
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    let values = values.iter().map(|(name, value)| ((*name).to_owned(), (*value).to_owned())).collect();
    load(folder.path(), &Variables { values, files: Vec::new() }).map_err(|error| {
        anstream::adapter::strip_str(&format!("{error:#}"))
            .to_string()
            .replace(&format!("{}/", folder.path().display()), "")
    })
}

/// The known fields of each declared resource, by address.
pub fn fields_of(config: &Config) -> Json {
    let declared = config.desired.resources.iter().filter(|resource| resource.lookup.is_none());
    let known = |resource: &crate::model::Resource| -> Json {
        resource.fields.iter().filter_map(|(name, term)| Some((name.as_str(), term.known()?.clone()))).collect()
    };
    declared.map(|resource| (resource.address.to_string(), known(resource))).collect()
}

fn loaded(text: &str) -> Json {
    fields_of(&load_files(&[("a.yaml", text)], &[]).unwrap_or_else(|errors| panic!("{errors}")))
}

fn errors(text: &str) -> String {
    load_files(&[("a.yaml", text)], &[]).err().unwrap()
}

#[test]
fn every_mistake_is_reported_in_one_pass_at_its_place() {
    let shown = errors("netwroks: {}\nnetworks:\n  a: {mtuu: 1, shared: maybe}\n  a: {}\nflavors: {f: {ram: 1}}\n");
    let expected = "\
error: there is no section `netwroks`
 --> a.yaml:1:1
  |
1 | netwroks: {}
  | ^^^^^^^^
  |
  = help: did you mean `networks`?";
    assert!(shown.starts_with(expected), "{shown}");
    for part in [
        "did you mean `mtu`?",
        "a.yaml:3:24",
        "expected true or false",
        "`networks.a` is declared twice",
        "needs `vcpus` and `disk`",
    ] {
        assert!(shown.contains(part), "{part} in\n{shown}");
    }
    assert_eq!(shown.matches("error:").count(), 5);
}

#[test]
fn an_existing_entry_may_nest_in_a_parent_that_is_no_part_of_its_identity() {
    assert_eq!(loaded("cluster_blueprints: {b: {existing: true, host_configs: {h: {existing: true}}}}"), json!({}));
}

#[test]
fn each_kind_of_mistake_names_its_cause() {
    for (text, cause) in [
        ("a: [", "not valid YAML"),
        ("groups: {g: {for_each: [{Name: a}], name: '{{ item.name }}'}}", "`item` has no `name`; it has: Name"),
        ("groups: {g: {for_each: [{name: }], name: '{{ item.name }}-staff'}}", "a value in this text is empty"),
        ("groups:\n  g: \"Physics\" – staff", "not valid YAML"),
        ("security_groups:\n  g:\n    rules:\n      - # {protocol: tcp}\n", "is empty"),
        ("role_assignments: [{role: , user: u, project: p}]", "needs `role`"),
        ("servers: {s: {flavor: f, networks: [n]}}", "needs `image` or `block_devices`"),
        ("floating_ips: {a: {pool: p, port: p, server: s}}", "give only one of them"),
        ("images: {i: {disk_format: raw, container_format: bare, local_file_path: nowhere}}", "cannot read nowhere"),
        ("commands: {c: {command: echo hello}}", "no shell splits them"),
        ("groups: {g: {{ x }}}", "quote a key or value"),
        ("users: {u: {password: !env STACKFLEET_NO_SUCH}}", "the environment has no `STACKFLEET_NO_SUCH`"),
        ("users: {u: {password: !file nowhere}}", "cannot read nowhere"),
        ("users: {u: {email: !vault x}}", "unknown tag `!vault`"),
        ("networks: {a: {name: x}, b: {name: x}}", "describe the same network"),
        ("networks: {a: {project: p, tenant_id: q}}", "`tenant_id` is given twice"),
        ("networks: {a: {subnets: {s: {cidr: 10.0.0.0/33}}}}", "expected a CIDR"),
        ("networks: {a: {subnets: {s: {cidr: 10.0.0.0/24, project: p}}}}", "takes it from its network"),
        ("networks: {a: {existing: true, mtu: 1}}", "cannot be set on an existing network"),
        (
            "networks: {a: {depends_on: networks.b}, b: {depends_on: networks.a}}",
            "`networks.a` needs `networks.b` needs",
        ),
        ("role_assignments: [{role: r, project: p}]", "exactly one of `group`, `user`"),
        ("flavors: {f: {ram: 1, vcpus: 1, disk: 1, projects: [p]}}", "needs `is_public: false`"),
        ("security_groups: {g: {rules: [{protocol: tcp}, {protocol: 6}]}}", "describe the same security group rule"),
        ("groups: {g: '{{ groups.h.id }}'}", "`groups` has no `h`"),
        ("vars: {a: '{{ b }}', b: '{{ a }}'}", "defined in a circle"),
        ("vars: {region: x}\ngroups: {g: '{{ regoin }}'}", "did you mean `region`?"),
    ] {
        assert!(errors(text).contains(cause), "{text}\n{}", errors(text));
    }
}

#[test]
fn scalars_keep_their_spelling() {
    let config = loaded(
        "flavors: {24.10: {flavor_id: 007, ram: '512', vcpus: 1, disk: 0, extra_specs: {a: True, b: 1.50, c: no, d: 1e3}}}",
    );
    let specs = json!({"a": "True", "b": "1.50", "c": "no", "d": "1e3"});
    assert_eq!(
        config,
        json!({"flavors[\"24.10\"]": {"name": "24.10", "flavor_id": "007", "ram": 512, "vcpus": 1, "disk": 0, "extra_specs": specs}})
    );
}

#[test]
fn a_folder_merges_and_files_as_people_save_them_read_alike() {
    let files = [
        (
            "a.yaml",
            "\u{feff}stack: s\r\ngroups:\r\n  g: Ünï\r\n---\r\nrole_assignments: [{role: r, group: g, project: p}]\r\n",
        ),
        (
            "b.YML",
            "role_assignments: [{project: p, group: g, role: r}, {role: r, user: {name: u, domain: d}, project: p}]",
        ),
        ("clouds.yaml", "clouds: {}"),
        ("empty.yaml", "# nothing\n"),
    ];
    let config = load_files(&files, &[]).unwrap();
    assert_eq!(config.origin.stack, "s");
    let grants =
        ["role=r,group=g,project=p", "role=r,user=u@d,project=p"].map(|key| format!("role_assignments[\"{key}\"]"));
    assert_eq!(
        fields_of(&config),
        json!({"groups.g": {"name": "g", "description": "Ünï"}, &grants[0]: {}, &grants[1]: {}})
    );
}

#[test]
fn one_anchor_serves_hundreds_of_entries() {
    let projects =
        (0..300).map(|number| format!("  p{number}: {{compute_quota: {{<<: *small, ram: {number}}}}}\n")).join("");
    let config = loaded(&format!("x-quota: &small {{cores: 4, ram: 1}}\nprojects:\n{projects}"));
    assert_eq!(config["projects.p299.compute_quota"], json!({"cores": 4, "ram": 299}));
}

#[test]
fn text_from_outside_is_never_evaluated() {
    let config =
        "vars: {a: !file text, b: x}\ngroups: {f: !file text, v: '{{ a }}', flag: '{{ b }}', raw: !raw '{{ 1 }}'}";
    let config = fields_of(&load_files(&[("a.yaml", config), ("text", "{{ 1 }}")], &[("b", "{{ 1 }}")]).unwrap());
    assert!(config.as_object().unwrap().values().all(|group| group["description"] == "{{ 1 }}"), "{config}");
}

#[test]
fn for_each_repeats_a_file_an_entry_and_a_list_element() {
    let tenant = r#"
vars: {ports: [22], base: 10.0.0.0/16}
for_each: !csv tenants.csv
as: tenant
networks:
  "{{ tenant.name }}":
    subnets:
      "{{ item.key }}": {for_each: {front: 0, back: 1}, cidr: "{{ cidrsubnet(base, 8, 2 * (tenant.number|int) + item.value) }}"}
security_groups:
  "{{ tenant.name }}":
    description: "{{ tenant.note }}"
    rules: [{for_each: "{{ ports }}", protocol: tcp, port_range_min: "{{ item }}", port_range_max: "{{ item }}"}]
"#;
    let files = [("a.yaml", tenant), ("tenants.csv", "name,number,note\nx,0,\ny,1,Second\n")];
    let config = fields_of(&load_files(&files, &[("ports", "[80, 443]")]).unwrap());
    assert_eq!(config["networks.y.subnets.back"]["cidr"], "10.0.3.0/24");
    assert_eq!(
        (&config["security_groups.x"], &config["security_groups.y"]["description"]),
        (&json!({"name": "x"}), &json!("Second"))
    );
    assert_eq!(config.as_object().unwrap().len(), 2 * (1 + 2 + 1 + 2));
}

#[test]
fn an_expression_needs_only_what_it_uses_unless_it_branches() {
    let needs = |expression: &str| {
        let text = format!("vars: {{which: b}}\nnetworks: {{a: , b: , c: }}\ngroups: {{g: \"{expression}\"}}");
        let config = load_files(&[("a.yaml", &text)], &[]).unwrap();
        let group = config.desired.resources.iter().find(|resource| resource.kind.name == "group").unwrap();
        group.needs().unique().sorted().join(" ")
    };
    assert_eq!(needs("{{ networks[which].mtu }}"), "networks.b");
    assert_eq!(
        needs("{{ networks.a.id if networks.b.shared else networks.c.id }}"),
        "networks.a networks.b networks.c"
    );
}

#[test]
fn a_password_among_a_maps_keys_is_not_rendered() {
    let text = "baremetal_nodes:\n  n: {driver: ipmi, driver_info: {ipmi_address: bmc, snmp_community: hunter2}}";
    let shown = load_files(&[("a.yaml", text)], &[]).unwrap().render().unwrap();
    assert!(shown.contains("bmc") && !shown.contains("hunter2"), "{shown}");
    assert!(!errors(&text.replace("driver:", "drivr:")).contains("hunter2"));
}
