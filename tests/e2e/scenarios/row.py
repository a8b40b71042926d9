"""What a row says.

`<networks:n>` stands for the ID of the object of that name, and `<id>` for the subject's own.
"""

from dataclasses import dataclass, field
from typing import Any

import yaml
from harness.stack import put

PROJECT = "projects: {p: {}}"
NETWORK = "networks: {n: {subnets: {s: {cidr: 10.0.0.0/24}}}}"
TAGS = {"tags": ["a"]}


@dataclass
class Seen:
    """A field's new value, and how the API then shows it. With no `shown`, the API never does."""

    value: Any
    shown: dict[str, Any] | None = None


@dataclass
class Scenario:
    kind: str
    # Where the entry goes; a last part of `[]` is a list.
    place: str
    entry: Any
    # The service and path that list it, or that give the parent whose `key` does; and what tells it there.
    listed: tuple[str, str] | tuple[str, str, str]
    shown: dict[str, Any]
    # The call behind stackfleet's back: method, path and body. None where no call can undo it.
    drift: tuple[str, str] | tuple[str, str, Any] | None
    # A plain value is shown under the field's own name. Several names in one key change together.
    updates: dict[str, Any] = field(default_factory=dict)
    # The rest of the config.
    context: str = "{}"
    # What the parent still shows once a setting is gone.
    after: dict[str, Any] | None = None

    def config(self, entry: Any = None) -> dict[str, Any]:
        """The context, with `entry` in its place."""
        whole = yaml.safe_load(self.context)
        if entry is not None:
            put(whole, self.place.split("."), entry)
        whole.setdefault("groups", {})["never-empty"] = None
        return whole


def same(**updates):
    return {"description": "Changed", **updates, "name": "renamed"}


def together(**updates):
    """One update of several fields, each shown under its own name."""
    return {" ".join(updates): Seen(updates, updates)}


def as_wire(value, name):
    return Seen(value, {name: value})


def id_of(collection, name, wire):
    return Seen(name, {wire: f"<{collection}:{name}>"})


def plain(kind, place, service, path, entry=None, updates=None, context="{}"):
    """A named kind with a path of its own, which drifts by being deleted."""
    drift = ("DELETE", f"{path.split('?')[0].removesuffix('/detail')}/<id>")
    return Scenario(kind, f"{place}.x", entry or {}, (service, path), {"name": "x"}, drift, updates or {}, context)


def quota(kind, service, path, limits, default, **others):
    first = limits.split()[0]
    envelope = "quota" if service in ("neutron", "octavia") else "quota_set"
    drift = ("PUT", f"{path}/<projects:p>", {envelope: {first: 3}})
    if service == "designate":
        drift = ("PATCH", drift[1], {first: 3})
    updates = together(**{name: 60 + at for at, name in enumerate(limits.split())}) | others
    listed = (service, f"{path}/<projects:p>")
    return Scenario(
        kind, f"projects.p.{kind}", {first: 7}, listed, {first: 7}, drift, updates, PROJECT, {first: default}
    )
