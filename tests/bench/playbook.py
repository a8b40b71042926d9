"""The tenants of harness/workloads.py as an Ansible playbook for the openstack.cloud collection."""

from typing import Any

from harness import workloads

# The module makes a group's rules exactly those given, so the two that Neutron adds are given too.
EGRESS = [{"direction": "egress", "ether_type": version} for version in ("IPv4", "IPv6")]


def of_tenants(config: dict[str, Any]) -> list[dict[str, Any]]:
    projects, networks, quotas = config["projects"], config["networks"], workloads.QUOTAS
    limits = quotas["compute_quota"] | quotas["blockstorage_quota"] | quotas["network_quota"]
    calls: dict[str, list[dict[str, Any]]] = {
        "project": [
            {"name": name, "description": each["description"], "domain": "default"} for name, each in projects.items()
        ],
        "quota": [{"name": name, **limits} for name in projects],
        "identity_group": [{"name": name, "description": text} for name, text in config["groups"].items()],
        "identity_user": [{"name": name, "domain": "default"} for name in config["users"]],
        "group_assignment": [{"user": name, "group": each["groups"][0]} for name, each in config["users"].items()],
        "role_assignment": config["role_assignments"],
        "network": [{"name": name, "project": name} for name in networks],
        "subnet": [
            {"name": "main", "network": name, "project": name, **each["subnets"]["main"]}
            for name, each in networks.items()
        ],
        "router": [
            {"name": name, "project": name, "network": "public", "interfaces": ["main"]} for name in config["routers"]
        ],
        "security_group": [
            {"name": name, "project": name, "security_group_rules": EGRESS + each["rules"]}
            for name, each in config["security_groups"].items()
        ],
        "compute_flavor": [{"name": name, **each} for name, each in config["flavors"].items()],
    }
    tasks = [{f"openstack.cloud.{module}": arguments} for module, each in calls.items() for arguments in each]
    return [{"hosts": "localhost", "gather_facts": False, "tasks": tasks}]
