"""A stand-in for Platform9's resource manager, which is proprietary, with the quirks that its clients have recorded."""

import json
import re
import threading
import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from .lab import PORTS, Cloud

MARKERS = {
    "hypervisor": "pf9-ostackhost-neutron",
    "image-library": "pf9-glance-role",
    "persistent-storage": "pf9-cindervolume-base",
    "dns": "pf9-designate",
}
BLUEPRINT_KEYS = [
    "name",
    "networkingType",
    "enableDistributedRouting",
    "dnsDomainName",
    "virtualNetworking",
    "imageLibraryStorage",
    "vmStorage",
    "imageLibrarySharedStorage",
    "instanceSharedStorage",
    "vncFloatingIp",
    "storageBackends",
    "imageLibraryStores",
]
INTERFACES = ("mgmt", "vmConsole", "hostLiveness", "tunneling", "imagelib")


class Refusal(Exception):
    def __init__(self, status: int, message: str) -> None:
        self.status, self.message = status, message


@dataclass
class Host:
    name: str
    id: str = field(default_factory=lambda: str(uuid.uuid4()))
    config: str | None = None
    # Each cluster role's options, and each granular role's settings.
    roles: dict[str, Any] = field(default_factory=dict)
    granular: dict[str, Any] = field(default_factory=dict)
    converged_at: float = 0
    failing: bool = False
    # Until then its own paths say 404, and the list shows the roles that it has lost.
    window_ends: float = 0
    lost_roles: list[str] = field(default_factory=list)

    @property
    def converging(self) -> bool:
        return time.monotonic() < self.converged_at

    @property
    def in_window(self) -> bool:
        return time.monotonic() < self.window_ends

    def record(self, version: str) -> dict[str, Any]:
        roles = [*self.roles, *(self.lost_roles if self.in_window else [])]
        # The host as a whole says `ok` before its roles are there.
        record = {"id": self.id, "info": {"hostname": self.name}, "role_status": "failed" if self.failing else "ok"}
        if version == "v2":
            return record | {"roles": roles} | ({"hostconfig_id": self.config} if self.config else {})
        state = "installing" if self.converging or self.failing else "applied"
        return record | {"roles": list(self.granular), "roles_status_details": dict.fromkeys(self.granular, state)}


class Resmgr:
    def __init__(self) -> None:
        self.blueprints: dict[str, Any] = {}
        self.clusters: dict[str, Any] = {}
        self.configs: dict[str, Any] = {}
        self.hosts = [Host("hv1.example.org"), Host("hv2.example.org")]
        self.convergence, self.window = 0.3, 0.3
        # How many clusters are refused before the region's Nova is ready.
        self.not_ready = 0
        self.refusals: list[str] = []
        self._lock = threading.Lock()
        self._server = _Server(("127.0.0.1", PORTS["resmgr"]), _Handler)
        self._server.resmgr = self
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def register(self, cloud: Cloud) -> None:
        service = cloud.create("keystone", "service", name="resmgr", type="resmgr")["id"]
        url = f"http://127.0.0.1:{PORTS['resmgr']}/v1/"
        cloud.create("keystone", "endpoint", service_id=service, interface="public", region_id="RegionOne", url=url)

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()

    def answer(self, method: str, path: str, body: Any) -> tuple[int, Any]:
        routes: dict[str, Callable[..., Any]] = {
            r"/v2/blueprint(?:/([^/]+))?": self._blueprint,
            r"/v2/clusters(?:/([^/]+))?": self._cluster,
            r"/v2/hostconfigs(?:/([^/]+))?": self._config,
            r"/(v[12])/hosts(?:/([^/]+))?": self._hosts,
            r"/v2/hosts/([^/]+)/hostconfig/([^/]+)": self._assignment,
            r"/v2/hosts/([^/]+)/roles/([^/]+)": self._role,
            r"/v1/hosts/([^/]+)/roles/([^/]+)": self._granular_role,
        }
        with self._lock:
            try:
                for pattern, route in routes.items():
                    if match := re.fullmatch(pattern, path):
                        return 200, route(method, body, *match.groups())
                raise Refusal(404, "NotFound: no such path")
            except Refusal as refusal:
                self.refusals.append(refusal.message.split(":")[0])
                return refusal.status, {"message": refusal.message}

    def _blueprint(self, method: str, body: Any, name: str | None) -> Any:
        if method == "GET":
            return self.blueprints.get(name) if name else list(self.blueprints.values()) or None
        # A second blueprint can be made, and never changed.
        if name and name != next(iter(self.blueprints), None):
            raise Refusal(404, "ClusterBlueprintNotFound: no such blueprint")
        if method == "DELETE":
            if self.configs or self.clusters:
                raise Refusal(409, "BlueprintInUse: it has host configs or clusters")
            return self.blueprints.pop(str(name)) and None
        if not body.get("networkingType") or None in (
            body.get("enableDistributedRouting"),
            body.get("storageBackends"),
        ):
            raise Refusal(500, "Request Failed")
        whole = {key: body.get(key) for key in BLUEPRINT_KEYS}
        if method == "POST":
            whole |= {"vncFloatingIp": None, "imageLibraryStores": ["file"]}
        self.blueprints[body["name"]] = whole | {"vncFloatingIp": whole["vncFloatingIp"] or None}
        return None

    def _cluster(self, method: str, body: Any, name: str | None) -> Any:
        if method == "GET":
            return self.clusters.get(name) if name else list(self.clusters.values())
        if method == "DELETE":
            return self.clusters.pop(str(name), None) and None
        self.not_ready -= method == "POST"
        if self.not_ready >= 0 and method == "POST":
            raise Refusal(500, "Request Failed")
        if not {"vmHighAvailability", "autoResourceRebalancing", "gpu", "cpu"} <= body.keys():
            raise Refusal(500, "Request Failed")
        body["autoResourceRebalancing"].setdefault("rebalancingFrequencyMins", 10)
        self.clusters[body["name"]] = body
        return None

    def _config(self, method: str, body: Any, id: str | None) -> Any:
        if id and id not in self.configs:
            raise Refusal(404, "HostconfigNotFound: no such config")
        if method == "GET":
            return self.configs[id] if id else list(self.configs.values())
        if method == "DELETE":
            # Its hosts keep the binding, for good.
            return self.configs.pop(str(id)) and None
        if body.get("clusterName") not in self.blueprints:
            raise Refusal(404, "ClusterBlueprintNotFound: no such blueprint")
        labels = body.get("networkLabels") or {}
        if not all(body.get(f"{each}Interface") for each in INTERFACES) or "" in body.get("gpuPci", []):
            raise Refusal(400, "HostconfBadConfigInput: parameter: missing")
        if body["tunnelingInterface"] not in labels.values():
            raise Refusal(400, "HostconfBadConfigInput: physical net label for tunneling interface")
        if len(set(labels.values())) < len(labels):
            raise Refusal(409, "HostIntfConflict: two labels on one interface")
        if old := self.configs.get(str(id)):
            relabelled = any(labels.get(label, each) != each for label, each in old["networkLabels"].items())
            if relabelled or (old["name"], old["clusterName"]) != (body["name"], body["clusterName"]):
                raise Refusal(400, "HostconfUpdateFail: Changing an immutable value")
        config = body | {"id": id or str(uuid.uuid4())}
        self.configs[config["id"]] = config
        return config

    def _host(self, id: str) -> Host:
        for host in self.hosts:
            if host.id == id and not host.in_window:
                return host
        raise Refusal(404, "HostNotFound: no such host")

    def _hosts(self, _method: str, _body: Any, version: str, id: str | None) -> Any:
        return self._host(id).record(version) if id else [host.record(version) for host in self.hosts]

    def _assignment(self, method: str, _body: Any, id: str, config: str) -> None:
        host = self._host(id)
        if method == "PUT" and host.config:
            raise Refusal(409, "HostToHostconfigConflict: the host has a config")
        if config not in self.configs:
            raise Refusal(404, "HostconfigNotFound: no such config")
        if method == "PUT":
            host.config = config
        elif host.config == config and not host.roles:
            host.config = None

    def _writable(self, id: str) -> Host:
        host = self._host(id)
        if host.converging:
            raise Refusal(409, "RoleUpdateConflict: the host is converging")
        host.converged_at = time.monotonic() + self.convergence
        return host

    def _role(self, method: str, body: Any, id: str, role: str) -> None:
        if role not in MARKERS:
            raise Refusal(404, "RoleNotFound: no such role")
        if method == "PUT" and not self._host(id).config:
            raise Refusal(500, "Request Failed")
        if method == "PUT" and role == "hypervisor" and body.get("hostcluster") not in self.clusters:
            raise Refusal(500, "Request Failed")
        host = self._writable(id)
        if method == "PUT":
            host.roles[role] = body
            host.granular.setdefault(MARKERS[role], {"listen": "0.0.0.0:5354", "db_password": "of-the-host"})
        elif host.roles.pop(role, None) is not None:
            del host.granular[MARKERS[role]]
            if not host.roles:
                host.window_ends, host.lost_roles = time.monotonic() + self.window, [role]

    def _granular_role(self, method: str, body: Any, id: str, role: str) -> Any:
        if method == "GET":
            if role not in self._host(id).granular:
                raise Refusal(404, "RoleNotFound: the host does not have it")
            return self._host(id).granular[role]
        host = self._writable(id)
        if method == "PUT":
            host.granular[role] = body
        else:
            host.granular.pop(role, None)
        return None


class _Server(ThreadingHTTPServer):
    resmgr: Resmgr


class _Handler(BaseHTTPRequestHandler):
    server: _Server

    def relay(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers.get("content-length", 0))) or "null")
        if self.headers.get("x-auth-token"):
            status, reply = self.server.resmgr.answer(self.command, self.path, body)
        else:
            status, reply = 401, {"message": "Unauthorized: no token"}
        self.send_response_only(status)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    do_GET = do_POST = do_PUT = do_DELETE = relay
