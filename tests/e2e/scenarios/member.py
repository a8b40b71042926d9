"""The rows that default policy lets a plain member of a project live through, less what it keeps for admins.

The member belongs to the project `admin`, so that the rows' own paths list what they make.
"""

import json
from dataclasses import dataclass, replace

import yaml

from . import SCENARIOS
from .core import KEY
from .row import NETWORK, Scenario, together

# An admin makes these beforehand, and the member names them.
PROVIDED = ("projects", "flavors", "qos_policies", "volume_types", "baremetal_nodes")

# Each kind, with the updates that only an admin may make.
KINDS = {
    **dict.fromkeys(["application_credential", "ec2_credential", "keypair", "server", "server_group"], ""),
    **dict.fromkeys(["interface_attachment", "volume_attachment", "volume", "snapshot", "backup"], ""),
    **dict.fromkeys(["subnet_route", "rbac_policy", "router_interface", "router_route"], ""),
    **dict.fromkeys(["floating_ip", "floating_ip_association", "port_forwarding", "port_security_group"], ""),
    **dict.fromkeys(["trunk", "security_group", "security_group_rule", "address_group"], ""),
    **dict.fromkeys(["share_access", "share_network", "security_service", "listener"], ""),
    **dict.fromkeys(["lb_pool", "lb_member", "lb_monitor", "l7_policy", "l7_rule", "dns_zone"], ""),
    **dict.fromkeys(["dns_record_set", "dns_zone_share", "dns_transfer_request"], ""),
    **dict.fromkeys(["secret", "secret_container", "image_acceptance"], ""),
    **dict.fromkeys(["baremetal_allocation", "baremetal_deployment"], ""),
    "network": "shared external",
    "subnet": "service_types",
    "router": "enable_snat external_fixed_ips",
    "port": "mac_address device_id host_id",
    "address_scope": "shared",
    "subnet_pool": "is_default",
    "image": "visibility",
    "image_member": "status",
    "share": "is_public",
    "load_balancer": "security_groups",
    "cluster_template": "",
}

# A member cannot look up the project `p`, and so gives its ID.
OTHER = "<projects:p>"
ZONE = "projects: {p: {}}\ndns_zones: {example.org: {email: a@example.org, disable_status_check: true}}"


def rewritten(row, **changes):
    """`row` with each text replaced wherever it occurs in a field: `field=(old, new)`."""
    edit = lambda value, old, new: yaml.safe_load(json.dumps(value).replace(old, new))  # noqa: E731
    return replace(row, **{name: edit(getattr(row, name), *pair) for name, pair in changes.items()})


def adapted(row):
    """What differs besides the updates."""
    own_user, own_project = ("users:admin", "users:member"), ("projects:p", "projects:admin")
    match row.kind:
        case "application_credential" | "ec2_credential":
            return rewritten(row, listed=own_user, drift=own_user)
        case "keypair":
            own_user = ("users:u", "users:member")
            row = replace(row, entry={"public_key": KEY, "user": "member"}, context="{}")
            return rewritten(row, listed=own_user, drift=own_user)
        case "rbac_policy":
            entry = {"network": "n", "access": "access_as_shared", "project": OTHER}
            row = replace(row, entry=entry, context=f"{row.context}\n{NETWORK}")
            return rewritten(row, shown=("qos_policies:q", "networks:n"))
        case "floating_ip_association" | "port_forwarding":
            return rewritten(row, context=(", address: 203.0.113.77", ""))
        case "load_balancer":
            # Without the field that needs a newer Octavia than 2024.1 has.
            return replace(row, entry={"vip_network": "n", "vip_address": "10.0.0.9"})
        case "image_member":
            return replace(row, entry={"project": OTHER})
        case "image_acceptance":
            row = rewritten(row, shown=own_project, drift=own_project, context=("[p]", "[admin], project: p"))
            return replace(row, entry={"image": "<images:i>", "status": "accepted"})
        case "dns_zone":
            return rewritten(replace(row, entry=row.entry | {"project": "admin"}), shown=own_project)
        case "dns_record_set":
            return rewritten(replace(row, context=ZONE), shown=own_project)
        case "dns_zone_share":
            entry = row.entry | {"target_project": OTHER}
            return replace(row, entry=entry, context=ZONE, shown={"target_project_id": OTHER})
        case "dns_transfer_request":
            return rewritten(replace(row, context=ZONE), shown=own_project)
        case "secret" | "secret_container":
            acl = replace(row.updates["acl"], value={"read": {"project_access": True, "users": ["member"]}})
            return replace(row, updates=row.updates | {"acl": acl})
        case "cluster_template":
            updates = together(name="renamed", keypair_id="k") | {"labels": row.updates["labels"]}
            return rewritten(replace(row, updates=updates), context=("e: {external: true}, ", ""))
    return row


@dataclass
class MemberScenario(Scenario):
    def is_provided(self, section):
        return section in PROVIDED or (self.kind, section) == ("image_acceptance", "images")

    def provided(self):
        """The admin's config."""
        whole = super().config()
        return {name: entries for name, entries in whole.items() if self.is_provided(name) or name == "groups"}

    def config(self, entry=None):
        whole = super().config(entry)
        own = {name: entries for name, entries in whole.items() if not self.is_provided(name) and name != "groups"}
        own.setdefault("address_scopes", {})["never-empty"] = {"ip_version": 6}
        return own


def for_member(row):
    row = adapted(row)
    updates = {name: update for name, update in row.updates.items() if name not in KINDS[row.kind].split()}
    return MemberScenario(**vars(row) | {"updates": updates})


MEMBER_SCENARIOS = [for_member(row) for row in SCENARIOS if row.kind in KINDS]
