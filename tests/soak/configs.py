"""Random configs and edits. Each declaration comes with what the API must then show."""

import copy
import random
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from harness.stack import put

KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f soak"
Fields = dict[str, Any]


@dataclass
class Declaration:
    # Where its entry goes. A last part of `[]` is a list.
    place: list[str]
    entry: Any
    # The census's collection, and what it shows of the object, with keys in place of IDs.
    collection: str
    shown: Fields
    needs: list[str] = field(default_factory=list)
    number: int = 0


class Config:
    """Every key starts with `prefix`. A name is its key, and after a `_` whatever a rename has added."""

    def __init__(self, dice: random.Random, prefix: str) -> None:
        self.dice, self.prefix = dice, prefix
        self.declared: dict[str, Declaration] = {}
        self._kinds: dict[str, Kind] = {}
        self._count = 0

    def document(self) -> Fields:
        whole: Fields = {}
        for each in self.declared.values():
            put(whole, each.place, copy.deepcopy(each.entry))
        return whole

    def grow(self, by: int) -> None:
        size = len(self.declared) + by
        while len(self.declared) < size:
            self.add(self.dice.choice(KINDS))

    def edit(self) -> None:
        """Removes, changes, replaces, renames and adds."""
        gone = self.dice.sample(sorted(self.declared), min(2, len(self.declared)))
        for key, each in list(self.declared.items()):
            if key in gone or any(need not in self.declared for need in each.needs):
                del self.declared[key]
            elif self.dice.random() < 0.3:
                self._declare(self._kinds[key], key, each.needs, each.number)
        self.grow(3)

    def add(self, kind: "Kind") -> str:
        needs = [self._find(need) for need in kind.needs]
        same = [key for key, each in self.declared.items() if self._kinds[key] is kind and each.needs == needs]
        if kind.once and same:
            return same[0]
        if kind.exclusive:
            needs[0] = self.add(BY_NAME[kind.needs[0]])
        self._count += 1
        key = f"{self.prefix}{kind.name.replace('_', '')}{self._count}"
        self._declare(kind, key, needs, self._count)
        return key

    def _find(self, name: str) -> str:
        known = [key for key in self.declared if self._kinds[key].name == name]
        return self.dice.choice(known) if known and self.dice.random() < 0.8 else self.add(BY_NAME[name])

    def _declare(self, kind: "Kind", key: str, needs: list[str], number: int) -> None:
        declaration = kind.declare(Draft(self, key, number), *needs)
        declaration.needs, declaration.number = needs, number
        self.declared[key], self._kinds[key] = declaration, kind


@dataclass
class Draft:
    """One declaration in the making."""

    config: Config
    key: str
    number: int

    def pick(self, *values: Any) -> Any:
        return self.config.dice.choice(values)

    def under(self, parent: str, *parts: str) -> list[str]:
        return [*self.config.declared[parent].place, *parts]

    def named(self, place: str | list[str], collection: str, entry: Fields, shown: Fields, *both: str) -> Declaration:
        """`both` are fields that the API shows as they are declared. A description leaves no room for a mark."""
        choices = {"name": f"{self.key}_{self.pick(1, 2)}", "description": self.pick("one", "two"), "tags": ["a", "b"]}
        alike = {name: choices[name] for name in both if self.pick(True, False, False)}
        place = [place] if isinstance(place, str) else place
        return Declaration([*place, self.key], entry | alike, collection, {"name": self.key} | shown | alike)


@dataclass
class Kind:
    name: str
    needs: tuple[str, ...]
    declare: Callable[..., Declaration]
    # There is at most one for the same needs.
    once: bool = False
    # It takes a new object of its first need, all to itself.
    exclusive: bool = False


KINDS: list[Kind] = []
USUAL = ("name", "description")
TAGGED = (*USUAL, "tags")
Declare = Callable[..., Declaration]


def kind(*needs: str, once: bool = False, exclusive: bool = False) -> Callable[[Declare], Declare]:
    def register(declare: Declare) -> Declare:
        KINDS.append(Kind(declare.__name__, needs, declare, once, exclusive))
        return declare

    return register


def plain(name: str, section: str, collection: str, options: tuple[str, ...], **values: tuple[Any, ...]) -> None:
    """A kind whose fields the API shows under their own names."""

    def declare(new: Draft) -> Declaration:
        entry = {field: new.pick(*choices) for field, choices in values.items()}
        return new.named(section, collection, entry, entry, *options)

    KINDS.append(Kind(name, (), declare))


def quota(name: str, limit: str) -> None:
    def declare(new: Draft, project: str) -> Declaration:
        limits = {limit: new.pick(31, 32, 33)}
        return Declaration(new.under(project, name), limits, name, {"project": project, **limits})

    KINDS.append(Kind(name, ("project",), declare, once=True))


plain("project", "projects", "projects", TAGGED)
plain("group", "groups", "groups", USUAL)
plain("role", "roles", "roles", USUAL)
plain("network", "networks", "networks", TAGGED, mtu=(1400, 1410))
plain("server_network", "networks", "networks", TAGGED)
plain("security_group", "security_groups", "security_groups", TAGGED)
plain("qos_policy", "qos_policies", "qos_policies", TAGGED)
plain("address_group", "address_groups", "address_groups", USUAL, addresses=(["10.1.0.0/16"], ["10.2.0.0/16"]))
plain("aggregate", "aggregates", "aggregates", ("name",), metadata=({"a": "1"}, {"a": "2"}))
plain("server_group", "server_groups", "server_groups", (), policy=("affinity", "anti-affinity"))
plain("volume", "volumes", "volumes", USUAL, size=(1,), metadata=({"a": "1"}, {"a": "2"}))
plain("volume_type", "volume_types", "volume_types", USUAL, extra_specs=({"a": "1"}, {"b": "2"}))
plain("share", "shares", "shares", USUAL, share_proto=("NFS",), size=(1,))
plain("node", "baremetal_nodes", "nodes", ("name",), driver=("fake-hardware",), resource_class=("a", "b"))
quota("compute_quota", "cores")
quota("network_quota", "port")
quota("blockstorage_quota", "volumes")


@kind()
def user(new: Draft) -> Declaration:
    return new.named("users", "users", {"password": new.pick("first", "second")}, {}, *USUAL)


@kind("user", "group", once=True)
def membership(new: Draft, user: str, group: str) -> Declaration:
    return Declaration(new.under(user, "groups", "[]"), group, "memberships", {"user": user, "group": group})


@kind("group", "project", "role", once=True)
def role_assignment(new: Draft, group: str, project: str, role: str) -> Declaration:
    shown = {"role": {"id": role}, "group": {"id": group}, "scope": {"project": {"id": project}}}
    entry = {"role": role, "group": group, "project": project}
    return Declaration(["role_assignments", "[]"], entry, "role_assignments", shown)


@kind("project")
def tenant_network(new: Draft, project: str) -> Declaration:
    return new.named("networks", "networks", {"project": project}, {"project_id": project}, *TAGGED)


@kind("project")
def tenant_group(new: Draft, project: str) -> Declaration:
    return new.named("security_groups", "security_groups", {"project": project}, {"project_id": project}, *TAGGED)


@kind("network")
def subnet(new: Draft, network: str) -> Declaration:
    # A new CIDR replaces it, and all that is on it.
    entry = {"cidr": f"10.{new.number}.{new.pick(0, 0, 1)}.0/24"}
    return new.named(new.under(network, "subnets"), "subnets", entry, entry | {"network_id": network}, *TAGGED)


@kind()
def router(new: Draft) -> Declaration:
    shown = {"external_gateway_info": {"network_id": "public"}}
    return new.named("routers", "routers", {"external_network": "public"}, shown, *TAGGED)


@kind("subnet", "router", exclusive=True)
def router_interface(new: Draft, subnet: str, router: str) -> Declaration:
    shown = {"device_id": router, "fixed_ips": [{"subnet_id": subnet}]}
    return Declaration(new.under(router, "interfaces", "[]"), subnet, "ports", shown)


@kind("subnet", "security_group")
def port(new: Draft, subnet: str, group: str) -> Declaration:
    (network,) = new.config.declared[subnet].needs
    entry = {"network": network, "fixed_ips": [{"subnet": subnet}], "security_groups": [group]}
    return new.named(
        "ports", "ports", entry, {"fixed_ips": [{"subnet_id": subnet}], "security_groups": [group]}, *TAGGED
    )


@kind("security_group")
def rule(new: Draft, group: str) -> Declaration:
    number = 100 * new.number + new.pick(1, 2)
    entry = {"direction": "ingress", "protocol": "tcp", "port_range_min": number, "port_range_max": number}
    return Declaration(new.under(group, "rules", "[]"), entry, "rules", entry | {"security_group_id": group})


@kind()
def floating_ip(new: Draft) -> Declaration:
    return Declaration(["floating_ips", new.key], {"pool": "public"}, "floatingips", {"description": new.key})


@kind()
def flavor(new: Draft) -> Declaration:
    entry = {"ram": new.pick(128, 256), "vcpus": 1, "disk": 1, "extra_specs": new.pick({"a": "1"}, {"b": "2"})}
    return new.named("flavors", "flavors", entry | {"is_public": False}, entry, "description")


@kind("flavor", "project", once=True)
def flavor_access(new: Draft, flavor: str, project: str) -> Declaration:
    shown = {"flavor_id": flavor, "tenant_id": project}
    return Declaration(new.under(flavor, "projects", "[]"), project, "flavor_access", shown)


@kind()
def keypair(new: Draft) -> Declaration:
    entry = {"public_key": KEY + new.pick("1", "2")}
    return new.named("keypairs", "keypairs", entry, entry)


@kind("server_network", once=True)
def server_subnet(new: Draft, network: str) -> Declaration:
    """A server takes an address in any subnet of its network, which then can be neither replaced nor removed."""
    entry = {"cidr": f"10.{new.number}.0.0/24"}
    return new.named(new.under(network, "subnets"), "subnets", entry, entry | {"network_id": network}, *TAGGED)


@kind("server_subnet")
def server(new: Draft, subnet: str) -> Declaration:
    entry = {"flavor": "m1.tiny", "image": "tiny", "networks": [{"network": new.config.declared[subnet].needs[0]}]}
    metadata = {"metadata": {"a": new.pick("1", "2")}}
    shown = {"status": "ACTIVE", **metadata}
    return new.named(
        "servers", "servers", entry | metadata | {"depends_on": [".".join(new.under(subnet))]}, shown, *TAGGED
    )


@kind("volume", "server", exclusive=True)
def volume_attachment(new: Draft, volume: str, server: str) -> Declaration:
    shown = {"volume_id": volume, "server_id": server}
    return Declaration(new.under(server, "volume_attachments", "[]"), volume, "attachments", shown)


@kind("volume")
def snapshot(new: Draft, volume: str) -> Declaration:
    return new.named(
        new.under(volume, "snapshots"), "snapshots", {}, {"volume_id": volume, "status": "available"}, *USUAL
    )


@kind()
def image(new: Draft) -> Declaration:
    entry = {"disk_format": "raw", "container_format": "bare", "local_file_path": "disk.raw"}
    return new.named("images", "images", entry, {"status": "active", "size": 4096}, "name")


@kind()
def secret(new: Draft) -> Declaration:
    return new.named("secrets", "secrets", {"payload": new.pick("one", "two"), "secret_type": "passphrase"}, {})


@kind()
def dns_zone(new: Draft) -> Declaration:
    entry = {"name": f"{new.key}.example.", "email": "a@example.org", "ttl": new.pick(60, 120)}
    return new.named("dns_zones", "zones", entry, entry, "description")


@kind("subnet")
def load_balancer(new: Draft, subnet: str) -> Declaration:
    shown = {"vip_subnet_id": subnet, "provisioning_status": "ACTIVE"}
    return new.named("load_balancers", "loadbalancers", {"vip_subnet": subnet}, shown, *TAGGED)


@kind("load_balancer")
def listener(new: Draft, balancer: str) -> Declaration:
    entry = {"protocol": "HTTP", "protocol_port": 100 * new.number + new.pick(1, 2)}
    return new.named(new.under(balancer, "listeners"), "listeners", entry, entry, *USUAL)


@kind("load_balancer")
def pool(new: Draft, balancer: str) -> Declaration:
    entry = {"protocol": "HTTP", "lb_method": "ROUND_ROBIN"}
    return new.named(new.under(balancer, "pools"), "pools", entry, {"loadbalancers": [{"id": balancer}]}, *USUAL)


BY_NAME = {each.name: each for each in KINDS}
