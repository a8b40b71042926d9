//! Octavia: load balancers and what they are made of.

use super::{at_least_one, child_of, name, project, quota};
use crate::{
    Api::Octavia,
    Field, Kind,
    field::*,
    json,
    kind::{Shape::*, Watch},
};

pub(super) fn kinds() -> Vec<Kind> {
    vec![
        limits(),
        load_balancer(),
        listener(),
        pool(),
        member(),
        monitor(),
        l7_policy(),
        l7_rule(),
        flavor(),
        profile(),
    ]
}

fn limits() -> Kind {
    let renamed = [("loadbalancer", "load_balancer"), ("l7_policy", "l7policy"), ("l7_rule", "l7rule")];
    quota("load_balancer_quota", Octavia, "load_balancer_quota", &["listener", "pool", "member", "health_monitor"])
        .rest("lbaas/quotas", "quota", "quotas")
        .fields(renamed.map(|(name, wire)| integer(name, -1).wire(wire).fallback(Fallback::Service)))
}

/// `operating_status` tells of the servers behind it, and is not ours to wait for.
fn provisioned(name: &'static str, path: &'static str, one: &'static str, many: &'static str) -> Kind {
    Kind::new(name, Octavia)
        .rest(path, one, many)
        .fields([flag("admin_state_up").default(true), text("tags").set()])
        .lifecycle(&["PENDING_CREATE", "PENDING_UPDATE", "PENDING_DELETE"], &["ERROR"], 30)
        .status_in("provisioning_status")
        .recreatable()
        .locks(&["load_balancer"])
        .cost(150)
}

fn balancer() -> Field {
    child_of("load_balancer", "load_balancer", "loadbalancer_id").aliases(&["loadbalancer_id"]).cascades()
}

/// The reference to a part of a load balancer that this one is inside.
fn within(name: &'static str, kind: &'static str, wire: &'static str) -> [Field; 2] {
    let inherited = reference("load_balancer", "load_balancer", "loadbalancer_id").inherited_from(name);
    [child_of(name, kind, wire).cascades(), inherited]
}

fn tls() -> [Field; 3] {
    let or_the_services = |field: Field| field.fallback(Fallback::Service);
    [text("tls_ciphers"), text("tls_versions").set(), text("alpn_protocols").list()].map(or_the_services)
}

fn load_balancer() -> Kind {
    let vip = |name, kind, wire| reference(name, kind, wire).foreign().create_only();
    provisioned("load_balancer", "lbaas/loadbalancers", "loadbalancer", "loadbalancers")
        .section("load_balancers", Keyed)
        .fields([
            name(),
            project(),
            description(),
            vip("vip_subnet", "subnet", "vip_subnet_id"),
            vip("vip_network", "network", "vip_network_id"),
            vip("vip_port", "port", "vip_port_id"),
            ip("vip_address").create_only(),
            reference("vip_qos_policy", "qos_policy", "vip_qos_policy_id").foreign().nullable(),
            reference("security_groups", "security_group", "vip_sg_ids")
                .aliases(&["security_group_ids"])
                .set()
                .since(2, 29),
            reference("flavor", "lb_flavor", "flavor_id").create_only(),
            text("loadbalancer_provider").wire("provider").create_only(),
            text("availability_zone").create_only(),
        ])
        .identity(&["project", "name"])
        .after("project", &["project", "load_balancer_quota"])
        .after("vip_network", &["network", "subnet"])
        .contends(&["vip_address", "vip_port"])
        .complete(|fields| at_least_one(fields, &["vip_subnet", "vip_network", "vip_port"]))
        .cost(1000)
        .example(json!({"vip_subnet": "my-subnet"}))
}

fn listener() -> Kind {
    let protocols = &["HTTP", "HTTPS", "TERMINATED_HTTPS", "TCP", "UDP", "SCTP", "PROMETHEUS"];
    let timeouts = ["timeout_client_data", "timeout_member_connect", "timeout_member_data", "timeout_tcp_inspect"];
    let certificates = ["default_tls_container_ref", "client_ca_tls_container_ref", "client_crl_container_ref"];
    provisioned("listener", "lbaas/listeners", "listener", "listeners")
        .section("listeners", Keyed)
        .fields([
            name(),
            balancer(),
            description(),
            choice("protocol", protocols).create_only().required(),
            bounded("protocol_port", 1, 65535).create_only().required(),
            reference("default_pool", "lb_pool", "default_pool_id").nullable(),
            integer("connection_limit", -1).default(-1),
            text("insert_headers").map(),
            cidr("allowed_cidrs").set(),
            text("sni_container_refs").set(),
            choice("client_authentication", &["NONE", "OPTIONAL", "MANDATORY"]).default("NONE"),
            integer("hsts_max_age", 0).nullable().since(2, 27),
            flag("hsts_include_subdomains").default(false).since(2, 27),
            flag("hsts_preload").default(false).since(2, 27),
        ])
        .fields(timeouts.map(|name| integer(name, 0).fallback(Fallback::Service)))
        .fields(certificates.map(|name| text(name).nullable()))
        .fields(tls())
        .nested("load_balancer", "listeners", Keyed)
        .identity(&["load_balancer", "protocol", "protocol_port"])
        .unique()
        .example(json!({"protocol_port": 80}))
}

fn pool() -> Kind {
    let methods = &["ROUND_ROBIN", "LEAST_CONNECTIONS", "SOURCE_IP", "SOURCE_IP_PORT"];
    let persistence = [choice("type", &["SOURCE_IP", "HTTP_COOKIE", "APP_COOKIE"]).required(), text("cookie_name")];
    provisioned("lb_pool", "lbaas/pools", "pool", "pools")
        .section("lb_pools", Keyed)
        .fields([
            name(),
            // Other listeners may come to use it too.
            reference("listener", "listener", "listener_id").outlives().write_only().create_only(),
            Field { required: false, ..balancer() }.implied_by("listener"),
            description(),
            choice("protocol", &["HTTP", "HTTPS", "PROXY", "PROXYV2", "TCP", "UDP", "SCTP"]).create_only().required(),
            choice("lb_method", methods).wire("lb_algorithm").aliases(&["lb_algorithm"]).required(),
            record("persistence", persistence).wire("session_persistence").nullable(),
            flag("tls_enabled").default(false),
        ])
        .fields(["tls_container_ref", "ca_tls_container_ref", "crl_container_ref"].map(|name| text(name).nullable()))
        .fields(tls())
        .nested("load_balancer", "pools", Keyed)
        .identity(&["load_balancer", "name"])
        .complete(|fields| at_least_one(fields, &["load_balancer", "listener"]))
        .example(json!({"listener": "my-listener"}))
}

fn member() -> Kind {
    provisioned("lb_member", "lbaas/pools/{}/members", "member", "members")
        .section("lb_members", Listed)
        .fields(within("pool", "lb_pool", "pool_id"))
        .fields([
            ip("address").create_only().required(),
            bounded("protocol_port", 1, 65535).create_only().required(),
            text("name").default(""),
            reference("subnet", "subnet", "subnet_id").foreign().create_only(),
            bounded("weight", 0, 256).default(1),
            flag("backup").default(false),
            ip("monitor_address").nullable(),
            bounded("monitor_port", 1, 65535).nullable(),
        ])
        .nested("pool", "members", Listed)
        .identity(&["pool", "address", "protocol_port"])
        .grant()
        .listed_by("pool")
        .member_of("pool", Watch::Declared)
        .locks(&["load_balancer", "lb_pool"])
        .bulk(100, Some("pool"))
        .example(json!({"protocol_port": 80}))
}

fn monitor() -> Kind {
    let methods = &["GET", "HEAD", "POST", "PUT", "DELETE", "TRACE", "OPTIONS", "CONNECT", "PATCH"];
    let types = &["HTTP", "HTTPS", "PING", "TCP", "TLS-HELLO", "UDP-CONNECT", "SCTP"];
    provisioned("lb_monitor", "lbaas/healthmonitors", "healthmonitor", "healthmonitors")
        .section("lb_monitors", Listed)
        .fields(within("pool", "lb_pool", "pool_id"))
        .fields([
            text("name").default(""),
            choice("type", types).create_only().required(),
            integer("delay", 0).required(),
            integer("timeout", 0).required(),
            bounded("max_retries", 1, 10).required(),
            bounded("max_retries_down", 1, 10).default(3),
            choice("http_method", methods).fallback(Fallback::Service),
            text("url_path").fallback(Fallback::Service),
            text("expected_codes").fallback(Fallback::Service),
            number("http_version").nullable(),
            text("domain_name").nullable(),
        ])
        .nested("pool", "monitor", Single)
        .identity(&["pool"])
        .unique()
}

fn l7_policy() -> Kind {
    let actions = &["REDIRECT_TO_POOL", "REDIRECT_TO_URL", "REDIRECT_PREFIX", "REJECT"];
    provisioned("l7_policy", "lbaas/l7policies", "l7policy", "l7policies")
        .section("l7_policies", Keyed)
        .fields(within("listener", "listener", "listener_id"))
        .fields([
            name(),
            description(),
            choice("action", actions).required(),
            integer("position", 1),
            reference("redirect_pool", "lb_pool", "redirect_pool_id").nullable().blocks(),
            text("redirect_url").nullable(),
            text("redirect_prefix").nullable(),
            bounded("redirect_http_code", 301, 308),
        ])
        .nested("listener", "l7_policies", Keyed)
        .identity(&["listener", "name"])
        // A change of action resets it.
        .resends(&["redirect_http_code"])
        .example(json!({"action": "REJECT"}))
}

fn l7_rule() -> Kind {
    #[rustfmt::skip]
    let types = &[
        "COOKIE", "FILE_TYPE", "HEADER", "HOST_NAME", "PATH", "SSL_CONN_HAS_CERT", "SSL_VERIFY_RESULT", "SSL_DN_FIELD",
    ];
    let [policy, balancer] = within("l7_policy", "l7_policy", "l7policy_id");
    provisioned("l7_rule", "lbaas/l7policies/{}/rules", "rule", "rules")
        .section("l7_rules", Listed)
        .fields([
            policy.aliases(&["l7policy_id"]),
            balancer,
            choice("type", types).create_only().required(),
            choice("compare_type", &["CONTAINS", "ENDS_WITH", "EQUAL_TO", "REGEX", "STARTS_WITH"])
                .create_only()
                .required(),
            text("key").nullable().create_only(),
            text("value").create_only().required(),
            flag("invert").default(false),
        ])
        .nested("l7_policy", "rules", Listed)
        .identity(&["l7_policy", "type", "compare_type", "key", "value"])
        .listed_by("l7_policy")
        .member_of("l7_policy", Watch::Declared)
        .example(json!({"type": "PATH", "value": "/admin"}))
}

fn flavor() -> Kind {
    Kind::new("lb_flavor", Octavia)
        .rest("lbaas/flavors", "flavor", "flavors")
        .section("lb_flavors", Keyed)
        .fields([
            name(),
            description(),
            child_of("flavor_profile", "lb_flavor_profile", "flavor_profile_id").blocks(),
            flag("enabled").default(true),
        ])
        .unique()
        .recreatable()
}

fn profile() -> Kind {
    let parsed = |data: &crate::Json| data.as_str().and_then(|text| text.parse().ok()).unwrap_or_else(|| data.clone());
    Kind::new("lb_flavor_profile", Octavia)
        .rest("lbaas/flavorprofiles", "flavorprofile", "flavorprofiles")
        .section("lb_flavor_profiles", Keyed)
        .fields([name(), text("provider_name").required(), any("flavor_data").default(json!({})).canonical(parsed)])
        .recreatable()
        .example(json!({"provider_name": "amphora"}))
}
