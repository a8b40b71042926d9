use itertools::Itertools;
use proptest::prelude::*;
use stackfleet_schemas::{Json, Object, field::Fallback, items, json, kinds, message::Caller, plain};

use super::*;
use crate::load::{Config, tests::load_files};

/// A cloud as its admin sees it, with these objects by kind and ID besides what every cloud has.
fn cloud(objects: &Json) -> Inventory {
    let caller =
        Caller { user: "me".into(), project: Some("own".into()), domain: "default".into(), ..Caller::default() };
    let mut inventory = Inventory::new(caller);
    inventory.is_admin = true;
    let usual = json!({
        "domain": {"default": {"name": "Default"}},
        "project": {"own": {"name": "admin"}},
        "user": {"me": {"name": "admin"}},
        "role": {"member": {"name": "member"}},
    });
    for (kind, all) in [&usual, objects].into_iter().flat_map(|each| each.as_object().unwrap()) {
        let kind = kinds::named(kind).unwrap();
        for (id, given) in all.as_object().unwrap() {
            let shown = kind.fields.iter().filter(|field| field.default != Fallback::None);
            let defaults = shown.filter_map(|field| Some((field.name.to_owned(), inventory.implied(&field.default)?)));
            let fields = defaults.chain(given.as_object().unwrap().clone()).collect();
            inventory.insert(kind, Object::new(id, fields));
        }
    }
    inventory
}

fn draft(objects: &Json, filter: &Filter) -> Draft {
    from_inventory(&cloud(objects), filter, Notes::default()).unwrap()
}

fn loaded(draft: &Draft) -> Config {
    let files = draft.files.iter().map(|(name, text)| (name.as_str(), text.as_str())).collect_vec();
    load_files(&files, &[]).unwrap_or_else(|errors| panic!("{errors}"))
}

/// The files as the loader understands them.
pub fn config_of(draft: &Draft) -> Json {
    let mut config: Json = serde_saphyr::from_str(&loaded(draft).render().unwrap()).unwrap();
    config.as_object_mut().unwrap().remove("stack");
    config
}

pub fn left_out(draft: &Draft) -> String {
    items(&draft.notes.json())
        .iter()
        .map(|note| format!("{}: {}\n", plain(&note["what"]), plain(&note["why"])))
        .collect()
}

fn imported(objects: &Json) -> Json {
    config_of(&draft(objects, &Filter::default()))
}

fn awkward_text() -> impl Strategy<Value = String> {
    #[rustfmt::skip]
    let pieces = vec![
        "a", "a-2", "{{", "}}", "{%", "/", "007", "1e3", "0x1F", "1.2.3.4", "1_000", "12:30", ".inf", "~", "null", "No", "<<",
        "for_each", "*", "&", "!", "#", ": ", " ", "- ", "\"", "'", "\\", "\n", "\t", "\r", "\u{85}", "\u{a0}", "\u{2028}",
        "\u{feff}", "\0", "物理", "٣", "🙂", "[", ",", "%", "@", "---", "network",
    ];
    proptest::collection::vec(proptest::sample::select(pieces), 0..4).prop_map(|pieces| pieces.concat())
}

proptest! {
    #[test]
    fn any_names_come_back_from_the_files_as_they_were(names in proptest::collection::vec(awkward_text(), 1..5)) {
        let numbered = |prefix: &str, fields: &dyn Fn(usize, &str) -> Json| -> Json {
            names.iter().enumerate().map(|(at, name)| (format!("{prefix}{at}"), fields(at, name))).collect()
        };
        let objects = json!({
            "network": numbered("n", &|_, name| json!({"name": name, "tags": [name]})),
            "subnet": numbered("s", &|at, name| json!({"name": name, "network": format!("n{}", at / 2), "cidr": format!("10.{at}.0.0/16")})),
            "port": numbered("p", &|at, name| json!({"name": name, "network": "n0", "fixed_ips": [{"subnet": format!("s{at}")}]})),
            // Cinder has no name with a space at either end.
            "volume": numbered("v", &|_, name| json!({"name": format!("v{name}v"), "size": 1, "metadata": {name: name}})),
        });
        let draft = draft(&objects, &Filter::default());
        let resources = loaded(&draft).desired.resources;
        prop_assert_eq!(resources.len(), 4 * names.len());
        let id_at = |address: &Address, _: &str| Some(crate::model::Term::Known(draft.ids[address].as_str().into()));
        for resource in &resources {
            for (field, value) in objects[resource.kind.name][&draft.ids[&resource.address]].as_object().unwrap() {
                let term = resource.fields[field].resolve(&id_at).unwrap();
                prop_assert_eq!(term.known(), Some(value));
            }
        }
    }
}

#[test]
fn the_clouds_own_machinery_is_left_out_unless_asked_for() {
    let objects = json!({
        "project": {"sp": {"name": "service"}},
        "user": {"nova": {"name": "nova"}},
        "role_assignment": {"g": {"role": "member", "user": "nova", "project": "sp"}},
        "network": {"n": {"name": "n"}, "mgmt": {"name": "lb-mgmt", "project": "sp"}},
        "port": {
            "dhcp": {"name": "", "network": "n", "device_owner": "network:dhcp"},
            "vip": {"name": "octavia-lb-1", "network": "n", "device_owner": "Octavia"},
        },
        "security_group": {"lb": {"name": "lb-0b0e7f0e-6f0a-4a53-9b4c-0c5a3f1f7e11"}},
        "security_group_rule": {"r": {"security_group": "lb", "protocol": "tcp"}},
    });
    assert_eq!(imported(&objects), json!({"networks": {"n": {}}}));
    let all = config_of(&draft(&objects, &Filter { machinery: true, ..Filter::default() }));
    assert_eq!(all["users"], json!({"admin": {}, "nova": {}}));
    assert!(all["networks"]["lb-mgmt"].is_object() && all["ports"].is_null());
}

#[test]
fn what_is_not_imported_is_referred_to_without_doubt() {
    let objects = json!({
        "domain": {"d": {"name": "ldap"}},
        "project": {"p": {"name": "p"}},
        "user": {"u": {"name": "bob", "domain": "d"}},
        "role_assignment": {"g": {"role": "member", "user": "u", "project": "p"}},
        "network": {
            "ours": {"name": "net", "project": "p"},
            "shadowed": {"name": "net"},
            "twin1": {"name": "twin"},
            "twin2": {"name": "twin"},
        },
        "port": {
            "a": {"name": "a", "project": "p", "network": "shadowed", "port_security_enabled": false},
            "b": {"name": "b", "project": "p", "network": "twin2", "port_security_enabled": false},
        },
    });
    let config = config_of(&draft(&objects, &Filter { projects: vec!["p".into()], ..Filter::default() }));
    assert_eq!(config["role_assignments"][0]["user"], json!({"name": "bob", "domain": "ldap"}));
    assert_eq!(config["ports"]["a"]["network"], json!({"name": "net", "project": "admin"}));
    assert_eq!(config["ports"]["b"]["network"], "twin2");
}

#[test]
fn sharing_with_one_project_does_not_become_sharing_with_all() {
    let config = imported(&json!({
        "network": {"one": {"name": "one", "shared": true}, "all": {"name": "all", "shared": true}},
        "rbac_policy": {
            "a": {"network": "one", "access": "access_as_shared", "project": "own"},
            "b": {"network": "all", "access": "access_as_shared", "project": "*"},
        },
    }));
    assert_eq!(config["networks"], json!({"one": {}, "all": {"shared": true}}));
    assert_eq!(config["rbac_policies"], json!([{"network": "one", "access": "access_as_shared", "project": "admin"}]));
}

#[test]
fn a_group_that_lost_a_default_rule_does_not_get_it_back() {
    let config = imported(&json!({
        "security_group": {"g": {"name": "g"}},
        "security_group_rule": {"r": {"security_group": "g", "direction": "egress", "ethertype": "IPv6"}},
    }));
    let rules = json!([{"direction": "egress", "ethertype": "IPv6"}]);
    assert_eq!(config["security_groups"]["g"], json!({"delete_default_rules": true, "rules": rules}));
}

#[test]
fn a_server_stands_for_the_port_and_the_volume_that_nova_made() {
    let nics = json!([{"network": "n", "port": "first"}, {"network": "n", "port": "second"}]);
    let port = json!({"name": "", "network": "n", "device_owner": "compute:nova", "port_security_enabled": false});
    let config = imported(&json!({
        "network": {"n": {"name": "n"}},
        "flavor": {"f": {"name": "f", "ram": 1, "vcpus": 1, "disk": 1}},
        "server": {"s": {"name": "s", "flavor": "f", "networks": nics, "own_volumes": ["root"]}},
        "port": {"first": port, "second": port},
        "floating_ip": {"a": {"name": "a", "pool": "n", "port": "first"}, "b": {"name": "b", "pool": "n", "port": "second"}},
        "volume": {"root": {"name": "", "size": 9, "image": "gone"}, "data": {"name": "data", "size": 1}},
        "volume_attachment": {
            "1": {"server": "s", "volume": "root", "device": "/dev/vda"},
            "2": {"server": "s", "volume": "data", "device": "/dev/vdb"},
        },
    }));
    let expected = json!({
        "flavor": "f",
        "block_devices": [{"image": "gone", "volume_size": 9}],
        "networks": [{"network": "n"}, {"port": "port"}],
        "volume_attachments": ["data"],
    });
    assert_eq!(config["servers"]["s"], expected);
    assert_eq!(config["floating_ips"], json!({"a": {"pool": "n", "server": "s"}, "b": {"pool": "n", "port": "port"}}));
    assert_eq!(config["volumes"], json!({"data": {"size": 1}}));
}

#[test]
fn text_that_points_to_an_entry_follows_it() {
    let url = "http://127.0.0.1/v1/secrets/s";
    let config = imported(&json!({
        "project": {"p": {"name": "a \"b\" }}"}},
        "baremetal_node": {"n": {"name": "n", "driver": "ipmi", "owner": "p"}},
        "secret": {"s": {"name": "tls", "secret_ref": url}},
        "network": {"n": {"name": "n", "description": url}},
    }));
    assert_eq!(config["baremetal_nodes"]["n"]["owner"], r#"{{ projects["a \"b\" }}"].id }}"#);
    assert_eq!(config["networks"]["n"]["description"], "{{ secrets.tls.secret_ref }}");
}

#[test]
fn a_password_that_the_cloud_shows_is_not_written() {
    let config = imported(&json!({
        "baremetal_node": {"n": {"name": "n", "driver": "ipmi", "driver_info": {"ipmi_password": "x", "ipmi_username": "u"}}},
        "volume_type": {"t": {"name": "t", "extra_specs": {"chap_password": "x", "pci_passthrough:alias": "a"}}},
    }));
    assert_eq!(config["baremetal_nodes"]["n"]["driver_info"], json!({"ipmi_username": "u"}));
    assert_eq!(config["volume_types"]["t"]["extra_specs"], json!({"pci_passthrough:alias": "a"}));
}

#[test]
fn what_no_config_can_describe_is_listed() {
    let draft = draft(
        &json!({
            "user": {"u": {"name": "ada", "default_project": "gone"}},
            "network": {"n": {"name": "orphan", "project": "gone"}},
            "subnet": {"s": {"name": "inner", "network": "n", "cidr": "10.0.0.0/8"}},
            "volume": {"v": {"name": "broken", "size": 1, "status": "error"}},
            "ec2_credential": {"e": {"access": "AK"}},
        }),
        &Filter::default(),
    );
    let expected = json!({"users": {"ada": {}}, "ec2_credentials": {"AK": {"access": "AK", "ignore": ["secret"]}}});
    assert_eq!(config_of(&draft), expected);
    for note in [
        "network orphan: the project",
        "subnet inner",
        "broken: it is in state error",
        "`default_project` of",
        "`secret`",
    ] {
        assert!(left_out(&draft).contains(note), "{note} in {}", left_out(&draft));
    }
}
