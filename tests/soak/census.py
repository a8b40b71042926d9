"""The judge: what the cloud's own API shows of one stack, against what its config declares."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from harness import lab

from .configs import Declaration

Found = dict[str, list[Any]]
LISTED = (
    *("projects", "users", "groups", "roles", "role_assignments", "networks", "subnets", "routers", "ports"),
    *("security_groups", "floatingips", "qos_policies", "address_groups", "flavors", "keypairs", "aggregates"),
    *("server_groups", "servers", "volumes", "snapshots", "volume_types", "images", "shares", "nodes", "secrets"),
    *("zones", "loadbalancers", "listeners", "pools", "quotas"),
)
# Each quota's service, and the limit that configs declare, with its default.
QUOTAS = {"compute_quota": ("nova", "cores", 20), "blockstorage_quota": ("cinder", "volumes", 10)}
ID = re.compile(r"[0-9a-f]{8}-?(?:[0-9a-f]{4}-?){3}[0-9a-f]{12}")


class Census:
    """An object is the stack's if it, or anything that it refers to, has a name that starts with `prefix`."""

    def __init__(self, cloud: lab.Cloud, prefix: str) -> None:
        self.cloud, self.prefix = cloud, prefix
        # Of every ID seen so far, since an orphan may refer to what is gone.
        self.keys: dict[str, str] = {}
        self._bystanders: dict[str, str] = {}

    def protect(self, ids: list[str]) -> None:
        """From now on these objects must stay exactly as they are."""
        objects = (each for listed in self._list().values() for each in listed)
        self._bystanders |= {lab.id_of(each): _text(each) for each in objects if lab.id_of(each) in ids}
        assert self._bystanders.keys() >= set(ids)

    def faults(self, declared: list[Declaration]) -> list[str]:
        listed = self._list()
        now = {lab.id_of(each): _text(each) for objects in listed.values() for each in objects}
        faults = [
            f"touched bystander: {was} is {now.get(id)}" for id, was in self._bystanders.items() if now.get(id) != was
        ]
        found = self._own(listed)
        spare = {(collection, _text(each)) for collection, objects in found.items() for each in objects}
        for declaration in declared:
            matches = [each for each in found[declaration.collection] if lab.contains(each, declaration.shown)]
            spare -= {(declaration.collection, _text(each)) for each in matches}
            if len(matches) != 1:
                faults.append(
                    f"{'duplicate' if matches else 'missing'} in {declaration.collection}: {declaration.shown}"
                )
        orphans = (each for each in sorted(spare) if not _is_machinery(each[0], json.loads(each[1]), found))
        return faults + [f"orphan in {collection}: {text}" for collection, text in orphans]

    def _list(self) -> Found:
        listed = {collection: self._all(collection) for collection in LISTED}
        listed["keypairs"] = [each["keypair"] for each in listed["keypairs"]]
        return listed

    def _all(self, collection: str) -> list[Any]:
        # A list can fail while another stack deletes one of its rows.
        for _ in range(3):
            with suppress(lab.ApiError):
                return self.cloud.all(collection)
        return self.cloud.all(collection)

    def _own(self, listed: Found) -> Found:
        for each in (each for objects in listed.values() for each in objects):
            if name := each.get("name") or each.get("description"):
                self.keys[str(lab.id_of(each))] = name
        for collection, objects in listed.items():
            listed[collection] = [each for each in objects if lab.id_of(each) not in self._bystanders]
        for collection, member in self._members(listed):
            listed.setdefault(collection, []).append(member)

        def key(id: re.Match[str]) -> str:
            return json.dumps(self.keys.get(id[0], id[0]).partition("_")[0])[1:-1]

        found: Found = {
            name: [] for name in (*QUOTAS, "network_quota", "rules", "attachments", "memberships", "flavor_access")
        }
        for collection, objects in listed.items():
            # Its own ID stays, to tell twins apart.
            named = ((ID.sub(key, _text(each)), lab.id_of(each)) for each in objects)
            found[collection] = [json.loads(text) | {"own_id": id} for text, id in named if self.prefix in text]
        del found["quotas"]
        return found

    def _members(self, listed: Found) -> list[tuple[str, Any]]:
        """What has no list of its own."""

        def own(collection: str) -> Iterator[str]:
            return (each["id"] for each in listed[collection] if each["name"].startswith(self.prefix))

        members = [("rules", rule) for group in listed["security_groups"] for rule in group["security_group_rules"]]
        members += [("attachments", each) for volume in listed["volumes"] for each in volume["attachments"]]
        members += [
            ("network_quota", {"project": each["project_id"], "port": each["port"]}) for each in listed["quotas"]
        ]
        for group in own("groups"):
            users = self.cloud.get("keystone", f"/groups/{group}/users")
            members += [("memberships", {"user": user["id"], "group": group}) for user in users]
        for flavor in own("flavors"):
            members += [
                ("flavor_access", each) for each in self.cloud.get("nova", f"/flavors/{flavor}/os-flavor-access")
            ]
        for project in own("projects"):
            for quota, (service, limit, default) in QUOTAS.items():
                value = self.cloud.get(service, f"/os-quota-sets/{project}")[limit]
                members += [(quota, {"project": project, limit: value})] * (value != default)
        return members


def _text(found: Any) -> str:
    """Neutron lists a group's rules in any order."""
    found.get("security_group_rules", []).sort(key=_text)
    return json.dumps(found, sort_keys=True)


def _is_machinery(collection: str, found: Any, everything: Found) -> bool:
    """What a service makes by itself, for as long as its reason is there."""

    def exists(collection: str, key: str) -> bool:
        return any(each["name"].partition("_")[0] == key for each in everything[collection])

    match collection:
        case "security_groups":
            return bool(found["name"] == "default" and exists("projects", found["project_id"]))
        case "rules":
            return found["protocol"] is None
        case "network_quota":
            return bool(found["port"] == 500 and exists("projects", found["project"]))
        case "ports":
            owners = {"network:router_gateway": "routers", "compute:nova": "servers", "Octavia": "loadbalancers"}
            owner = owners.get(found["device_owner"])
            is_floating = found["device_owner"] == "network:floatingip"
            return is_floating or bool(owner and exists(owner, found["device_id"].removeprefix("lb-")))
    return False
