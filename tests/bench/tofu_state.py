"""An OpenTofu state for tenants that something else has built. It has only IDs, as an import's has until it is read."""

from collections.abc import Iterator
from typing import Any

from courses import Course
from harness import lab

PROVIDER = 'provider["registry.opentofu.org/terraform-provider-openstack/openstack"]'


def of_tenants(course: Course) -> dict[str, Any]:
    return {"version": 4, "serial": 1, "lineage": "benchmark", "resources": list(_resources(course))}


def _resource(kind: str, ids: dict[Any, str], **attributes: object) -> dict[str, Any]:
    """`ids` are by instance key, which is None for a block that does not repeat."""
    instances = [{"index_key": key, "attributes": {"id": id, **attributes}} for key, id in ids.items()]
    return {"mode": "managed", "type": f"openstack_{kind}", "name": "it", "provider": PROVIDER, "instances": instances}


def _resources(course: Course) -> Iterator[dict[str, Any]]:
    cloud = lab.Cloud()
    collections = ("projects", "groups", "users", "roles", "flavors", "networks", "routers", "security_groups")
    named = {name: {each["name"]: each for each in cloud.all(name)} for name in collections}
    ports = {port["device_id"]: port["id"] for port in cloud.all("ports", device_owner="network:router_interface")}
    roles = {name: named["roles"][name]["id"] for name in ("member", "reader")}

    yield _resource(
        "compute_flavor_v2", dict(enumerate(named["flavors"][name]["id"] for name in course.yaml["flavors"]))
    )
    for name in course.tenants:
        project, group, router = (named[collection][name]["id"] for collection in ("projects", "groups", "routers"))
        network, security_group = named["networks"][name], named["security_groups"][name]
        users = {number: named["users"][f"{name}-u{number}"]["id"] for number in range(5)}
        rules = [rule for rule in security_group["security_group_rules"] if rule["direction"] == "ingress"]
        quota = {None: f"{project}/{lab.REGION}"}
        for resource in (
            _resource("identity_project_v3", {None: project}),
            _resource("compute_quotaset_v2", quota),
            _resource("blockstorage_quotaset_v3", quota),
            _resource("networking_quota_v2", quota),
            _resource("identity_group_v3", {None: group}),
            _resource("identity_user_v3", users),
            _resource("identity_user_membership_v3", {number: f"{id}/{group}" for number, id in users.items()}),
            _resource("identity_role_assignment_v3", {role: f"/{project}/{group}//{id}" for role, id in roles.items()}),
            _resource("networking_network_v2", {None: network["id"]}),
            _resource("networking_subnet_v2", {None: network["subnets"][0]}),
            _resource("networking_router_v2", {None: router}),
            _resource("networking_router_interface_v2", {None: ports[router]}, force_destroy=False),
            _resource("networking_secgroup_v2", {None: security_group["id"]}),
            _resource("networking_secgroup_rule_v2", {str(rule["port_range_min"]): rule["id"] for rule in rules}),
        ):
            yield {"module": f'module.tenant["{name}"]', **resource}
