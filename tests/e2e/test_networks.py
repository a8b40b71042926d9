"""Networks, subnets, routers and sharing."""

import pytest
from harness.lab import openstack


def routed(*interfaces, **cidrs):
    subnets = {"a": "10.0.1.0/24", "b": "10.0.2.0/24", "c": "10.0.3.0/24"} | cidrs
    return {
        "networks": {"n": {"subnets": {name: {"cidr": cidr} for name, cidr in subnets.items()}}},
        "routers": {"r": {"external_network": "public", "interfaces": [{"subnet": name} for name in interfaces]}},
    }


def gateways(cloud, router="r"):
    ports = cloud.all("ports", device_id=cloud.one("routers", router)["id"], device_owner="network:router_interface")
    return {address["ip_address"]: port["id"] for port in ports for address in port["fixed_ips"]}


def test_interfaces_are_identified_by_content(stack, cloud, proxy):
    stack.apply(routed("a", "b", "c"))
    before = gateways(cloud)
    assert stack.plan(routed("c", "n/a", "b")).actions == {}
    assert stack.plan(routed("a", "c")).actions == {'routers.r.interfaces["n/b"]': "delete"}
    stack.apply()
    assert len(proxy.writes()) == 1
    assert gateways(cloud) == {address: port for address, port in before.items() if address != "10.0.2.1"}


@pytest.mark.both_modes
def test_a_subnets_cidr_changes_under_a_router_in_one_apply(stack, cloud):
    stack.apply(routed("a", "b"))
    result = stack.apply(routed("a", "b", a="10.0.0.0/23"))
    assert result.actions == {"networks.n.subnets.a": "replace", 'routers.r.interfaces["n/a"]': "replace"}
    change = result.change("networks.n.subnets.a")
    assert (change["before"], change["after"], change["replace_because"]) == (
        {"cidr": "10.0.1.0/24"},
        {"cidr": "10.0.0.0/23"},
        ["cidr"],
    )
    assert sorted(gateways(cloud)) == ["10.0.0.1", "10.0.2.1"]

    stack.apply(routed("a", "b", a="10.0.2.0/24", b="10.0.0.0/23"))
    assert (cloud.one("subnets", "a")["cidr"], cloud.one("subnets", "b")["cidr"]) == ("10.0.2.0/24", "10.0.0.0/23")


def test_two_networks_each_have_a_subnet_main(stack, cloud):
    config = """
        networks:
          a: {subnets: {main: {cidr: 10.0.1.0/24}}}
          b: {subnets: {main: {cidr: 10.0.2.0/24}}}
        routers: {r: {interfaces: [{subnet: %s}]}}
    """
    assert "`a/main`, `b/main`" in stack.refused(config % "main")
    stack.apply(config % "b/main")
    assert len(cloud.all("subnets", name="main")) == 2
    assert list(gateways(cloud)) == ["10.0.2.1"]


def test_every_input_of_tofu_openstack_config_is_accepted(stack, cloud):
    tenant = cloud.create("keystone", "project", name="tenant")["id"]
    pool = cloud.create("neutron", "subnetpool", name="pool", prefixes=["10.8.0.0/16"], shared=True)["id"]
    theirs = cloud.create("neutron", "network", name="theirs")["id"]
    subnet = cloud.create("neutron", "subnet", network_id=theirs, ip_version=4, cidr="10.7.0.0/24")["id"]
    other = cloud.create("neutron", "subnet", network_id=theirs, ip_version=4, cidr="10.6.0.0/24")["id"]
    port = cloud.create(
        "neutron", "port", network_id=theirs, fixed_ips=[{"subnet_id": other, "ip_address": "10.6.0.9"}]
    )["id"]
    stack.apply(f"""
        networks:
          "edge:tenant":
            name: edge
            region: RegionOne
            tenant_id: {tenant}
            shared: true
            external: true
            admin_state_up: false
            mtu: 1400
            port_security_enabled: false
            tags: [b, a]
            segments: [{{physical_network: physnet1, network_type: vlan, segmentation_id: 150}}]
            subnets:
              "edge:subnet":
                name: edge
                region: RegionOne
                cidr: 192.0.2.0/24
                ip_version: 4
                gateway_ip: 192.0.2.254
                enable_dhcp: false
                dns_nameservers: [192.0.2.53, 192.0.2.5]
                dns_publish_fixed_ip: true
                service_types: ["network:router_gateway"]
                tags: [c]
                allocation_pool: [{{start: 192.0.2.10, end: 192.0.2.99}}]
          multi:
            transparent_vlan: false
            segments: [{{network_type: vxlan}}, {{network_type: vlan, physical_network: physnet1}}]
            subnets:
              pooled: {{subnetpool_id: {pool}, prefix_length: 26, no_gateway: true}}
              six: {{cidr: "2001:DB8:0::/64", ipv6_address_mode: slaac, ipv6_ra_mode: slaac}}
        routers:
          r:
            region: RegionOne
            external_network: "edge:tenant"
            admin_state_up: false
            tags: [d]
            external_fixed_ip: [{{subnet: "edge:subnet", ip_address: 192.0.2.20}}]
            interfaces: [{{subnet_id: {subnet}, region: RegionOne, force_destroy: true}}, {{port_id: {port}}}, six]
          by-id: {{distributed: true, external_network_id: {cloud.one("networks", "public")["id"]}, project: tenant}}
    """)
    network, edge, router = cloud.one("networks", "edge"), cloud.one("subnets", "edge"), cloud.one("routers", "r")
    expected = {"project_id": tenant, "shared": True, "router:external": True, "admin_state_up": False, "mtu": 1400}
    expected |= {"port_security_enabled": False, "provider:segmentation_id": 150, "tags": ["a", "b"]}
    assert network | expected == network | {"tags": sorted(network["tags"])}
    expected = {"project_id": tenant, "gateway_ip": "192.0.2.254", "enable_dhcp": False, "dns_publish_fixed_ip": True}
    expected |= {
        "dns_nameservers": ["192.0.2.53", "192.0.2.5"],
        "service_types": ["network:router_gateway"],
        "tags": ["c"],
    }
    assert edge | expected | {"allocation_pools": [{"start": "192.0.2.10", "end": "192.0.2.99"}]} == edge
    assert len(cloud.one("networks", "multi")["segments"]) == 2
    assert (cloud.one("subnets", "pooled")["cidr"], cloud.one("subnets", "pooled")["gateway_ip"]) == (
        "10.8.0.0/26",
        None,
    )
    assert router["external_gateway_info"]["external_fixed_ips"] == [
        {"subnet_id": edge["id"], "ip_address": "192.0.2.20"}
    ]
    assert {"10.6.0.9", "10.7.0.1"} < set(gateways(cloud))
    stack.destroy()
    assert cloud.names("networks") == ["public", "theirs"]


def test_a_removed_field_returns_to_its_default_or_is_said_to_stay(stack, cloud):
    stack.apply("""
        networks: {n: {shared: true, mtu: 1400, tags: [a], subnets: {s: {cidr: 10.0.0.0/24, dns_nameservers: [10.0.0.9], no_gateway: true,
          allocation_pool: {start: 10.0.0.10, end: 10.0.0.20}}}}}
        routers: {r: {external_network: public, enable_snat: false}}
    """)
    stack.write("{networks: {n: {subnets: {s: {cidr: 10.0.0.0/24}}}}, routers: {r: {}}}")
    assert "`mtu` left the config and has no default" in stack.run("plan").stdout
    stack.apply()
    network, subnet = cloud.one("networks", "n"), cloud.one("subnets", "s")
    assert (network["shared"], network["mtu"], network["tags"]) == (False, 1400, [])
    assert (subnet["dns_nameservers"], subnet["gateway_ip"]) == ([], "10.0.0.1")
    assert cloud.one("routers", "r")["external_gateway_info"] is None


def test_a_router_moves_off_a_gateway_network_that_is_replaced(stack, cloud):
    config = """
        networks: {edge: {external: true, segments: {network_type: vlan, physical_network: physnet1, segmentation_id: %d},
          subnets: {s: {cidr: 192.0.2.0/24}}}}
        routers: {r: {external_network: edge, enable_snat: false, external_fixed_ips: [{ip_address: 192.0.2.7}]}}
    """
    stack.apply(config % 101)
    router = cloud.one("routers", "r")["id"]
    assert stack.apply(config % 102).counts == {"replace": 2, "update": 1}
    gateway = cloud.one("routers", "r", id=router)["external_gateway_info"]
    assert (gateway["network_id"], gateway["enable_snat"]) == (cloud.one("networks", "edge")["id"], False)
    assert [each["ip_address"] for each in gateway["external_fixed_ips"]] == ["192.0.2.7"]

    stack.apply("routers: {r: {external_network: public}}")
    assert cloud.names("networks") == ["public"]


def test_a_gateway_that_is_external_only_through_rbac_waits_for_the_policy(stack, cloud, proxy):
    before = cloud.census()
    stack.apply("""
        projects: {p: {}, q: {}}
        networks: {edge: {external: false, subnets: {s: {cidr: 192.0.2.0/24}}}}
        routers: {r: {project: p, external_network: edge}}
        network_rbac:
          - {network: edge, projects: [p, q], access: access_as_external}
          - {network: edge, projects: [q], access: access_as_shared}
    """)
    earlier = proxy.calls[: proxy.calls.index(proxy.seen("POST .*/routers")[0])]
    assert any(cloud.one("projects", "p")["id"] in call.body.decode() for call in earlier if "rbac" in call.path)
    policies = cloud.all(
        "rbac_policies", object_id=cloud.one("networks", "edge")["id"], target_tenant=cloud.one("projects", "q")["id"]
    )
    assert sorted(policy["action"] for policy in policies) == ["access_as_external", "access_as_shared"]
    stack.destroy()
    assert cloud.census() == before


@pytest.mark.in_process
def test_a_project_member_gets_a_gateway_without_sending_what_policy_refuses(stack, cloud, credentials, proxy):
    project = cloud.create("keystone", "project", name="p")["id"]
    cloud.create("keystone", "user", name="member", password="pw")
    cloud.grant("member", "member", "p")
    credentials({"username": "member", "password": "pw", "project_name": "p"})
    stack.apply(routed("a") | {"security_groups": {"g": {"project": "p", "rules": [{"remote_group": "g"}]}}})
    (create,) = proxy.seen("POST /neutron/v2.0/routers")
    assert list(create.json["router"]["external_gateway_info"]) == ["network_id"]
    assert cloud.one("routers", "r")["project_id"] == project
    stack.destroy()
    assert cloud.all("routers") == []


def test_a_route_through_an_interface_blocks_it_unless_force_destroy(stack, cloud):
    config = routed("a", "b")
    config["routers"]["r"]["interfaces"][0]["force_destroy"] = True
    stack.apply(config)
    routes = [{"destination": f"10.9.{n}.0/24", "nexthop": f"10.0.{n}.9"} for n in (1, 2)]
    cloud.call("neutron", "PUT", f"/routers/{cloud.one('routers', 'r')['id']}", {"router": {"routes": routes}})
    stack.write(routed())
    result = stack.run("apply", "--auto-approve", "--json", code=1)
    assert "required by one or more routes" in result.change('routers.r.interfaces["n/b"]')["error"]
    assert (list(gateways(cloud)), cloud.one("routers", "r")["routes"]) == (["10.0.2.1"], routes[1:])
    stack.apply(routed("b"))


def test_the_routes_of_a_router_or_a_subnet_are_added_in_one_call(stack, cloud, proxy):
    routes = [{"destination": f"10.9.{n}.0/24", "nexthop": "10.0.0.9"} for n in range(5)]
    subnets = {"s": {"cidr": "10.0.0.0/24", "routes": routes}}
    stack.apply({"networks": {"n": {"subnets": subnets}}, "routers": {"r": {"interfaces": ["s"], "routes": routes}}})
    for found in cloud.one("routers", "r")["routes"], cloud.one("subnets", "s")["host_routes"]:
        assert sorted(found, key=lambda route: route["destination"]) == routes
    assert (len(proxy.seen("PUT .*/add_extraroutes")), len(proxy.seen("PUT .*/subnets/"))) == (1, 1)


def test_the_same_name_in_another_project_is_neither_a_match_nor_an_ambiguity(stack, cloud):
    other = cloud.create("keystone", "project", name="other")["id"]
    network = cloud.create("neutron", "network", name="n", project_id=other)["id"]
    cloud.create(
        "neutron", "subnet", name="theirs", network_id=network, project_id=other, ip_version=4, cidr="10.0.0.0/24"
    )
    cloud.create("neutron", "network", name="public", project_id=other)
    assert "no subnet has the key, name or ID `theirs`" in stack.refused("routers: {r: {interfaces: [theirs]}}")
    assert stack.apply("{networks: {n: {}}, routers: {r: {external_network: public}}}").counts == {"create": 2}
    assert len(cloud.all("networks", name="n")) == 2


@pytest.mark.both_modes
def test_drift_made_with_the_openstack_client_shows_and_is_repaired(stack, cloud):
    config = routed("a") | {
        "projects": {"p": {"compute_quota": {"cores": 40}}},
        "groups": {"g": None},
        "users": {"u": {"groups": ["g"]}},
    }
    config["networks"]["n"]["mtu"] = 1400
    stack.apply(config)
    openstack("network", "set", "--mtu", "1300", "--name", "renamed", "--description", "theirs", "n")
    openstack("router", "remove", "subnet", "r", "a")
    openstack("quota", "set", "--cores", "5", "p")
    openstack("group", "remove", "user", "g", "u")
    cloud.call("neutron", "DELETE", f"/subnets/{cloud.one('subnets', 'c')['id']}")

    plan = stack.plan()
    assert plan.actions == {
        "networks.n": "update",
        "networks.n.subnets.c": "create",
        "projects.p.compute_quota": "update",
        'routers.r.interfaces["n/a"]': "create",
        "users.u.groups.g": "create",
    }
    assert (plan.change("networks.n")["before"], plan.change("networks.n")["after"]) == (
        {"name": "renamed", "mtu": 1300},
        {"name": "n", "mtu": 1400},
    )
    stack.apply()
    assert (cloud.one("networks", "n")["mtu"], cloud.one("networks", "n")["description"]) == (1400, "theirs")
    assert (list(gateways(cloud)), cloud.members("g")) == (["10.0.1.1"], ["u"])
    assert cloud.get("nova", f"/os-quota-sets/{cloud.one('projects', 'p')['id']}")["cores"] == 40


def test_an_ignored_field_is_set_once(stack, cloud):
    stack.apply("networks: {n: {mtu: 1400, ignore: [mtu]}}")
    network = cloud.one("networks", "n", mtu=1400)["id"]
    cloud.call("neutron", "PUT", f"/networks/{network}", {"network": {"mtu": 1300}})
    stack.assert_converged()


def test_empty_values_and_other_spellings_converge(stack, cloud):
    stack.apply(
        "{networks: {n: {segments: [], subnets: {s: {cidr: 10.0.0.0/24, allocation_pool: []}}}}, users: {u: {email: ''}}}"
    )
    assert cloud.one("subnets", "s")["allocation_pools"] != []


def test_narrowing_a_shared_network_to_one_project_ends_the_sharing(stack, cloud):
    stack.apply("{projects: {p: {}}, networks: {n: {shared: true}}}")
    stack.apply(
        "{projects: {p: {}}, networks: {n: {shared: false}}, network_rbac: [{network: n, project: p, access: access_as_shared}]}"
    )
    policies = cloud.all("rbac_policies", object_id=cloud.one("networks", "n")["id"])
    assert [policy["target_tenant"] for policy in policies] == [cloud.one("projects", "p")["id"]]


def test_every_type_of_object_can_be_shared(stack, cloud):
    before = cloud.census()
    objects = {
        "network": ("networks", {}),
        "qos_policy": ("qos_policies", {}),
        "security_group": ("security_groups", {}),
        "address_scope": ("address_scopes", {"ip_version": 4}),
        "subnet_pool": ("subnet_pools", {"prefixes": ["10.0.0.0/8"]}),
        "address_group": ("address_groups", {}),
    }
    policies = [{kind: "x", "project": "p", "access": "access_as_shared"} for kind in objects]
    stack.apply(
        {"projects": {"p": {}}, "rbac_policies": policies}
        | {section: {"x": entry} for section, entry in objects.values()}
    )
    assert (
        len(
            {each["object_type"] for each in cloud.all("rbac_policies", target_tenant=cloud.one("projects", "p")["id"])}
        )
        == 6
    )
    stack.destroy()
    assert cloud.census() == before
