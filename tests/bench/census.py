"""A cloud described without its IDs, so that what two tools have built can be compared."""

import json
import re
from collections import Counter
from typing import Any

from harness import lab

# What is compared of each collection. Addresses and segments are the cloud's own choice.
COMPARED = {
    "projects": "name description enabled domain_id",
    "groups": "name description domain_id",
    "users": "name enabled domain_id",
    "roles": "name",
    "flavors": "name ram vcpus disk extra_specs os-flavor-access:is_public",
    "networks": "name project_id admin_state_up shared router:external",
    "subnets": "name project_id network_id cidr gateway_ip enable_dhcp",
    "routers": "name project_id admin_state_up",
    "ports": "name network_id device_owner device_id",
    "security_groups": "name project_id stateful",
}
RULE = "security_group_id project_id direction ethertype protocol port_range_min port_range_max remote_ip_prefix"
ID = re.compile(r"[0-9a-f-]{32,36}")


def take() -> Counter[str]:
    cloud = lab.Cloud()
    found = {collection: cloud.all(collection) for collection in COMPARED}
    names = {each["id"]: each["name"] for objects in found.values() for each in objects}
    # Neutron makes these by itself, and leaves them behind.
    found["security_groups"] = [group for group in found["security_groups"] if group["name"] != "default"]

    facts: list[Any] = [[name, _picked(each, COMPARED[name])] for name, objects in found.items() for each in objects]
    facts += [
        ["rule", _picked(rule, RULE)] for each in found["security_groups"] for rule in each["security_group_rules"]
    ]
    facts += [["grant", _picked(grant, "role user group scope")] for grant in cloud.all("role_assignments")]
    for group in found["groups"]:
        facts += [["member", group["id"], user["id"]] for user in cloud.get("keystone", f"/groups/{group['id']}/users")]
    for project in found["projects"]:
        for service, path in (("nova", "/os-quota-sets"), ("cinder", "/os-quota-sets"), ("neutron", "/quotas")):
            limits = cloud.get(service, f"{path}/{project['id']}")
            facts += [["quota", service, project["id"], *limit] for limit in limits.items()]
    return Counter(ID.sub(lambda id: names.get(id[0], id[0]), json.dumps(fact, sort_keys=True)) for fact in facts)


def _picked(found: dict[str, Any], keys: str) -> dict[str, Any]:
    return {key: found.get(key) for key in keys.split()}


def differences(found: Counter[str], expected: Counter[str]) -> list[str]:
    return [f"{sign} {fact}" for sign, facts in (("-", expected - found), ("+", found - expected)) for fact in facts]
