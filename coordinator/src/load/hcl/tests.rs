use stackfleet_schemas::{Address, Json, json};

use super::eval::Scope;
use crate::{
    load::{Config, tests::load_files},
    model::{Resource, Term},
};

const NETWORK: &str = "resource \"openstack_networking_network_v2\" \"n\" {\n  name = \"net\"\n}\n";
const N: &str = "openstack_networking_network_v2.n";

fn load(text: &str) -> Config {
    load_files(&[("main.tf", text)], &[]).unwrap_or_else(|errors| panic!("{errors}"))
}

fn errors(text: &str) -> String {
    load_files(&[("main.tf", text)], &[]).err().unwrap_or_else(|| panic!("accepted: {text}"))
}

fn resource<'c>(config: &'c Config, address: &str) -> &'c Resource {
    let address: Address = address.parse().unwrap();
    config.desired.resources.iter().find(|each| each.address == address).unwrap_or_else(|| panic!("no {address}"))
}

fn output(config: &Config, name: &str) -> Json {
    config.desired.outputs[name].known().unwrap().clone()
}

#[test]
fn expressions_agree_with_the_table() {
    for (expression, expected) in cases() {
        let value = Scope::detached().eval_text(&expression).map(|value| value.known().unwrap());
        assert_eq!(value.map_err(|error| error.diagnostic.message).ok(), expected, "{expression}");
    }
}

/// Each line is an expression, `==>`, and JSON or `error`. `¶` stands for a line break.
fn cases() -> impl Iterator<Item = (String, Option<Json>)> {
    include_str!("cases.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#')).map(|line| {
        let (expression, expected) = line.rsplit_once(" ==> ").unwrap();
        (
            expression.trim_end_matches('¶').replace('¶', "\n"),
            (expected != "error").then(|| serde_json::from_str(expected).unwrap()),
        )
    })
}

/// `n` is a resource once, and a map of what that resource turns out to be once.
#[test]
fn an_expression_gives_the_same_when_its_inputs_come_later() {
    let cases = [
        "n.mtu * 2 + 1",
        "-n.mtu",
        r#""${n.mtu}""#,
        r#""a$${b} %%{c} $ \" \\ é ${n.description}!""#,
        r#"n.mtu > 5 ? "big" : [][0]"#,
        "n.mtu < 5 && [][0]",
        r#"[for at, tag in n.tags : "${at}=${upper(tag)}" if tag != "b"]"#,
        "{for tag in n.tags : n.description => tag...}",
        "{for each in [1, 9] : each => n.mtu if each > n.mtu}",
        "[for a in n.tags : [for b in n.tags : \"${a}${b}\"]]",
        "{(n.description) = 1}",
        r#""%{for tag in n.tags}<${tag}>%{endfor}%{if n.mtu == 7}y%{else}n%{endif}""#,
        r#"try(n.tags[5], n.tags[1], "none")"#,
        "[can(n.tags[5]), can(n.tags[0])]",
        r#"format("%s-%s-%s", n.tags...)"#,
        "n.description[*]",
        r#"merge({a = n.mtu}, {b = [n.mtu]}, null).b[0]"#,
        "flatten([[n.mtu], n.tags])",
        "zipmap(n.tags, [1, 2, n.mtu])",
        r#"compact([n.id, "", n.id])"#,
        r#"distinct([n.id, "x", n.id])"#,
        r#"templatestring(local.text, {xs = [n.mtu, 2]})"#,
    ];
    let known = json!({"id": "ID", "mtu": 7, "description": "seven", "tags": ["a", "b", "c"]});
    let name = regex::Regex::new(r"\bn\.").unwrap();
    for case in cases {
        let evaluate = |n: &str| {
            let locals = format!("locals {{\n  n = {n}\n  text = \"%%{{for x in xs}}$${{x}},%%{{endfor}}\"\n}}");
            let value = name.replace_all(case, "local.n.").into_owned();
            load(&format!("{NETWORK}{locals}\noutput \"o\" {{\n  value = {value}\n}}")).desired.outputs["o"].clone()
        };
        let later = evaluate(N).resolve(&|_, field| Some(Term::Known(known[field].clone())));
        assert_eq!(later.unwrap().known(), evaluate(&known.to_string()).known(), "{case}");
    }
}

#[test]
fn references_stay_references_through_collections() {
    let config = load(
        r#"
        resource "openstack_networking_network_v2" "n" {
          count = 2
          name  = "same"
        }
        locals {
          ids = flatten([concat(openstack_networking_network_v2.n.*.id, [])])
        }
        resource "openstack_networking_subnet_v2" "s" {
          for_each   = { for at, id in local.ids : "k${at}" => { at = at, id = id } }
          network_id = element(local.ids, each.value.at)
          cidr       = cidrsubnet("10.0.0.0/16", 8, each.value.at)
          dynamic "allocation_pool" {
            for_each = [10]
            iterator = it
            content {
              start = "10.0.${each.value.at}.${it.value}"
              end   = "10.0.${each.value.at}.20"
            }
          }
        }
        resource "local_file" "f" {
          filename = "f"
          content  = openstack_networking_network_v2.n[1].name
        }"#,
    );
    let (subnet, second) =
        (resource(&config, "openstack_networking_subnet_v2.s.k1"), format!("{N}[1]").parse().unwrap());
    assert!(subnet.fields["network"] == Term::id_of(&second));
    assert_eq!(subnet.fields["allocation_pool"].known(), Some(&json!([{"start": "10.0.1.10", "end": "10.0.1.20"}])));
    assert!(subnet.controls.ignore.contains("name"));
    // The name is known already, and the file still comes after that network alone.
    assert_eq!(resource(&config, "local_file.f").needs().collect::<Vec<_>>(), [&second]);
}

#[test]
fn variables_come_from_their_sources_in_order() {
    let main = r#"
        variable "a" { default = "default" }
        variable "b" { type = list(number) }
        variable "c" { type = object({ x = optional(string, "usual"), y = set(string) }) }
        variable "d" {}
        output "o" { value = [var.a, var.b, var.c, var.d] }"#;
    let files = [
        ("main.tf", main),
        ("terraform.tfvars", "\u{feff}a = \"first\"\r\nd = 1\r\nc = { y = [2, 1, 2] }\r\nstray = 1\r\n"),
        ("z.auto.tfvars.json", r#"{"a": "second"}"#),
    ];
    let config = load_files(&files, &[("b", r#"["1", 2]"#), ("d", "[text]")]).unwrap();
    assert_eq!(output(&config, "o"), json!(["second", [1, 2], {"x": "usual", "y": ["1", "2"]}, "[text]"]));
    assert!(config.notices[0].contains("terraform.tfvars:4: no variable `stray`"));
}

#[test]
fn modules_nest_repeat_and_move() {
    let child = r#"
        variable "name" { type = string }
        resource "openstack_networking_network_v2" "n" { name = "${var.name}-${trimspace(file("${path.module}/word"))}" }
        output "name" { value = openstack_networking_network_v2.n.name }"#;
    let main = r#"
        provider "openstack" {
          alias  = "far"
          region = "Far"
        }
        module "m" {
          source    = "./child"
          for_each  = toset(["a", "b"])
          name      = each.key
          providers = { openstack = openstack.far }
        }
        resource "null_resource" "last" { depends_on = [module.m] }
        moved {
          from = module.older
          to   = module.old
        }
        moved {
          from = module.old
          to   = module.m["a"]
        }
        output "o" { value = values(module.m)[*].name }
        output "whole" { value = module.m["a"] }"#;
    let config = load_files(&[("main.tf", main), ("child/main.tf", child), ("child/word", "net\n")], &[]).unwrap();
    assert_eq!(output(&config, "o"), json!(["a-net", "b-net"]));
    assert_eq!(output(&config, "whole"), json!({"name": "a-net"}));
    assert_eq!(resource(&config, "null_resource.last").needs().count(), 2);
    let moved = &resource(&config, &format!("module.m.a.{N}")).controls;
    assert_eq!(moved.region.as_deref(), Some("Far"));
    assert_eq!(format!("{:?}", &moved.formerly[..2]), format!("[module.old.{N}, module.older.{N}]"));
}

#[test]
fn secrecy_follows_a_value_and_no_error_shows_it() {
    const VARIABLE: &str = "variable \"s\" {\n  sensitive = true\n  default = \"hunter2\"\n}\n";
    let config = load(&format!(
        r#"{VARIABLE}
        resource "random_password" "p" {{ length = 9 }}
        resource "local_file" "f" {{
          filename = "f"
          content  = jsonencode({{ a = [upper(var.s)] }})
        }}
        output "later" {{ value = "x${{random_password.p.result}}" }}
        output "beside" {{ value = merge({{ a = var.s }}, {{ b = 1 }}).b }}"#
    ));
    assert!(resource(&config, "local_file.f").fields["sensitive_content"].is_secret());
    assert!(config.desired.outputs["later"].is_secret() && !config.desired.outputs["beside"].is_secret());
    assert!(!config.render().unwrap().to_lowercase().contains("hunter"));
    for wrong in [
        "resource \"openstack_networking_network_v2\" \"n\" { name = \"a${var.s}\" }",
        "resource \"null_resource\" \"n\" { for_each = toset([var.s]) }",
        "output \"o\" { value = {a = 1}[var.s] }",
        "output \"o\" { value = file(var.s) }",
        "output \"o\" { value = {for x in [var.s, var.s] : x => 1} }",
        "output \"o\" { value = templatestring(\"$${${var.s}}\", {}) }",
        "resource \"openstack_identity_user_v3\" \"u\" { pasword = \"hunter2\" }",
        "provider \"openstack\" { password = \"hunter2\" x }",
    ] {
        let shown = errors(&format!("{VARIABLE}{wrong}"));
        assert!(shown.contains("main.tf:5") && !shown.contains("hunter"), "{shown}");
    }
}

#[test]
fn what_is_wrong_or_unsupported_is_named_at_its_line() {
    let network = |body: &str| format!("resource \"openstack_networking_network_v2\" \"x\" {{\n{body}\n}}");
    let deep = format!("locals {{\na = {}1{}\n}}", "[".repeat(5000), "]".repeat(5000));
    let doubling: String = (0..40).map(|n| format!("l{} = [local.l{n}, local.l{n}]\n", n + 1)).collect();
    for (text, line, words) in [
        ("\nresource \"aws_instance\" \"x\" {}".to_owned(), 2, "`aws_instance` is not supported"),
        ("\nresource \"openstack_db_user_v1\" \"x\" { count = 0 }".to_owned(), 2, "`openstack_db_user_v1` is not"),
        ("\ndata \"http\" \"x\" {}".to_owned(), 2, "data source `http`"),
        ("\nprovider \"aws\" {}".to_owned(), 2, "provider `aws`"),
        ("\ncheck \"x\" {}".to_owned(), 2, "`check` blocks"),
        ("module \"m\" {\nsource = \"a/b/c\"\n}".to_owned(), 2, "nothing is downloaded"),
        ("\nmodule \"m\" { source = \"./\" }".to_owned(), 2, "calls itself"),
        ("\nvariable \"v\" {}".to_owned(), 2, "`v` has no value"),
        ("locals {\na = local.a\n}".to_owned(), 2, "in a circle"),
        ("locals {\na = 1 % 0\n}".to_owned(), 2, "division by zero"),
        ("locals {\na = try(var.nope, 1)\n}".to_owned(), 2, "`var.nope` is not declared"),
        ("locals {\na = nope(1)\n}".to_owned(), 2, "no function `nope`"),
        (deep, 2, "error"),
        (format!("locals {{\nl0 = 1\n{doubling}}}"), 23, "beyond 3000000 values"),
        (network("lifecycle = { prevent_destroy = true }"), 2, "`lifecycle` is a block"),
        (network("count {}"), 2, "`count` is an argument"),
        (network("dynamic \"lifecycle\" {}"), 2, "cannot be dynamic"),
        (network("provider = openstak"), 1, "provider `openstak`"),
        (network("region = sensitive(\"r\")"), 2, "`region` is shown"),
        ("variable \"v\" {\nvalidation = {}\n}".to_owned(), 2, "`validation` is a block"),
        ("resource \"local_file\" \"f\" {\ncontent = 1\nsource = \"main.tf\"\n}".to_owned(), 1, "only one of"),
        (network("mtuu = 1"), 2, "did you mean `mtu`?"),
        (network("mtu = \"big\""), 2, "a whole number"),
        (network("value_specs = { a = 1 }"), 2, "`value_specs`"),
        (network("for_each = [\"a\"]"), 2, "toset()"),
        (network("provisioner \"local-exec\" {}"), 2, "only in `null_resource`"),
        (network("lifecycle { create_before_destroy = true }"), 2, "`create_before_destroy`"),
        (network("lifecycle { ignore_changes = [nope] }"), 2, "`nope`"),
        (network(&format!("count = {N}.mtu")) + "\n" + NETWORK, 2, "must be known before the apply"),
        ("resource \"null_resource\" \"x\" {\nprovisioner \"remote-exec\" {}\n}".to_owned(), 2, "`remote-exec`"),
        (
            "variable \"v\" {\ndefault = 1\nvalidation {\ncondition = var.v > 1\nerror_message = \"Too few.\"\n}\n}"
                .to_owned(),
            4,
            "Too few.",
        ),
    ] {
        let shown = errors(&text);
        assert!(shown.contains(&format!("main.tf:{line}:")) && shown.contains(words), "{words}: {shown}");
    }
}

#[test]
fn the_built_in_module_blames_the_block_that_calls_it() {
    let call = |inputs: &str| {
        format!("module \"o\" {{\nsource = \"github.com/stackhpc/tofu-openstack-config?ref=v1\"\n{inputs}\n}}")
    };
    for (inputs, line, words) in [
        ("projects = { p = { descripton = \"x\" } }", 3, "did you mean `description`?"),
        ("networks = { n = { name = \"n\", subnets = { s = { name = \"s\" } } } }", 1, "needs `cidr` or `subnetpool`"),
        (
            "routers = { r = { name = \"r\", external_network = \"n\" } }\nnetworks = { n = { name = \"n\" } }",
            3,
            "external = true",
        ),
        ("netwroks = {}", 3, "did you mean `networks`?"),
    ] {
        let shown = errors(&call(inputs));
        assert!(shown.contains(&format!("main.tf:{line}:")) && shown.contains(words), "{shown}");
        assert!(!shown.contains("built-in"), "{shown}");
    }
}

#[test]
fn other_yaml_beside_the_files_is_not_a_config() {
    let others =
        [("play.yml", "- hosts: all\n"), ("init.yaml", "#cloud-config\nusers:\n  - a\n"), ("main.tf", NETWORK)];
    assert_eq!(load_files(&others, &[]).unwrap().desired.resources[0].address.to_string(), N);
    let both = load_files(&[("a.yaml", "networks: {y: {}}"), ("main.tf", NETWORK)], &[]).unwrap();
    assert_eq!((both.desired.resources[0].address.to_string().as_str(), both.notices.len()), ("networks.y", 1));
    let mistaken = load_files(&[("compose.yml", "volumes:\n  db:\n"), ("main.tf", NETWORK)], &[]);
    assert!(mistaken.err().unwrap().contains("the .tf files here are not read"));
}

#[test]
fn a_long_chain_of_references_is_followed_or_refused() {
    let chain = |length: usize| {
        let links: String = (0..length).map(|n| format!("a{n} = local.a{}\n", n + 1)).collect();
        load_files(&[("main.tf", &format!("locals {{\n{links}a{length} = 1\n}}"))], &[])
    };
    assert!(chain(5000).is_ok());
    assert!(chain(12_000).err().unwrap().contains("nested more than"));
}

#[test]
fn a_local_value_and_the_workspace_name_the_stack() {
    let main = r#"
        locals { stackfleet_stack = "app" }
        resource "openstack_networking_network_v2" "n" {}
        output "o" { value = terraform.workspace }"#;
    let origin = load(main).origin;
    assert_eq!((origin.stack.as_str(), origin.is_named, origin.varies), ("app", true, false));
    let config = load_files(&[("main.tf", main), (".terraform/environment", "staging")], &[]).unwrap();
    assert_eq!((config.origin.stack.as_str(), config.origin.varies), ("app.staging", true));
    assert_eq!(output(&config, "o"), "staging");
    assert_eq!(resource(&config, N).fields["name"].known(), Some(&json!(format!("app.staging.{N}"))));
    for wrong in ["\"\"", "sensitive(\"x\")", &format!("{N}.name")] {
        assert!(errors(&format!("locals {{ stackfleet_stack = {wrong} }}\n{NETWORK}")).contains("takes a name"));
    }
}

#[test]
fn no_resource_goes_to_another_providers_cloud_or_region() {
    let alias = "provider \"openstack\" {\n  alias = \"far\"\n  cloud = \"other\"\n}\n";
    assert!(errors(&format!("{alias}{NETWORK}")).contains("would log in by the environment"));
    let by_alias = NETWORK.replace("name = \"net\"", "provider = openstack.far");
    assert_eq!(load(&format!("{alias}{by_alias}")).desired.login.cloud.as_deref(), Some("other"));
    let both = "provider \"openstack\" { region = \"A\" }\nprovider \"pcd\" { region = \"B\" }";
    assert!(errors(both).contains("sets the run's region"));

    let main = r#"
        provider "openstack" {
          alias  = "far"
          cloud  = "other"
          region = "Far"
        }
        module "m" {
          source    = "./child"
          providers = { openstack = openstack.far }
        }"#;
    let child = format!("provider \"openstack\" {{}}\n{NETWORK}");
    let config = load_files(&[("main.tf", main), ("child/main.tf", &child)], &[]).unwrap();
    assert_eq!(resource(&config, &format!("module.m.{N}")).controls.region.as_deref(), Some("Far"));
}

#[test]
fn what_a_block_leaves_out_is_as_the_provider_has_it() {
    let config = load(
        r#"
        data "openstack_images_image_v2" "i" { most_recent = true }
        resource "openstack_compute_flavor_v2" "f" {
          ram   = 1
          vcpus = 1
          disk  = 1
        }
        resource "openstack_containerinfra_clustertemplate_v1" "t" {
          coe   = "kubernetes"
          image = "i"
        }"#,
    );
    for (address, field, expected) in [
        ("data.openstack_images_image_v2.i", "status", json!("active")),
        ("openstack_compute_flavor_v2.f", "is_public", json!(false)),
        ("openstack_containerinfra_clustertemplate_v1.t", "floating_ip_enabled", json!(false)),
    ] {
        assert_eq!(resource(&config, address).fields[field].known(), Some(&expected), "{address}");
    }
}

#[test]
fn a_generated_secret_follows_its_block_when_count_comes() {
    let config = load("resource \"openstack_identity_application_credential_v3\" \"c\" { count = 1 }");
    let secret = resource(&config, "openstack_identity_application_credential_v3.c[0].secret");
    assert_eq!(secret.controls.formerly[0].to_string(), "openstack_identity_application_credential_v3.c.secret");
}

#[test]
fn an_ignore_or_a_move_that_cannot_be_honoured_is_refused() {
    let ignoring = r#"
        resource "terraform_data" "x" {
          triggers_replace = { at = 1 }
          lifecycle { ignore_changes = [triggers_replace["at"]] }
        }"#;
    assert!(errors(ignoring).contains("only a whole argument"));
    let moved = |from: &str| format!("moved {{\nfrom = openstack_networking_network_v2.{from}\nto = {N}\n}}\n");
    assert!(errors(&format!("{NETWORK}{}{}", moved("a"), moved("b"))).contains("another `moved` block"));
}
