//! Files as people save and type them: each reads like the clean one, or is refused with its cause.

use std::fs;

use stackfleet_schemas::{Json, json};

use super::{
    data,
    tests::{fields_of, load_files},
};

fn loaded(files: &[(&str, &str)], values: &[(&str, &str)]) -> Json {
    fields_of(&load_files(files, values).unwrap_or_else(|errors| panic!("{errors}")))
}

fn errors(files: &[(&str, &str)]) -> String {
    load_files(files, &[]).err().unwrap()
}

#[test]
fn a_byte_order_mark_and_crlf_change_nothing() {
    let hcl = "variable \"n\" {}\nresource \"openstack_identity_role_v3\" \"r\" {\n  name = var.n\n}\n";
    let configs: [&[(&str, &str)]; _] = [
        &[("a.yml", "for_each: !csv a.csv\nroles:\n  r:\n    name: '{{ item.n }}'\n"), ("a.csv", "n;m\n\n007;\n")],
        &[("a.yaml", "vars:\n  n: 007\n---\n---\nroles:\n  r:\n    name: >-\n      {{ n }}\n...\n")],
        &[("main.tf", hcl), ("terraform.tfvars", "n = \"007\"\n")],
        &[("main.tf", hcl), ("terraform.tfvars.json", "{\n\"n\": \"007\"}\n")],
    ];
    for files in configs {
        let texts: Vec<_> = files.iter().map(|(_, text)| format!("\u{feff}{}", text.replace('\n', "\r\n"))).collect();
        let saved: Vec<_> = files.iter().zip(&texts).map(|((name, _), text)| (*name, text.as_str())).collect();
        let config = loaded(&saved, &[]);
        assert_eq!(config.as_object().unwrap().values().collect::<Vec<_>>(), [&json!({"name": "007"})]);
    }
}

#[test]
fn a_version_on_the_command_line_keeps_its_spelling() {
    let files = [("a.yaml", "vars: {release: 24.04}\nroles: {r: {name: 'v{{ release }}'}}")];
    for given in ["24.10", "007", "22.04", "3"] {
        assert_eq!(loaded(&files, &[("release", given)])["roles.r"]["name"], format!("v{given}"));
    }
}

#[test]
fn spellings_of_one_address_give_one_value() {
    for (mac, ip) in [("FA-16-3E-00-00-0A", "2001:DB8:0:0::0A"), ("fa16.3e00.000a", "2001:0db8::0.0.0.10")] {
        let pair = format!("{{ip_address: '{ip}', mac_address: {mac}}}");
        let text = format!("ports: {{p: {{network: n, mac_address: {mac}, allowed_address_pairs: [{pair}]}}}}");
        let port = &loaded(&[("a.yaml", &text)], &[])["ports.p"];
        assert_eq!(port["mac_address"], "fa:16:3e:00:00:0a");
        assert_eq!(port["allowed_address_pairs"][0]["mac_address"], "fa:16:3e:00:00:0a");
    }
}

#[test]
fn a_character_that_cannot_be_seen_is_named() {
    for (file, cause) in [
        (("a.yaml", "stack:\u{a0}s\nroles: {}\n"), "line 1 has a no-break space"),
        (("a.yaml", "roles: {}\n\u{200b}groups: {}\n"), "line 2 has a character of no width"),
        (("main.tf", "locals {}\rlocals {}\r"), "line 1 has a carriage return with no line feed"),
    ] {
        assert!(errors(&[file]).contains(cause), "{}", errors(&[file]));
    }
}

#[test]
fn another_encoding_is_refused_at_its_line() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, b"name\nZo\xeb\n").unwrap();
    let message = data::read_text(file.path()).unwrap_err().to_string();
    assert!(message.starts_with("line 2 of") && message.contains("is not UTF-8"), "{message}");
}

#[test]
fn a_mistake_in_one_row_names_that_row() {
    let config = "networks: {'{{ item.name }}': {for_each: !csv a.csv, mtu: '{{ item.mtu }}'}}";
    let shown = errors(&[("a.yaml", config), ("a.csv", "name;mtu\na;1400\nb;1,500\n;1400\n")]);
    for part in ["this is in `networks.b`", "this key's value is empty", "element 3 of 3"] {
        assert!(shown.contains(part), "{shown}");
    }
}

#[test]
fn an_error_sends_no_control_character_to_the_terminal() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("\u{1b}[2J.tf"), "locals { a = nothing(\"\u{1b}]0;x\u{7}\u{9b}2J\u{202e}\") }")
        .unwrap();
    let shown = super::load(folder.path(), &Default::default()).err().unwrap().to_string();
    assert!(shown.contains("no function `nothing`"), "{shown}");
    for raw in ["\u{1b}[2J", "\u{1b}]", "\u{7}", "\u{9b}", "\u{202e}"] {
        assert!(!shown.contains(raw), "{shown:?}");
    }
}

#[test]
fn errors_in_one_long_line_of_json_give_their_columns() {
    let entries: Vec<_> = (0..300).map(|number| format!("\"n{number:03}\":{{\"mut\":1}}")).collect();
    let shown = errors(&[("a.yaml", &format!("{{\"networks\":{{{}}}}}", entries.join(",")))]);
    assert!(
        shown.contains("a.yaml:1:22") && shown.contains("`mut`") && shown.contains("and 299 more like it"),
        "{shown}"
    );
}
