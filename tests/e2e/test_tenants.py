"""The main job, at size."""

import json
from urllib.parse import parse_qs, urlsplit

import pytest
from harness import workloads
from harness.lab import openstack


def listed(*command):
    return json.loads(openstack(*command, "-f", "json"))


@pytest.mark.parametrize(("mode", "tenants"), [("fleet", 30), ("in_process", 10)])
@pytest.mark.timeout(600)
def test_many_tenants_apply_plan_empty_and_leave_nothing(stack, cloud, proxy, tenants):
    before, resources = cloud.census(), 32 * tenants + 20
    assert stack.apply(workloads.tenants(tenants)).counts == {"create": resources}
    assert len(proxy.seen("POST /neutron/v2.0/security-group-rules")) == tenants
    assert len(proxy.seen("POST /neutron/v2.0/networks")) < 30

    names = {f"t{number}" for number in range(tenants)}
    for noun in ("project", "group", "network", "router", "security group"):
        found = [row["Name"] for row in listed(*noun.split(), "list") if row["Name"] in names]
        assert sorted(found) == sorted(names), noun
    assert [row["Name"] for row in listed("user", "list", "--group", "t3")].count("t3-u4") == 1
    for name in names:
        project = cloud.one("projects", name)["id"]
        router, network = cloud.one("routers", name), cloud.one("networks", name)
        assert router["project_id"] == network["project_id"] == project
        assert router["external_gateway_info"]["network_id"] == cloud.one("networks", "public")["id"]
        assert len(cloud.get("neutron", f"/ports?device_id={router['id']}&network_id={network['id']}")) == 1
        assert len(cloud.get("neutron", f"/security-groups?name={name}")[0]["security_group_rules"]) == 12
        assert cloud.members(name) == [f"{name}-u{number}" for number in range(5)]
        assert len(cloud.get("keystone", f"/role_assignments?scope.project.id={project}")) == 2
        assert cloud.get("nova", f"/os-quota-sets/{project}")["cores"] == 200
        assert cloud.get("cinder", f"/os-quota-sets/{project}")["gigabytes"] == 500
        assert cloud.get("neutron", f"/quotas/{project}")["network"] == 20
    assert cloud.one("flavors", "f20")["extra_specs"] == {"hw:cpu_policy": "shared"}

    proxy.calls.clear()
    assert stack.plan().json["summary"]["unchanged"] == resources
    assert len(proxy.calls) <= 3 * tenants + 25

    assert stack.destroy().counts == {"delete": resources}
    assert proxy.seen("DELETE .*/(subnets|security-group-rules|users/.*/groups|groups/.*/users)/") == []
    assert proxy.seen("os-flavor-access") == []
    assert cloud.census() == before


def test_a_group_of_350_rules_is_written_in_bulk_and_read_in_one_call(stack, cloud, proxy):
    quota = {"admin": {"existing": True, "network_quota": {"security_group_rule": 400}}}
    stack.apply({"projects": quota, "security_groups": {"big": {"rules": workloads.rules(350)}}})
    assert len(proxy.seen("POST .*/security-group-rules")) == 7
    assert len(cloud.one("security_groups", "big")["security_group_rules"]) == 352
    proxy.calls.clear()
    stack.plan()
    assert len(proxy.seen("security-group")) == 1


def test_a_small_config_reads_only_its_own_part(stack, proxy):
    config = workloads.tenants(1)
    del config["flavors"]
    stack.write(config)
    stack.run("apply", "--auto-approve")
    stack.plan()
    # These select nothing: they shape the reply, or widen it.
    neutral = {"fields", "limit", "all_tenants", "all_projects"}
    lists = [urlsplit(call.path) for call in proxy.seen(r"GET /\w+/v[\d.]+/[\w-]+(/detail)?(\?|$)")]
    assert len(lists) > 10
    assert [url.geturl() for url in lists if set(parse_qs(url.query)) <= neutral] == []

    config["projects"]["t0"]["description"] = "Changed"
    stack.write(config)
    proxy.calls.clear()
    stack.run("apply", "--auto-approve", "--refresh=false")
    assert [call.method for call in proxy.calls] == ["GET", "PATCH"]


def test_many_compute_quotas_and_grants_on_a_domain_are_read_the_cheap_way(stack, cloud, proxy):
    names = [f"p{number}" for number in range(9)]
    limits = ("cores", "instances", "key_pairs", "metadata_items", "ram", "server_group_members", "server_groups")
    quota = {name: 70 + at for at, name in enumerate(limits)}
    grants = [{"role": "reader", "group": name, "domain": "Default"} for name in names]
    projects = {name: {"compute_quota": quota} for name in names}
    stack.write({"projects": projects, "groups": dict.fromkeys(names), "role_assignments": grants})
    stack.run("apply", "--auto-approve")
    proxy.calls.clear()
    assert stack.plan().counts == {}
    assert proxy.seen("os-quota-sets|/domains/.*/roles/") == []

    drifted, gone = (cloud.one("projects", name)["id"] for name in names[:2])
    cloud.call("nova", "PUT", f"/os-quota-sets/{drifted}", {"quota_set": {"key_pairs": 1}})
    cloud.call("keystone", "DELETE", f"/projects/{gone}")
    stack.apply()
    for name in names[:2]:
        assert cloud.get("nova", f"/os-quota-sets/{cloud.one('projects', name)['id']}").items() >= quota.items()
