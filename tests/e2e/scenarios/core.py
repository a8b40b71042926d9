"""Keystone, Neutron, Nova, Cinder and Glance."""

from .row import NETWORK, PROJECT, TAGS, Scenario, Seen, as_wire, id_of, plain, quota, same

KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f test"


def qos_rule(kind, place, entry, updates):
    path = f"/qos/policies/<qos_policies:q>/{kind}s"
    return Scenario(
        kind, f"qos_policies.q.{place}", entry, ("neutron", path), entry, ("DELETE", f"{path}/<id>"), updates, QOS
    )


QOS = "qos_policies: {q: {}}"
SERVICE = "services: {s: {type: sample}}"
PORTS = (
    NETWORK
    + "\nports: {a: {network: n, fixed_ips: [{subnet: s, ip_address: 10.0.0.5}, {subnet: s, ip_address: 10.0.0.6}]}}"
)
ROUTED = PORTS + "\nrouters: {r: {external_network: public, interfaces: [s]}}"
FLOATING = ROUTED + "\nfloating_ips: {f: {pool: public, address: 203.0.113.77}}"
VOLUME = "volumes: {v: {size: 1}}"
SERVER = "servers: {vm: {flavor: m1.tiny, image: tiny, networks: []}}"
IMAGE = {"disk_format": "raw", "container_format": "bare", "local_file_path": "disk.raw"}
SHARED_IMAGE = (
    "images: {i: {disk_format: raw, container_format: bare, local_file_path: disk.raw, visibility: shared%s}}\n"
    + PROJECT
)
MAPPING = [{"local": [{"user": {"name": "{0}"}}], "remote": [{"type": "REMOTE_USER"}]}]
MAPPINGS = f"mappings: {{m: {{rules: {MAPPING}}}, other: {{rules: {MAPPING}}}}}\nidentity_providers: {{i: {{}}}}"
ROUTE = {"destination": "10.9.0.0/24", "nexthop": "10.0.0.9"}
USER_OPTIONS = {
    "ignore_change_password_upon_first_use": True,
    "ignore_password_expiry": True,
    "ignore_lockout_failure_attempts": True,
    "multi_factor_auth_enabled": True,
    "multi_factor_auth_rules": [["password", "totp"]],
}

# fmt: off
SCENARIOS = [
    Scenario("domain", "domains.x", {}, ("keystone", "/domains"), {"name": "x"}, ("PATCH", "/domains/<id>", {"domain": {"name": "y"}}), same(enabled=False)),
    plain("role", "roles", "keystone", "/roles", updates=same()),
    plain("project", "projects", "keystone", "/projects", {"parent": "p"}, same(enabled=False, **TAGS), PROJECT),
    plain("group", "groups", "keystone", "/groups", updates=same()),
    plain("user", "users", "keystone", "/users", context=PROJECT, updates=same(
        email="x@example.org", password=Seen("new"), **{name: Seen(value, {"options": {name: value}}) for name, value in USER_OPTIONS.items()},
         default_project=id_of("projects", "p", "default_project_id"), enabled=False)),
    Scenario("membership", "users.u.groups.[]", "g", ("keystone", "/groups/<groups:g>/users"), {"name": "u"},
             ("DELETE", "/groups/<groups:g>/users/<users:u>"), context="{groups: {g: }, users: {u: {}}}"),
    Scenario("role_assignment", "role_assignments.[]", {"role": "member", "user": "u", "domain": "d", "inherited": True},
             ("keystone", "/OS-INHERIT/domains/<domains:d>/users/<users:u>/roles/inherited_to_projects"), {"name": "member"},
             ("DELETE", "/OS-INHERIT/domains/<domains:d>/users/<users:u>/roles/<id>/inherited_to_projects"), context="{domains: {d: }, users: {u: }}"),
    plain("application_credential", "application_credentials", "keystone", "/users/<users:admin>/application_credentials",
          {"secret": "s", "roles": ["member"], "expires_at": "2099-01-01T00:00:00Z", "access_rules": [{"service": "compute", "method": "GET", "path": "/**"}]}),
    Scenario("ec2_credential", "ec2_credentials.x", {"access": "AK", "secret": "one"}, ("keystone", "/users/<users:admin>/credentials/OS-EC2"),
             {"access": "AK"}, ("DELETE", "/users/<users:admin>/credentials/OS-EC2/AK"), {"secret": "two"}),
    plain("service", "services", "keystone", "/services", {"type": "sample"}, same(type="other", enabled=False)),
    Scenario("endpoint", "services.s.endpoints.[]", {"interface": "public", "region": "RegionOne", "url": "http://127.0.0.1:9/a"},
             ("keystone", "/endpoints?service_id=<services:s>"), {"region_id": "RegionOne"}, ("DELETE", "/endpoints/<id>"),
             {"url": "http://127.0.0.1:9/b", "enabled": False}, SERVICE),
    Scenario("registered_limit", "registered_limits.[]", {"service": "s", "resource_name": "r", "default_limit": 1}, ("keystone", "/registered_limits"),
             {"resource_name": "r"}, ("DELETE", "/registered_limits/<id>"), {"default_limit": 2, "description": "Changed"}, SERVICE),
    Scenario("limit", "limits.[]", {"service": "s", "resource_name": "r", "project": "admin", "resource_limit": 1}, ("keystone", "/limits"),
             {"resource_name": "r"}, ("DELETE", "/limits/<id>"), {"resource_limit": 2, "description": "Changed"},
             SERVICE + "\nregistered_limits: [{service: s, resource_name: r, default_limit: 9}]"),
    Scenario("identity_provider", "identity_providers.x", {}, ("keystone", "/OS-FEDERATION/identity_providers"), {"id": "x"},
             ("DELETE", "/OS-FEDERATION/identity_providers/x"), {"description": "Changed", "enabled": False, "remote_ids": ["a"], "authorization_ttl": 5}),
    Scenario("mapping", "mappings.x", {"rules": MAPPING}, ("keystone", "/OS-FEDERATION/mappings"), {"id": "x"}, ("DELETE", "/OS-FEDERATION/mappings/x"), {"rules": MAPPING * 2}),
    Scenario("protocol", "identity_providers.i.protocols.x", {"mapping": "m"}, ("keystone", "/OS-FEDERATION/identity_providers/i/protocols"), {"id": "x"},
             ("DELETE", "/OS-FEDERATION/identity_providers/i/protocols/x"), {"mapping": as_wire("other", "mapping_id")}, MAPPINGS),

    quota("network_quota", "neutron", "/quotas", "network floatingip port rbac_policy router security_group security_group_rule subnet subnetpool", 100),
    plain("network", "networks", "neutron", "/networks", context=QOS, updates=same(
        admin_state_up=False, shared=True, external=as_wire(True, "router:external"), port_security_enabled=False, mtu=1400,
        dns_domain=Seen("Example.org.", {"dns_domain": "example.org."}), qos_policy=id_of("qos_policies", "q", "qos_policy_id"), **TAGS)),
    plain("subnet", "networks.n.subnets", "neutron", "/subnets", {"cidr": "10.0.0.0/24"}, same(
        allocation_pool=as_wire([{"start": "10.0.0.10", "end": "10.0.0.20"}], "allocation_pools"), no_gateway=Seen(True, {"gateway_ip": None}),
        gateway_ip=Seen({"gateway_ip": "10.0.0.9", "no_gateway": False}, {"gateway_ip": "10.0.0.9"}), enable_dhcp=False, dns_nameservers=["10.0.0.2"],
        dns_publish_fixed_ip=True, service_types=["compute:nova"], **TAGS), "networks: {n: {}}"),
    Scenario("subnet_route", "networks.n.subnets.s.routes.[]", ROUTE, ("neutron", "/subnets/<subnets:s>", "host_routes"), ROUTE,
             ("PUT", "/subnets/<subnets:s>", {"subnet": {"host_routes": []}}), context=NETWORK),
    plain("segment", "segments", "neutron", "/segments", {"network": "n", "network_type": "vlan", "physical_network": "physnet1", "segmentation_id": 120},
          same(), "networks: {n: {segments: {network_type: vxlan}}}"),
    Scenario("rbac_policy", "rbac_policies.[]", {"qos_policy": "q", "access": "access_as_shared", "project": "p"}, ("neutron", "/rbac-policies"),
             {"object_id": "<qos_policies:q>", "target_tenant": "<projects:p>"}, ("DELETE", "/rbac-policies/<id>"), context=f"{QOS}\n{PROJECT}"),
    plain("router", "routers", "neutron", "/routers", context=QOS, updates=same(
        external_network=Seen("public", {"external_gateway_info": {"network_id": "<networks:public>"}}),
        enable_snat=Seen(False, {"external_gateway_info": {"enable_snat": False}}),
        external_fixed_ips=Seen([{"ip_address": "203.0.113.9"}], {"external_gateway_info": {"enable_snat": False, "external_fixed_ips": [{"ip_address": "203.0.113.9"}]}}),
        external_qos_policy=Seen("q", {"external_gateway_info": {"qos_policy_id": "<qos_policies:q>"}}), admin_state_up=False, **TAGS)),
    Scenario("router_interface", "routers.r.interfaces.[]", "s", ("neutron", "/ports?device_id=<routers:r>"), {"network_id": "<networks:n>"},
             ("PUT", "/routers/<routers:r>/remove_router_interface", {"subnet_id": "<subnets:s>"}), context=NETWORK + "\nrouters: {r: {}}"),
    Scenario("router_route", "routers.r.routes.[]", ROUTE, ("neutron", "/routers/<routers:r>", "routes"), ROUTE,
             ("PUT", "/routers/<routers:r>", {"router": {"routes": []}}), context=NETWORK + "\nrouters: {r: {interfaces: [s]}}"),
    Scenario("floating_ip", "floating_ips.x", {"pool": "public"}, ("neutron", "/floatingips"), {"description": "x"}, ("DELETE", "/floatingips/<id>"), {
        "port": Seen({"port": "a", "fixed_ip": "10.0.0.5"}, {"port_id": "<ports:a>"}), "fixed_ip": as_wire("10.0.0.6", "fixed_ip_address"),
        "qos_policy": id_of("qos_policies", "q", "qos_policy_id"), **TAGS, "name": as_wire("renamed", "description")}, f"{ROUTED}\n{QOS}"),
    Scenario("floating_ip_association", "floating_ip_associations.[]", {"floating_ip": "f", "port": "a", "fixed_ip": "10.0.0.5"}, ("neutron", "/floatingips"), {"port_id": "<ports:a>"},
             ("PUT", "/floatingips/<id>", {"floatingip": {"port_id": None}}), context=FLOATING),
    Scenario("port_forwarding", "floating_ips.f.port_forwardings.[]",
             {"protocol": "tcp", "external_port": 80, "port": "a", "internal_ip_address": "10.0.0.5", "internal_port": 8080},
             ("neutron", "/floatingips/<floatingips:f>/port_forwardings"), {"external_port": 80}, ("DELETE", "/floatingips/<floatingips:f>/port_forwardings/<id>"),
             {"internal_port": 81, "description": "Changed", "internal_ip_address": "10.0.0.6"},
             FLOATING),
    plain("port", "ports", "neutron", "/ports", {"network": "n"}, same(
        admin_state_up=False, fixed_ips=[{"ip_address": "10.0.0.7"}], mac_address=Seen("FA:16:3E:00:00:0A", {"mac_address": "fa:16:3e:00:00:0a"}),
        security_groups=Seen(["g"], {"security_groups": ["<security_groups:g>"]}), allowed_address_pairs=[{"ip_address": "10.0.1.0/24"}],
        extra_dhcp_options=Seen([{"name": "tftp-server", "value": "a"}], {"extra_dhcp_opts": [{"opt_name": "tftp-server", "opt_value": "a"}]}),
        port_security_enabled=Seen({"port_security_enabled": False, "security_groups": [], "allowed_address_pairs": [], "extra_dhcp_options": []},
                                   {"port_security_enabled": False, "extra_dhcp_opts": []}),
        dns_name="a", qos_policy=id_of("qos_policies", "q", "qos_policy_id"), device_owner="other:thing", device_id="thing",
        vnic_type=as_wire("direct", "binding:vnic_type"),
        host_id=Seen({"host_id": "lab", "qos_policy": None}, {"binding:host_id": "lab"}), **TAGS), f"{NETWORK}\n{QOS}\nsecurity_groups: {{g: }}"),
    Scenario("port_security_group", "port_security_groups.[]", {"port": "a", "security_group": "g"}, ("neutron", "/ports?security_groups=<security_groups:g>"),
             {"name": "a"}, ("PUT", "/ports/<id>", {"port": {"security_groups": []}}), context=PORTS + "\nsecurity_groups: {g: }"),
    plain("trunk", "trunks", "neutron", "/trunks", {"port": "a"}, same(
        sub_ports=Seen([{"port": "b", "segmentation_type": "vlan", "segmentation_id": 5}], {"sub_ports": [{"port_id": "<ports:b>", "segmentation_id": 5}]}),
        admin_state_up=False, **TAGS), NETWORK + "\nports: {a: {network: n}, b: {network: n, fixed_ips: []}}"),
    plain("security_group", "security_groups", "neutron", "/security-groups", updates=same(stateful=False, **TAGS)),
    Scenario("security_group_rule", "security_groups.g.rules.[]", {"protocol": "udp", "remote_address_group": "a"}, ("neutron", "/security-group-rules"),
             {"protocol": "udp", "remote_address_group_id": "<address_groups:a>"}, ("DELETE", "/security-group-rules/<id>"),
             context="{security_groups: {g: {}}, address_groups: {a: {addresses: [10.0.0.0/8]}}}"),
    plain("address_scope", "address_scopes", "neutron", "/address-scopes", {"ip_version": 4}, {"shared": True, "name": "renamed"}),
    plain("subnet_pool", "subnet_pools", "neutron", "/subnetpools", {"prefixes": ["10.8.0.0/24"]}, same(
        prefixes=Seen(["10.8.0.0/24", "10.8.1.0/24"], {"prefixes": ["10.8.0.0/23"]}), default_prefixlen=Seen(26, {"default_prefixlen": "26"}),
        min_prefixlen=Seen(24, {"min_prefixlen": "24"}), max_prefixlen=Seen(30, {"max_prefixlen": "30"}), default_quota=64,
        address_scope=id_of("address_scopes", "s", "address_scope_id"), is_default=True, **TAGS), "address_scopes: {s: {ip_version: 4}}"),
    plain("address_group", "address_groups", "neutron", "/address-groups", {"addresses": ["10.0.0.1"]}, same(addresses=["10.1.0.0/16"])),
    plain("qos_policy", "qos_policies", "neutron", "/qos/policies", updates=same(shared=True, is_default=True, **TAGS)),
    qos_rule("bandwidth_limit_rule", "bandwidth_limit_rules.[]", {"max_kbps": 100}, {"max_kbps": 200, "max_burst_kbps": 20}),
    qos_rule("minimum_bandwidth_rule", "minimum_bandwidth_rules.[]", {"min_kbps": 100, "direction": "ingress"}, {"min_kbps": 200}),
    qos_rule("dscp_marking_rule", "dscp_marking_rule", {"dscp_mark": 8}, {"dscp_mark": 16}),

    quota("compute_quota", "nova", "/os-quota-sets", "instances cores key_pairs metadata_items ram server_group_members server_groups", 10),
    plain("flavor", "flavors", "nova", "/flavors/detail", {"ram": 1, "vcpus": 1, "disk": 1}, {"description": "Changed", "extra_specs": {"a": "b"}}),
    Scenario("flavor_access", "flavors.f.projects.[]", "p", ("nova", "/flavors/f/os-flavor-access"), {"tenant_id": "<projects:p>"},
             ("POST", "/flavors/f/action", {"removeTenantAccess": {"tenant": "<projects:p>"}}),
             context=PROJECT + "\nflavors: {f: {flavor_id: f, ram: 1, vcpus: 1, disk: 1, is_public: false}}"),
    Scenario("keypair", "keypairs.x", {"public_key": KEY + "\n", "user": "u"}, ("nova", "/os-keypairs?user_id=<users:u>"), {"keypair": {"name": "x"}},
             ("DELETE", "/os-keypairs/x?user_id=<users:u>"), context="users: {u: }"),
    plain("aggregate", "aggregates", "nova", "/os-aggregates", updates={
        "zone": as_wire("z", "availability_zone"), "metadata": {"a": "b"}, "hosts": ["lab"], "name": "renamed"}),
    Scenario("server", "servers.x", {"flavor": "m1.tiny", "image": "tiny", "networks": ["n"]}, ("nova", "/servers/detail"), {"name": "x", "status": "ACTIVE"},
             ("PUT", "/servers/<id>", {"server": {"name": "y"}}), same(
        flavor=Seen("f", {"flavor": {"original_name": "f"}, "status": "ACTIVE"}), image=Seen("i", {"image": {"id": "<images:i>"}}),
        networks=Seen([{"network": "n", "fixed_ip_v4": "10.0.0.50"}], {"addresses": {"n": [{"addr": "10.0.0.50"}]}}),
        security_groups=Seen(["g"], {"security_groups": [{"name": "g"}]}), metadata={"a": "b"}, power_state=Seen("shutoff", {"status": "SHUTOFF"}), **TAGS),
        NETWORK.replace("/24}", "/24, allocation_pool: {start: 10.0.0.2, end: 10.0.0.9}}") + f"\nflavors: {{f: {{ram: 256, vcpus: 1, disk: 1}}}}\nsecurity_groups: {{g: }}\nimages: {{i: {IMAGE}}}"),
    plain("server_group", "server_groups", "nova", "/os-server-groups", {"policy": "anti-affinity", "max_server_per_host": 2}),
    Scenario("interface_attachment", "servers.vm.interface_attachments.[]", "a", ("neutron", "/ports"), {"name": "a", "device_id": "<servers:vm>"},
             ("DELETE", "nova:/servers/<servers:vm>/os-interface/<id>"), context=f"{PORTS}\n{SERVER}"),
    Scenario("volume_attachment", "servers.vm.volume_attachments.[]", "v", ("cinder", "/volumes/<volumes:v>", "attachments"), {"server_id": "<servers:vm>"},
             ("DELETE", "nova:/servers/<servers:vm>/os-volume_attachments/<volumes:v>"), context=f"{VOLUME}\n{SERVER}"),

    quota("blockstorage_quota", "cinder", "/os-quota-sets", "volumes backup_gigabytes backups gigabytes groups per_volume_gigabytes snapshots", 10,
          volume_type_quota=Seen({"volumes___DEFAULT__": 4}, {"volumes___DEFAULT__": 4})),
    plain("volume", "volumes", "cinder", "/volumes/detail", {"size": 1}, same(size=2, volume_type="t", metadata={"a": "b"}), "volume_types: {t: }"),
    plain("snapshot", "volumes.v.snapshots", "cinder", "/snapshots/detail", updates=same(metadata={"a": "b"}), context=VOLUME),
    plain("backup", "backups", "cinder", "/backups/detail", {"volume": "v"}, same(), VOLUME),
    Scenario("host_attachment", "volumes.v.host_attachments.[]", {"host_name": "h", "device": "/dev/sdz"}, ("cinder", "/volumes/<volumes:v>", "attachments"),
             {"host_name": "h"}, ("POST", "/volumes/<volumes:v>/action", {"os-detach": {}}), context=VOLUME),
    plain("volume_type", "volume_types", "cinder", "/types?is_public=None", updates=same(is_public=False, extra_specs={"a": "b"})),
    Scenario("volume_type_access", "volume_types.t.projects.[]", "p", ("cinder", "/types/<volume_types:t>/os-volume-type-access"), {"project_id": "<projects:p>"},
             ("POST", "/types/<volume_types:t>/action", {"removeProjectAccess": {"project": "<projects:p>"}}), context=PROJECT + "\nvolume_types: {t: {is_public: false}}"),
    plain("qos_spec", "qos_specs", "cinder", "/qos-specs", {"specs": {"a": "b"}}, {"consumer": "both", "specs": {"c": "d"}}),
    Scenario("qos_association", "qos_specs.q.volume_types.[]", "t", ("cinder", "/qos-specs/<qos_specs:q>/associations"), {"name": "t"},
             ("GET", "/qos-specs/<qos_specs:q>/disassociate_all"), context="{qos_specs: {q: {}}, volume_types: {t: }}"),

    plain("image", "images", "glance", "/images", IMAGE, {
        "visibility": "public", "min_disk_gb": as_wire(1, "min_disk"), "min_ram_mb": as_wire(2, "min_ram"), "protected": True,
        "properties": Seen({"os_distro": "debian"}, {"os_distro": "debian"}), **TAGS, "name": "renamed",
        "hidden": Seen({"hidden": True, "protected": False}, {"os_hidden": True})}),
    Scenario("image_member", "images.i.members.[]", {"project": "p"}, ("glance", "/images/<images:i>/members"), {"member_id": "<projects:p>"},
             ("DELETE", "/images/<images:i>/members/<projects:p>"), {"status": "accepted"}, SHARED_IMAGE % ""),
    Scenario("image_acceptance", "image_acceptances.[]", {"image": "i", "project": "p", "status": "accepted"}, ("glance", "/images/<images:i>/members"),
             {"member_id": "<projects:p>"}, ("PUT", "/images/<images:i>/members/<projects:p>", {"status": "rejected"}), {"status": "rejected"},
             SHARED_IMAGE % ", members: [p]", after={"status": "pending"}),
]
# fmt: on
