use std::fs;

use stackfleet_schemas::json;

use super::*;
use crate::import::tests::{config_of, left_out};

fn try_convert(variables: &str) -> Result<Draft, String> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("all.yml");
    fs::write(&path, variables).unwrap();
    convert(&[path]).map_err(|error| anstream::adapter::strip_str(&format!("{error:#}")).to_string())
}

fn converted(variables: &str) -> (Json, String) {
    let draft = try_convert(variables).unwrap_or_else(|error| panic!("{error}"));
    (config_of(&draft), left_out(&draft))
}

#[test]
fn references_between_variables_are_written_out() {
    let (config, notes) = converted(
        r#"
openstack_flavors: ["{{ small }}", "{{ big_ones }}"]
base: {ram: 512, disk: 1, vcpus: "{{ cores | default(1) }}", swap: "{{ swap | default(omit) }}"}
prefix: m1
small: "{{ base | combine({'name': prefix ~ '.small'}) }}"
big_ones:
  - {name: !unsafe "{{ big }}", ram: "{{ base.ram * 4 }}", disk: 1, vcpus: 2, is_public: no, project: [p], extra_specs: {a: true}}
"#,
    );
    let big = json!({"name": "{{ big }}", "ram": 2048, "vcpus": 2, "disk": 1, "is_public": false, "extra_specs": {"a": "True"}, "projects": ["p"]});
    assert_eq!(config, json!({"flavors": {"m1.small": {"ram": 512, "vcpus": 1, "disk": 1}, "big": big}}));
    assert_eq!(notes, "");
}

#[test]
fn the_playbooks_defaults_are_kept() {
    let (config, _) = converted(
        "
openstack_networks:
  - {name: n, subnets: [{name: a, cidr: 10.0.0.0/24}, {name: b, cidr: 10.1.0.0/24, gateway_ip: 10.1.0.1}]}
openstack_routers:
  - name: r
    network: outside
    interfaces: [{net: n, subnet: b, portip: 10.1.0.1}, {net: n, subnet: a, portip: 10.0.0.7}]
openstack_images: [{name: i, image_url: 'http://127.0.0.1/i'}, {name: j, image_url: 'http://127.0.0.1/j', is_public: false}]
",
    );
    assert_eq!(config["networks"]["n"]["subnets"]["a"], json!({"cidr": "10.0.0.0/24", "no_gateway": true}));
    assert_eq!(config["routers"]["r"], json!({"external_network": "outside", "interfaces": ["b", {"port": "r-a"}]}));
    assert_eq!(config["ports"]["r-a"]["fixed_ips"], json!([{"subnet": "a", "ip_address": "10.0.0.7"}]));
    let image = &config["images"]["i"];
    assert_eq!(
        [&image["visibility"], &image["disk_format"], &image["properties"]["cpu_arch"]],
        ["public", "qcow2", "x86_64"]
    );
    assert_eq!(config["images"]["j"]["visibility"], "private");
}

#[test]
fn a_name_means_the_object_in_the_same_project() {
    let (config, _) = converted(
        "
openstack_security_groups:
  - {name: web, project: a, rules: [{remote_group: db}]}
  - {name: db, project: b}
  - {name: db, project: a}
",
    );
    assert_eq!(config["security_groups"]["web"]["rules"], json!([{"remote_group": "a-db"}]));
}

#[test]
fn no_password_is_written_out() {
    let draft = try_convert(
        r#"
openstack_domains: [{name: ldap}]
openstack_projects:
  - name: p
    project_domain: default
    user_domain: ldap
    quotas: {cores: 1, floating_ips: 2, volumes_lvm: 3, injected_files: 4}
    keypairs: [{name: k, public_key_file: k.pub}]
    users:
      - {name: clear, password: hunter2, roles: [member, auditor]}
      - {name: vault, password: !vault "$ANSIBLE_VAULT;1.1;AES256 6162"}
      - {name: elsewhere, password: "{{ in_the_vault }}"}
      - {name: env, password: "{{ lookup('env', 'PASSWORD') }}"}
      - {name: theirs, create_user: false, domain_roles: [reader]}
"#,
    )
    .unwrap();
    let (text, notes) = (draft.files.values().join(""), left_out(&draft));
    assert!(!(text.clone() + &notes).contains("hunter2") && !text.contains("6162"));
    for expected in [
        "env: {domain: ldap, password: !env PASSWORD}",
        "k: {user: clear, public_key: !file k.pub}",
        "{role: [auditor, member], user: clear, project: p}",
        "user: {name: theirs, domain: ldap}",
        "roles:\n  auditor: {}\n",
        "network_quota: {floatingip: 2}",
        "volume_type_quota: {volumes_lvm: 3}",
    ] {
        assert!(text.contains(expected), "{expected} in {text}");
    }
    for expected in ["[clear].password", "[vault].password: it is encrypted", "`in_the_vault`", "quotas.injected_files"]
    {
        assert!(notes.contains(expected), "{expected} in {notes}");
    }
}

#[test]
fn an_item_with_an_unknown_value_is_left_out_whole() {
    let (config, notes) = converted(
        r#"
office: !vault "$ANSIBLE_VAULT;1.1;AES256 6162"
openstack_security_groups:
  - name: g
    rules:
      - {protocol: tcp, remote_ip_prefix: "{{ office }}/32"}
      - {protocol: udp, remote_ip_prefix: "{{ '10.0.0.0/8' if office else '' }}"}
      - {protocol: sctp, remote_ip_prefix: "{{ '10.0.0.1' | ipaddr('host') }}"}
      - {protocol: gre, state: absent}
      - {protocol: icmp}
openstack_images: [{name: built, elements: [ubuntu]}]
openstack_image_elements: [elements]
"#,
    );
    assert_eq!(config, json!({"security_groups": {"g": {"rules": [{"protocol": "icmp"}]}}}));
    for expected in ["rules[0]", "rules[1]", "rules[2]", "ipaddr", "rules[3]", "[built]", "openstack_image_elements"] {
        assert!(notes.contains(expected), "{expected} in {notes}");
    }
}

#[test]
fn templates_and_prices_are_converted() {
    let (config, notes) = converted(
        "
openstack_container_clusters_templates:
  - {name: t, coe: kubernetes, image: i, external_network_id: out, labels: 'kube_tag=v1,grafana_admin_passwd=x', server-type: vm}
openstack_cloudkitty_enable: true
openstack_ratings_hashmap_field_mappings: [{service: instance, name: flavor_id, mappings: [{value: '1', cost: 0.5, group: g}]}]
openstack_ratings_hashmap_service_mappings: [{service: instance, cost: 2.5, type: rate}]
",
    );
    let template = json!({"coe": "kubernetes", "image": "i", "external_network": "out", "labels": {"kube_tag": "v1"}, "master_lb_enabled": true});
    assert_eq!(config["cluster_templates"]["t"], template);
    let by_flavor = json!({"flavor_id": {"mappings": [{"value": "1", "cost": 0.5, "group": "g"}]}});
    assert_eq!(
        config["rating_services"]["instance"],
        json!({"fields": by_flavor, "mappings": [{"cost": 2.5, "type": "rate"}]})
    );
    assert!(notes.contains("[t].labels.grafana_admin_passwd") && notes.contains("[t].server-type"), "{notes}");
}

#[test]
fn mistakes_are_errors_that_name_their_place() {
    let doubling = (0..22).map(|n| format!("v{n}: \"{{{{ v{} * 4 }}}}\"\n", n + 1)).join("");
    for (variables, expected) in [
        ("openstack_flavors: ['{{ smal }}']", "openstack_flavors[0]: it needs the variable `smal`"),
        (
            "openstack_flavors: [{name: f, ram: lots, disk: 1, vcpus: 1}]",
            "openstack_flavors[f]: `ram`: expected a whole",
        ),
        ("openstack_networks: [7]", "openstack_networks[0]: a network needs `name`"),
        ("openstack_networks: '{{ a }}'\na: '{{ b }}'\nb: '{{ a }}'", "a → b → a"),
        ("openstack_networks: '{{ a '", "all.yml:1:"),
        ("- a", "expected a mapping of variables"),
        ("$ANSIBLE_VAULT;1.1;AES256\n6162", "is encrypted with Ansible Vault"),
        (&format!("openstack_networks: '{{{{ v0 }}}}'\n{doubling}v22: text"), "more than 16 MiB"),
    ] {
        let error = try_convert(variables).err().unwrap_or_default();
        assert!(error.contains(expected), "{expected} in {error}");
    }
}
