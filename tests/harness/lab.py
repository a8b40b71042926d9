"""The running lab, seen through its own APIs and its own client."""

import fcntl
import http.client
import json
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "tests/lab"))
# Each of pytest-xdist's workers has a lab of its own.
LANE = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
os.environ["LAB_PORT"] = str(int(os.environ.get("LAB_PORT", "15000")) + 100 * LANE)

from openstack_lab import backends, process, site, snapshot  # noqa: E402

PREFIXES = {
    **{"keystone": "/v3", "neutron": "/v2.0", "nova": "/v2.1", "cinder": "/v3", "glance": "/v2", "manila": "/v2"},
    **{"octavia": "/v2/lbaas", "designate": "/v2", "barbican": "/v1", "magnum": "/v1", "resmgr": ""},
    **{
        "ironic": "/v1",
        "ironic-noauth": "/v1",
        "ironic-basic": "/v1",
        "cloudkitty": "/v1/rating/module_config/hashmap",
    },
}
HEADERS = {
    "nova": {"X-OpenStack-Nova-API-Version": "2.79"},
    "cinder": {"OpenStack-API-Version": "volume 3.63"},
    "manila": {"X-OpenStack-Manila-API-Version": "2.62"},
    "designate": {"X-Auth-All-Projects": "true"},
    "ironic-noauth": {"X-OpenStack-Ironic-API-Version": "latest"},
}
PORTS = {service: site.port(service) for service in PREFIXES}
CLOUDS_YAML = site.ROOT / "clouds.yaml"
LOGS = site.ROOT / "log"
PASSWORD = site.PASSWORD
REGION = site.REGION

# Where each collection is listed in full: its service, path and key.
COLLECTIONS = {
    **{name: ("keystone", f"/{name}", name) for name in ("projects", "users", "groups", "roles", "domains")},
    **{name: ("keystone", f"/{name}", name) for name in ("services", "endpoints", "credentials", "registered_limits")},
    **{name: ("keystone", f"/OS-FEDERATION/{name}", name) for name in ("identity_providers", "mappings")},
    "role_assignments": ("keystone", "/role_assignments", "role_assignments"),
    **{name: ("neutron", f"/{name}", name) for name in ("networks", "subnets", "routers", "ports", "quotas")},
    "security_groups": ("neutron", "/security-groups", "security_groups"),
    **{name: ("neutron", f"/{name}", name) for name in ("floatingips", "subnetpools", "trunks", "segments")},
    **{name: ("neutron", f"/{name.replace('_', '-')}", name) for name in ("address_scopes", "address_groups")},
    "qos_policies": ("neutron", "/qos/policies", "policies"),
    "rbac_policies": ("neutron", "/rbac-policies", "rbac_policies"),
    "flavors": ("nova", "/flavors/detail?is_public=None", "flavors"),
    "servers": ("nova", "/servers/detail?all_tenants=1", "servers"),
    "server_groups": ("nova", "/os-server-groups?all_projects=1", "server_groups"),
    "aggregates": ("nova", "/os-aggregates", "aggregates"),
    "keypairs": ("nova", "/os-keypairs", "keypairs"),
    **{name: ("cinder", f"/{name}/detail?all_tenants=1", name) for name in ("volumes", "snapshots", "backups")},
    "volume_types": ("cinder", "/types?is_public=None", "volume_types"),
    "qos_specs": ("cinder", "/qos-specs", "qos_specs"),
    "images": ("glance", "/images?visibility=all", "images"),
    "hidden_images": ("glance", "/images?visibility=all&os_hidden=true", "images"),
    "share_types": ("manila", "/types?is_public=all", "share_types"),
    **{
        name: ("manila", f"/{name.replace('_', '-')}/detail?all_tenants=1", name)
        for name in ("shares", "share_networks", "security_services")
    },
    **{name: ("octavia", f"/{name}", name) for name in ("loadbalancers", "listeners", "pools", "l7policies")},
    **{f"lb_{name}": ("octavia", f"/{name}", name) for name in ("flavors", "flavorprofiles")},
    "zones": ("designate", "/zones", "zones"),
    **{name: ("barbican", f"/{name}?limit=100", name) for name in ("secrets", "containers", "orders")},
    "clustertemplates": ("magnum", "/clustertemplates", "clustertemplates"),
    **{f"rating_{name}": ("cloudkitty", f"/{name}", name) for name in ("services", "groups")},
    # Without Keystone, Ironic shows every owner's.
    **{name: ("ironic-noauth", f"/{name}?detail=true", name) for name in ("nodes", "portgroups", "deploy_templates")},
    "node_ports": ("ironic-noauth", "/ports?detail=true", "ports"),
    "allocations": ("ironic-noauth", "/allocations", "allocations"),
}


class ApiError(Exception):
    def __init__(self, status: int, text: str) -> None:
        super().__init__(f"{status} {text}")
        self.status = status


@contextmanager
def emptied() -> Iterator[None]:
    """Holds the lab, back in its empty state. Another run of the suite waits its turn."""
    with (site.ROOT / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        reset()
        yield


def sql(statements: str) -> str:
    """For what no API shows or does, such as a stored password, or a node's failure."""
    return backends.sql(statements).strip()


def reset() -> None:
    snapshot.restore()


def daemon_ids() -> list[int]:
    return [pid for name in process.daemons() if (pid := process.pid_of(name))]


def id_of(found: dict[str, Any]) -> Any:
    """Under whichever key its service keeps it."""
    keys = ("id", "uuid", "order_ref", "container_ref", "secret_ref", "mapping_id", "threshold_id", "field_id")
    id = next((found[key] for key in (*keys, "service_id", "group_id") if found.get(key)), None)
    return id.rpartition("/")[2] if isinstance(id, str) else id


def contains(found: Any, wanted: Any) -> bool:
    """Whether `found` has all that `wanted` has. Lists go element by element."""
    if isinstance(wanted, dict):
        return isinstance(found, dict) and all(contains(found.get(key), each) for key, each in wanted.items())
    if isinstance(wanted, list):
        return isinstance(found, list) and len(found) == len(wanted) and all(map(contains, found, wanted))
    return bool(found == wanted)


def clean_environment() -> dict[str, str]:
    """This process's environment, less anything that could point a child at another cloud."""
    kept = {key: value for key, value in os.environ.items() if not key.startswith(("OS_", "STACKFLEET_"))}
    return {**kept, "no_proxy": site.HOST}


class Cloud:
    """One user's view of the lab. It shares no code with the product."""

    def __init__(self, user: str = "admin", password: str = PASSWORD, project: str = "admin") -> None:
        default = {"id": "default"}
        proof = {"user": {"name": user, "domain": default, "password": password}}
        scope = {"project": {"name": project, "domain": default}}
        request = {"auth": {"identity": {"methods": ["password"], "password": proof}, "scope": scope}}
        self.token = ""
        reply, _ = self._send("keystone", "POST", "/auth/tokens", request)
        self.token = reply.headers["X-Subject-Token"]

    def _send(self, service: str, method: str, path: str, body: object) -> tuple[http.client.HTTPResponse, Any]:
        headers = {"Content-Type": "application/json", "X-Auth-Token": self.token}
        headers |= {"Accept": "application/json", **HEADERS.get(service, {})}
        if (service, method) == ("glance", "PATCH"):
            headers["Content-Type"] = "application/openstack-images-v2.1-json-patch"
        connection = http.client.HTTPConnection(site.HOST, PORTS[service], timeout=120)
        connection.request(method, PREFIXES[service] + path, None if body is None else json.dumps(body), headers)
        reply = connection.getresponse()
        text = reply.read().decode()
        connection.close()
        if reply.status >= 400:
            raise ApiError(reply.status, text)
        return reply, json.loads(text or "{}")

    def call(self, service: str, method: str, path: str, body: object = None) -> Any:
        return self._send(service, method, path, body)[1]

    def get(self, service: str, path: str) -> Any:
        """What is inside the reply's envelope, if it has one."""
        reply = self.call(service, "GET", path)
        if not isinstance(reply, dict):
            return reply or []
        inside = next(value for key, value in reply.items() if not key.endswith("links"))
        return inside if isinstance(inside, dict | list) else reply

    def all(self, collection: str, **wanted: object) -> list[Any]:
        service, path, key = COLLECTIONS[collection]
        listed = self.call(service, "GET", path)[key]
        return [each for each in listed if all(each.get(name) == value for name, value in wanted.items())]

    def one(self, collection: str, name: str, **wanted: object) -> Any:
        (found,) = self.all(collection, name=name, **wanted)
        return found

    def names(self, collection: str) -> list[str]:
        return sorted(each["name"] for each in self.all(collection))

    def create(self, service: str, kind: str, **fields: object) -> Any:
        return self.call(service, "POST", f"/{kind.replace('_', '-')}s", {kind: fields})[kind]

    def members(self, group: str) -> list[str]:
        return sorted(user["name"] for user in self.get("keystone", f"/groups/{self.one('groups', group)['id']}/users"))

    def grant(self, role: str, user: str, project: str) -> None:
        ids = self.one("projects", project)["id"], self.one("users", user)["id"], self.one("roles", role)["id"]
        self.call("keystone", "PUT", "/projects/{}/users/{}/roles/{}".format(*ids))

    def lift_quotas(self) -> None:
        """Makes room for a large workload in the admin's project."""
        admin = self.one("projects", "admin")["id"]
        for service, path, envelope, limits in (
            ("nova", "/os-quota-sets", "quota_set", "instances cores ram server_groups"),
            ("cinder", "/os-quota-sets", "quota_set", "volumes snapshots backups"),
            ("neutron", "/quotas", "quota", "router floatingip security_group security_group_rule rbac_policy"),
            ("manila", "/quota-sets", "quota_set", "share_networks"),
        ):
            self.call(service, "PUT", f"{path}/{admin}", {envelope: dict.fromkeys(limits.split(), -1)})

    def census(self) -> dict[str, list[str]]:
        """Everything that exists, by ID."""
        found = {name: self.all(name) for name in COLLECTIONS}
        # Neutron gives the services' own project a default group, when Octavia first makes a port.
        services = [project["id"] for project in found["projects"] if project["name"] == "service"]
        found["security_groups"] = [group for group in found["security_groups"] if group["project_id"] not in services]
        return {
            name: sorted(str(id_of(each) or json.dumps(each, sort_keys=True)) for each in objects)
            for name, objects in found.items()
        }


def openstack(*arguments: str) -> str:
    """Runs the `openstack` client as the admin."""
    environment = {**clean_environment(), "OS_CLIENT_CONFIG_FILE": str(CLOUDS_YAML), "OS_CLOUD": "lab"}
    command = [str(site.tool("openstack")), *arguments]
    return subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE, text=True).stdout
