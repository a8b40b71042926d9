"""Configs of a given size."""

import copy
import random
from typing import Any, NamedTuple

QUOTAS = {
    "compute_quota": {"instances": 20, "cores": 200, "ram": 512000},
    "blockstorage_quota": {"volumes": 20, "gigabytes": 500},
    "network_quota": {"network": 20, "port": 500},
}


class Tenant(NamedTuple):
    cidr: str
    ports: list[int]


def draw_ports(count: int, seed: object) -> list[int]:
    return random.Random(str(seed)).sample(range(1024, 65536), count)


def draw_tenants(count: int, seed: int) -> dict[str, Tenant]:
    chance = random.Random(seed)
    return {
        f"t{number}": Tenant(f"10.{chance.randrange(256)}.{chance.randrange(256)}.0/24", draw_ports(10, (seed, number)))
        for number in range(count)
    }


def tenants(count: int, seed: int = 0) -> dict[str, Any]:
    """Per tenant: a project with three quotas, a group of five users with two roles, a routed network, and a
    security group of ten rules. Twenty flavors overall."""
    drawn = draw_tenants(count, seed)
    return {
        "projects": {name: {"description": name, **copy.deepcopy(QUOTAS)} for name in drawn},
        "groups": {name: name for name in drawn},
        "users": {f"{name}-u{number}": {"groups": [name]} for name in drawn for number in range(5)},
        "role_assignments": [
            {"role": role, "group": name, "project": name} for name in drawn for role in ("member", "reader")
        ],
        "networks": {name: {"project": name, "subnets": {"main": {"cidr": each.cidr}}} for name, each in drawn.items()},
        "routers": {
            name: {"project": name, "external_network": "public", "interfaces": [{"subnet": f"{name}/main"}]}
            for name in drawn
        },
        "security_groups": {name: {"project": name, "rules": opening(each.ports)} for name, each in drawn.items()},
        "flavors": {
            f"f{size}": {"ram": 512 * size, "vcpus": size, "disk": 1, "extra_specs": {"hw:cpu_policy": "shared"}}
            for size in range(1, 21)
        },
    }


def opening(ports: list[int]) -> list[dict[str, Any]]:
    rule = {"direction": "ingress", "protocol": "tcp", "remote_ip_prefix": "10.0.0.0/8"}
    return [{**rule, "port_range_min": port, "port_range_max": port} for port in ports]


def rules(count: int, seed: int = 0) -> list[dict[str, Any]]:
    return opening(draw_ports(count, seed))


def ten_resources(seed: int = 0) -> dict[str, Any]:
    """One of most of a tenant's kinds."""
    return {
        "projects": {"small": {"network_quota": {"network": 20}}},
        "groups": {"small": None},
        "users": {"small": {"groups": ["small"]}},
        "role_assignments": [{"role": "member", "group": "small", "project": "small"}],
        "networks": {"small": {"project": "small", "subnets": {"main": {"cidr": "10.0.0.0/24"}}}},
        "security_groups": {"small": {"project": "small", "rules": rules(1, seed)}},
    }


def servers(count: int) -> dict[str, Any]:
    """On one network, each with a port made beforehand and an attached volume."""
    names = [f"vm{number}" for number in range(count)]
    server = {"flavor": "m1.tiny", "image": "tiny"}
    return {
        "networks": {"servers": {"subnets": {"main": {"cidr": "10.0.0.0/16"}}}},
        "ports": {name: {"network": "servers", "fixed_ips": [{"subnet": "main"}]} for name in names},
        "volumes": {name: {"size": 1} for name in names},
        "servers": {name: {**server, "networks": [{"port": name}], "volume_attachments": [name]} for name in names},
    }


def rack(count: int) -> dict[str, Any]:
    """Nodes with a port each, inspected and made available."""
    node = {"driver": "fake-hardware", "inspect": True, "available": True}
    return {"baremetal_nodes": {f"n{n}": {**node, "ports": [f"52:54:00:00:00:{n:02x}"]} for n in range(count)}}


RACK_HCL = """
resource "ironic_node_v1" "n" {
  count     = local.size
  name      = "n${count.index}"
  driver    = "fake-hardware"
  inspect   = true
  available = true
  ports     = [{ address = format("52:54:00:00:00:%02x", count.index) }]
}
"""


def load_balancers(count: int) -> dict[str, Any]:
    """On one subnet, each with a listener and a pool of ten members."""
    members = [{"address": f"10.0.1.{number}", "protocol_port": 80} for number in range(1, 11)]
    pool = {"protocol": "HTTP", "lb_method": "ROUND_ROBIN", "members": members}
    listeners = {"web": {"protocol": "HTTP", "protocol_port": 80}}
    return {
        "networks": {"n": {"subnets": {"s": {"cidr": "10.0.0.0/24"}}}},
        "load_balancers": {
            name: {"vip_subnet": "s", "listeners": listeners, "pools": {"web": {**pool, "listener": f"{name}/web"}}}
            for name in (f"b{number}" for number in range(count))
        },
    }


LOAD_BALANCERS_HCL = """
resource "openstack_networking_network_v2" "n" { name = "n" }
resource "openstack_networking_subnet_v2" "s" {
  network_id = openstack_networking_network_v2.n.id
  cidr       = "10.0.0.0/24"
}
resource "openstack_lb_loadbalancer_v2" "b" {
  count         = local.size
  name          = "b${count.index}"
  vip_subnet_id = openstack_networking_subnet_v2.s.id
}
resource "openstack_lb_listener_v2" "web" {
  count           = local.size
  loadbalancer_id = openstack_lb_loadbalancer_v2.b[count.index].id
  protocol        = "HTTP"
  protocol_port   = 80
}
resource "openstack_lb_pool_v2" "web" {
  count       = local.size
  listener_id = openstack_lb_listener_v2.web[count.index].id
  protocol    = "HTTP"
  lb_method   = "ROUND_ROBIN"
}
resource "openstack_lb_member_v2" "m" {
  count         = local.size * 10
  pool_id       = openstack_lb_pool_v2.web[floor(count.index / 10)].id
  address       = "10.0.1.${count.index % 10 + 1}"
  protocol_port = 80
}
"""
