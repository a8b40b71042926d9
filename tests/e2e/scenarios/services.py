"""Manila, Octavia, Designate, Barbican, Magnum and CloudKitty."""

import json

from harness import certificates, lab

from .core import KEY
from .row import NETWORK, PROJECT, TAGS, Scenario, Seen, as_wire, id_of, plain, quota, same, together


def balancer(**parts):
    return f"{NETWORK}\nload_balancers: {json.dumps({'b': {'vip_subnet': 's', **parts}})}"


def urls(**secrets):
    """Fields that each hold a secret's URL."""
    written = {name: f"{{{{ secrets.{secret}.secret_ref }}}}" for name, secret in secrets.items()}
    shown = {name: f"{SECRET_URL}/<secrets:{secret}>" for name, secret in secrets.items()}
    return {" ".join(secrets): Seen(written, shown)}


def price(kind, parent, entry, shown):
    many = f"{kind.removeprefix('rating_')}s"
    place, listed = {
        "service": ("rating_services.s", "service_id=<rating_services:s>"),
        "field": ("rating_services.s.fields.f", "field_id=<fields:f>"),
    }[parent]
    context = "{rating_services: {s: {fields: {f: {}}}}, rating_groups: {g: }}"
    return Scenario(
        kind,
        f"{place}.{many}.[]",
        entry,
        ("cloudkitty", f"/{many}?{listed}"),
        shown,
        ("DELETE", f"/{many}/<id>"),
        {},
        context,
    )


SECRET_URL = f"http://127.0.0.1:{lab.PORTS['barbican']}/v1/secrets"
CERTIFICATES = certificates.as_secrets()
SECRETS = "\nsecrets: " + json.dumps(CERTIFICATES | {"other": CERTIFICATES["bundle"]})
POOL = {"protocol": "HTTP", "lb_method": "ROUND_ROBIN"}
WEB = {"protocol": "HTTP", "protocol_port": 80}
COMMON = {"admin_state_up": False, **TAGS}
TLS = {"tls_ciphers": "ECDHE-RSA-AES128-GCM-SHA256", "tls_versions": ["TLSv1.3"], "alpn_protocols": ["http/1.1"]}
ZONE = "dns_zones: {example.org: {email: a@example.org, project: p, disable_status_check: true}}\n" + PROJECT
SHARE = {"share_proto": "nfs", "size": 1}
NO_SERVERS = {"driver_handles_share_servers": "false"}
ACL = {"read": {"project_access": False, "users": ["admin"]}}
TEMPLATE = {
    "coe": "kubernetes",
    "image": "i",
    "flavor": "m1.tiny",
    "master_flavor": "m1.tiny",
    "external_network": "public",
}
COREOS = {
    "disk_format": "raw",
    "container_format": "bare",
    "local_file_path": "disk.raw",
    "properties": {"os_distro": "fedora-coreos"},
}

# fmt: off
SCENARIOS = [
    quota("share_quota", "manila", "/quota-sets", "shares gigabytes snapshots snapshot_gigabytes share_networks share_groups "
          "share_group_snapshots share_replicas replica_gigabytes per_share_gigabytes", 50),
    Scenario("share_type", "share_types.x", {"extra_specs": NO_SERVERS}, ("manila", "/types?is_public=all"), {"name": "x"}, ("DELETE", "/types/<id>"),
             same(is_public=as_wire(False, "share_type_access:is_public"), extra_specs=NO_SERVERS | {"a": "b"})),
    Scenario("share_type_access", "sharetypes_access.x", {"sharetype_name": "t", "project": "p"}, ("manila", "/types/<share_types:t>/share_type_access"),
             {"project_id": "<projects:p>"}, ("POST", "/types/<share_types:t>/action", {"removeProjectAccess": {"project": "<projects:p>"}}),
             context=f"{PROJECT}\nsharetypes: {{t: {{is_public: false, extra_specs: {NO_SERVERS}}}}}"),
    plain("share", "shares", "manila", "/shares/detail", SHARE, same(size=2, is_public=True, metadata={"a": "b"})),
    Scenario("share_access", "shares.s.access_rules.[]", {"access_type": "ip", "access_to": "10.0.0.0/24", "access_level": "ro"},
             ("manila", "/share-access-rules?share_id=<shares:s>"), {"access_to": "10.0.0.0/24", "access_level": "ro"},
             ("POST", "/shares/<shares:s>/action", {"deny_access": {"access_id": "<id>"}}), context=f"shares: {{s: {SHARE}}}"),
    plain("share_network", "share_networks", "manila", "/share-networks/detail", {"neutron_net": "n", "neutron_subnet": "s"},
          same(security_services=Seen(["l"])), NETWORK + "\nsecurity_services: {l: {type: ldap}}"),
    plain("security_service", "security_services", "manila", "/security-services/detail", {"type": "active_directory"},
          same(**together(dns_ip="10.0.0.2", ou="a", user="u", domain="example.org", server="ad"), password="new")),

    Scenario("load_balancer_quota", "projects.p.load_balancer_quota", {"pool": 7}, ("octavia", "/quotas/<projects:p>"), {"pool": 7},
             ("PUT", "/quotas/<projects:p>", {"quota": {"pool": 3}}), together(pool=8, listener=9, member=10, health_monitor=11) | {
        "loadbalancer": as_wire(12, "load_balancer"), "l7_policy": as_wire(13, "l7policy"), "l7_rule": as_wire(14, "l7rule")}, PROJECT, {"pool": -1, "l7rule": -1}),
    plain("load_balancer", "load_balancers", "octavia", "/loadbalancers", {"vip_network": "n", "vip_address": "10.0.0.9", "security_groups": ["g"]}, same(
        **together(**COMMON), vip_qos_policy=id_of("qos_policies", "q", "vip_qos_policy_id"), security_groups=Seen(["h"], {"vip_sg_ids": ["<security_groups:h>"]})),
        NETWORK + "\nqos_policies: {q: {}}\nsecurity_groups: {g: , h: }"),
    plain("listener", "load_balancers.b.listeners", "octavia", "/listeners",
          {"protocol": "terminated_https", "protocol_port": 443, "default_tls_container_ref": "{{ secrets.bundle.secret_ref }}", "insert_headers": {"X-Forwarded-For": "true"}}, same(
        **together(connection_limit=9, allowed_cidrs=["10.0.0.0/8"], timeout_client_data=1, timeout_member_connect=2, timeout_member_data=3,
                   timeout_tcp_inspect=4, hsts_max_age=5, hsts_include_subdomains=True, hsts_preload=True, **TLS, **COMMON),
        insert_headers={"X-Forwarded-For": "true", "X-Forwarded-Port": "true"}, default_pool=id_of("pools", "p", "default_pool_id"),
        **urls(default_tls_container_ref="other", client_ca_tls_container_ref="authority", client_crl_container_ref="revocations"),
        **{"sni_container_refs client_authentication": Seen({"sni_container_refs": ["{{ secrets.bundle.secret_ref }}"], "client_authentication": "optional"},
                                                           {"client_authentication": "OPTIONAL", "sni_container_refs": [f"{SECRET_URL}/<secrets:bundle>"]})}),
        balancer(pools={"p": POOL}) + SECRETS),
    plain("lb_pool", "lb_pools", "octavia", "/pools", POOL | {"listener": "l"}, same(
        **together(tls_enabled=True, **TLS, **COMMON), lb_method=as_wire("SOURCE_IP", "lb_algorithm"),
        persistence=as_wire({"type": "APP_COOKIE", "cookie_name": "c"}, "session_persistence"),
        **urls(tls_container_ref="bundle", ca_tls_container_ref="authority", crl_container_ref="revocations")), balancer(listeners={"l": WEB}) + SECRETS),
    Scenario("lb_member", "load_balancers.b.pools.p.members.[]", {"address": "10.0.0.5", "protocol_port": 80, "subnet": "s"}, ("octavia", "/pools/<pools:p>/members"),
             {"address": "10.0.0.5"}, ("DELETE", "/pools/<pools:p>/members/<id>"),
             together(name="m", weight=2, backup=True, monitor_address="10.0.0.6", monitor_port=81, **COMMON), balancer(pools={"p": POOL})),
    Scenario("lb_monitor", "load_balancers.b.pools.p.monitor", {"type": "http", "delay": 5, "timeout": 3, "max_retries": 2}, ("octavia", "/healthmonitors"),
             {"type": "HTTP"}, ("DELETE", "/healthmonitors/<id>"), together(
        name="m", delay=6, timeout=4, max_retries=3, max_retries_down=4, http_method="HEAD", url_path="/up", expected_codes="200-204",
        http_version=1.1, domain_name="example.org", **COMMON), balancer(pools={"p": POOL})),
    plain("l7_policy", "load_balancers.b.listeners.l.l7_policies", "octavia", "/l7policies", {"action": "REJECT"}, same(
        **together(action="REDIRECT_TO_URL", redirect_url="https://example.org/a", redirect_http_code=301, position=1, **COMMON),
        redirect_prefix=Seen({"redirect_prefix": "https://example.org", "action": "REDIRECT_PREFIX", "redirect_url": None}, {"redirect_prefix": "https://example.org"}),
        redirect_pool=Seen({"redirect_pool": "p", "action": "REDIRECT_TO_POOL", "redirect_prefix": None, "redirect_http_code": None}, {"redirect_pool_id": "<pools:p>"})),
        balancer(listeners={"l": WEB}, pools={"p": POOL})),
    Scenario("l7_rule", "load_balancers.b.listeners.l.l7_policies.y.rules.[]", {"type": "PATH", "compare_type": "STARTS_WITH", "value": "/api"},
             ("octavia", "/l7policies/<l7policies:y>/rules"), {"value": "/api"}, ("DELETE", "/l7policies/<l7policies:y>/rules/<id>"),
             together(invert=True, **COMMON), balancer(listeners={"l": WEB | {"l7_policies": {"y": {"action": "REJECT"}}}})),
    plain("lb_flavor", "lb_flavors", "octavia", "/flavors", {"flavor_profile": "f"}, same(enabled=False), "lb_flavor_profiles: {f: {provider_name: amphora}}"),
    plain("lb_flavor_profile", "lb_flavor_profiles", "octavia", "/flavorprofiles", {"provider_name": "amphora", "flavor_data": '{"loadbalancer_topology": "SINGLE"}'}, {
        "provider_name": "octavia", "name": "renamed",
        "flavor_data": Seen({"loadbalancer_topology": "ACTIVE_STANDBY"}, {"flavor_data": '{"loadbalancer_topology":"ACTIVE_STANDBY"}'})}),

    quota("dns_quota", "designate", "/quotas", "zones zone_recordsets zone_records recordset_records api_export_size", 10),
    Scenario("dns_zone", "dns_zones.x", {"name": "Example.org", "email": "a@example.org", "project": "p"}, ("designate", "/zones"),
             {"name": "example.org.", "project_id": "<projects:p>"}, ("DELETE", "/zones/<id>"),
             {"description email ttl masters": Seen({"description": "Changed", "email": "b@example.org", "ttl": 60, "masters": []}, {"email": "b@example.org", "ttl": 60})}, PROJECT),
    Scenario("dns_record_set", "dns_record_sets.[]", {"zone": "example.org", "name": "WWW.example.org", "type": "aaaa", "records": ["2001:DB8:0::1"]},
             ("designate", "/zones/<zones:example.org.>/recordsets"), {"name": "www.example.org.", "project_id": "<projects:p>"},
             ("PUT", "/zones/<zones:example.org.>/recordsets/<id>", {"records": ["2001:db8::9"]}), together(description="Changed", records=["2001:db8::2"], ttl=60), ZONE),
    Scenario("dns_zone_share", "dns_zone_shares.[]", {"zone": "example.org", "target_project": "admin"}, ("designate", "/zones/<zones:example.org.>/shares"),
             {"target_project_id": "<projects:admin>", "project_id": "<projects:p>"}, ("DELETE", "/zones/<zones:example.org.>/shares/<id>"), context=ZONE),
    Scenario("dns_blacklist", "dns_blacklists.x", {"pattern": r"^.*\.corp\.$"}, ("designate", "/blacklists"), {"pattern": r"^.*\.corp\.$"},
             ("DELETE", "/blacklists/<id>"), {"description": "Changed", "pattern": "^internal"}),
    Scenario("dns_transfer_request", "dns_transfer_requests.x", {"zone": "example.org"}, ("designate", "/zones/tasks/transfer_requests"), {"project_id": "<projects:p>"},
             ("DELETE", "/zones/tasks/transfer_requests/<id>"), {"description": "Changed", "target_project": id_of("projects", "admin", "target_project_id")}, ZONE),
    Scenario("dns_transfer_acceptance", "dns_transfer_acceptances.[]", {"request": "r"}, ("designate", "/zones/tasks/transfer_accepts"), {"project_id": "<projects:p>"},
             None, context=ZONE + "\ndns_transfer_requests: {r: {zone: example.org, target_project: p}}", after={"status": "COMPLETE"}),

    plain("secret", "secrets", "barbican", "/secrets", {"payload": "hunter2", "secret_type": "passphrase"}, {"metadata": Seen({"a": "b"}), "acl": Seen(ACL)}),
    plain("secret_container", "secret_containers", "barbican", "/containers", {"type": "generic", "secret_refs": [{"name": "a", "secret": "s"}]}, {"acl": Seen(ACL)},
          "secrets: {s: {payload: hunter2}}"),
    Scenario("secret_order", "secret_orders.x", {"type": "asymmetric", "algorithm": "rsa", "bit_length": 2048}, ("barbican", "/orders"), {"meta": {"name": "x"}}, None),

    plain("cluster_template", "cluster_templates", "magnum", "/clustertemplates", TEMPLATE, {
        **together(name="renamed", network_driver="calico", apiserver_port=6443, docker_volume_size=5, floating_ip_enabled=False, keypair_id="k",
                   dns_nameserver="10.0.0.2", volume_driver="cinder", docker_storage_driver="overlay2", insecure_registry="registry.example.org",
                   http_proxy="http://127.0.0.1:9", https_proxy="http://127.0.0.1:9", no_proxy="example.org", public=True, hidden=True,
                   master_lb_enabled=True, registry_enabled=True, tls_disabled=True), "labels": {"kube_tag": "v1", "a/b": "c"},
        "image flavor master_flavor external_network fixed_network fixed_subnet": Seen(
            {"image": "j", "flavor": "f", "master_flavor": "f", "external_network": "e", "fixed_network": "n", "fixed_subnet": "s"},
            {"image_id": "<images:j>", "flavor_id": "<flavors:f>", "master_flavor_id": "<flavors:f>", "external_network_id": "<networks:e>",
             "fixed_network": "<networks:n>", "fixed_subnet": "<subnets:s>"})},
        NETWORK.replace("{n:", "{e: {external: true}, n:") + f"\nimages: {{i: {COREOS}, j: {COREOS}}}\nflavors: {{f: {{ram: 256, vcpus: 1, disk: 1}}}}\nkeypairs: {{k: {KEY}}}"),

    plain("rating_service", "rating_services", "cloudkitty", "/services"),
    plain("rating_group", "rating_groups", "cloudkitty", "/groups"),
    plain("rating_field", "rating_services.s.fields", "cloudkitty", "/fields?service_id=<rating_services:s>", context="rating_services: {s: {}}"),
    price("rating_mapping", "field", {"value": "m1.tiny", "cost": 0.1, "group": "g"}, {"value": "m1.tiny", "cost": "0.1000000000000000000000000000"}),
    price("rating_threshold", "service", {"level": 50, "cost": 0.98, "type": "rate"}, {"type": "rate"}),
]
# fmt: on
