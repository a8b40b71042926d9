"""Many objects of one kind, from the one that its scenario declares."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any

from scenarios import Scenario

Config = dict[str, Any]


@dataclass
class Copy:
    """What tells the copy with a given number from the others."""

    # The names that each copy has its own of. The rest of the scenario's context is shared.
    own: str = "x"
    fields: Callable[[int], Config] = lambda _: {}
    # Text of the context or the entry that must differ, and what takes its place.
    texts: Callable[[int], dict[str, str]] = lambda _: {}


def _own_subnet(n: int) -> dict[str, str]:
    return {"10.0.0.": f"10.0.{n}."}


def _own_route(n: int) -> dict[str, str]:
    """Neutron allows a subnet twenty."""
    holder = n // 20
    return {"10.9.0.": f"10.9.{n}.", '"s"': f'"s{holder}"', '"r"': f'"r{holder}"', **_own_subnet(holder)}


def _own_addresses(n: int) -> dict[str, str]:
    return {"10.0.0.5": f"10.0.0.{100 + 2 * n}", "10.0.0.6": f"10.0.0.{101 + 2 * n}", "113.77": f"113.{100 + n}"}


def _shared_by_ten(n: int) -> dict[str, str]:
    """Octavia's work for each change grows with the load balancer."""
    return {'"b"': f'"b{n // 10}"', '"listener": "l"': f'"listener": "b{n // 10}/l"'}


def _own_zone(n: int) -> dict[str, str]:
    return {"xample.org": f"xample{n}.org"}


def _own_host(n: int) -> dict[str, str]:
    return {"hv1.": f"hv{n}."}


# A region has only one.
SINGLE = ("cluster_blueprint",)
QUOTAS = ("network", "compute", "blockstorage", "share", "load_balancer", "dns")
GRANTS_TO_A_PROJECT = ("rbac_policy", "flavor_access", "volume_type_access", "image_member", "image_acceptance")
COPIES = {
    **{f"{service}_quota": Copy("p") for service in QUOTAS},
    **dict.fromkeys(GRANTS_TO_A_PROJECT, Copy("p")),
    **dict.fromkeys(("bandwidth_limit_rule", "minimum_bandwidth_rule", "dscp_marking_rule"), Copy("q")),
    **dict.fromkeys(("membership", "role_assignment"), Copy("u")),
    **dict.fromkeys(("endpoint", "limit", "rating_field"), Copy("s x")),
    **dict.fromkeys(("subnet", "router_interface"), Copy("x s", texts=_own_subnet)),
    **dict.fromkeys(("subnet_route", "router_route"), Copy(texts=_own_route)),
    **dict.fromkeys(("volume_attachment", "host_attachment"), Copy("v vm")),
    **dict.fromkeys(("baremetal_allocation", "baremetal_deployment"), Copy("x n")),
    # A project may have ten zones.
    **dict.fromkeys(("dns_zone", "dns_zone_share"), Copy("x p", texts=_own_zone)),
    **dict.fromkeys(("dns_transfer_request", "dns_transfer_acceptance"), Copy("x r p", texts=_own_zone)),
    **dict.fromkeys(("host_config_assignment", "host_cluster_role", "host_role"), Copy(texts=_own_host)),
    "port_security_group": Copy("a", texts=_own_addresses),
    "interface_attachment": Copy("a vm", texts=_own_addresses),
    "dns_blacklist": Copy(fields=lambda n: {"pattern": f"^h{n}$"}),
    "ec2_credential": Copy("x AK"),
    "registered_limit": Copy("r"),
    "segment": Copy(fields=lambda n: {"segmentation_id": 100 + n}),
    "floating_ip_association": Copy("f a", texts=_own_addresses),
    "port_forwarding": Copy(fields=lambda n: {"external_port": 1000 + n, "internal_port": 1000 + n}),
    "server": Copy(texts=lambda _: {'"10.0.0.9"': '"10.0.0.250"'}),
    "trunk": Copy("x a"),
    "security_group_rule": Copy(fields=lambda n: {"port_range_min": 1000 + n, "port_range_max": 1000 + n}),
    "backup": Copy("x v"),
    "qos_association": Copy("t"),
    "share_type_access": Copy("x p"),
    "share_access": Copy(texts=_own_subnet),
    "load_balancer": Copy(fields=lambda n: {"vip_address": f"10.0.0.{10 + n}"}),
    "listener": Copy(fields=lambda n: {"protocol_port": 1000 + n}, texts=_shared_by_ten),
    "lb_pool": Copy("x l", texts=lambda n: {'"protocol_port": 80': f'"protocol_port": {1000 + n}'} | _shared_by_ten(n)),
    "lb_member": Copy(fields=lambda n: {"protocol_port": 1000 + n}),
    "lb_monitor": Copy("p", texts=_shared_by_ten),
    "l7_policy": Copy(texts=_shared_by_ten),
    "l7_rule": Copy(fields=lambda n: {"value": f"/{n}"}),
    "dns_record_set": Copy(fields=lambda n: {"name": f"h{n}.example.org"}),
    "rating_mapping": Copy(fields=lambda n: {"value": f"f{n}"}),
    "rating_threshold": Copy(fields=lambda n: {"level": 1 + n}),
    "baremetal_port": Copy(fields=lambda n: {"address": f"52:54:00:00:01:{n:02x}"}),
    "baremetal_deploy_template": Copy("CUSTOM_X"),
}


def configs(scenario: Scenario, count: int) -> tuple[Config, Config]:
    """The context that `count` objects need, and the same with the objects."""
    copy = COPIES.get(scenario.kind, Copy())
    contexts, wholes = [], []
    for number in range(count):
        fields = copy.fields(number)
        entry = scenario.entry | fields if fields else scenario.entry
        contexts.append(_numbered(scenario.config(), copy, number))
        wholes.append(_numbered(scenario.config(entry), copy, number))
    return reduce(_merged, contexts), reduce(_merged, wholes)


def _numbered(config: Config, copy: Copy, number: int) -> Any:
    text = json.dumps(config)
    for old, new in ({f'"{name}"': f'"{name}{number}"' for name in copy.own.split()} | copy.texts(number)).items():
        text = text.replace(old, new)
    return json.loads(text)


def _merged(first: Any, second: Any) -> Any:
    if isinstance(first, dict):
        return first | {key: _merged(first[key], each) if key in first else each for key, each in second.items()}
    if isinstance(first, list):
        return first + [each for each in second if each not in first]
    return first
