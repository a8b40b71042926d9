"""Configs of a given size."""

from typing import Any


def tenants(count: int) -> dict[str, Any]:
    """Per tenant: a project with three quotas, a group of five users with two roles, a routed network, and a
    security group of ten rules. Twenty flavors overall."""
    names = [f"t{number}" for number in range(count)]
    quotas = {
        "compute_quota": {"instances": 20, "cores": 200, "ram": 512000},
        "blockstorage_quota": {"volumes": 20, "gigabytes": 500},
        "network_quota": {"network": 20, "port": 500},
    }
    return {
        "projects": {name: {"description": name, **quotas} for name in names},
        "groups": {name: name for name in names},
        "users": {f"{name}-u{number}": {"groups": [name]} for name in names for number in range(5)},
        "role_assignments": [
            {"role": role, "group": name, "project": name} for name in names for role in ("member", "reader")
        ],
        "networks": {name: {"project": name, "subnets": {"main": {"cidr": "10.0.0.0/24"}}} for name in names},
        "routers": {
            name: {"project": name, "external_network": "public", "interfaces": [{"subnet": f"{name}/main"}]}
            for name in names
        },
        "security_groups": {name: {"project": name, "rules": rules(10)} for name in names},
        "flavors": {
            f"f{size}": {"ram": 512 * size, "vcpus": size, "disk": 1, "extra_specs": {"hw:cpu_policy": "shared"}}
            for size in range(1, 21)
        },
    }


def rules(count: int) -> list[dict[str, Any]]:
    rule = {"direction": "ingress", "protocol": "tcp", "remote_ip_prefix": "10.0.0.0/8"}
    return [{**rule, "port_range_min": port, "port_range_max": port} for port in range(8000, 8000 + count)]
