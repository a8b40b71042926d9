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
