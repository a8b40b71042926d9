"""A fleet that runs on the files of `stackfleet fleet generate`, as they are."""

import socket
import ssl
import subprocess
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from .fleet import AGENTS, NATS_SERVER, Fleet, wait_until

PLACE = "lab/RegionOne"
# It has credentials and queues, and no agents.
OTHER_PLACE = "other cloud/Region.Two"


def free_ports(count: int) -> list[int]:
    with ExitStack() as sockets:
        return [sockets.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def agent_role(agent: str) -> str:
    return f"agents/{PLACE}/{agent}"


class SecuredFleet(Fleet):
    """Its processes are `nats-1` and so on, and `network-1` and so on."""

    def __init__(self, binary: Path, folder: Path, environment: dict[str, str], servers: int, replicas: int) -> None:
        self.servers, self.replicas = servers, replicas
        super().__init__(binary, folder, environment)

    def _bring_up(self) -> None:
        ports = free_ports(2 * self.servers)
        addresses = [f"127.0.0.1:{client}:{cluster}" for client, cluster in zip(ports[::2], ports[1::2], strict=True)]
        self.urls = [f"tls://127.0.0.1:{port}" for port in ports[::2]]
        places = ["--place", PLACE, "--place", OTHER_PLACE]
        self.generate = ["fleet", "generate", "files", *(f"--server={each}" for each in addresses), *places]
        self.run(*self.generate)
        names = [f"nats-{number + 1}" for number in range(self.servers)]
        for name in names:
            command = [NATS_SERVER, "--config", "nats-server.conf", "--store_dir", str(self.folder / name)]
            self._spawn(name, command, within=f"files/{name}")
        wait_until(lambda: all(self._listens(name) for name in names))
        self.run("--settings", self.settings("operator"), "fleet", "provision", *places)

        agents = {f"{agent}-{number + 1}": agent for agent in AGENTS for number in range(self.replicas)}
        for name, agent in agents.items():
            self._spawn(name, [str(self.binary), "agent", agent], STACKFLEET_SETTINGS=self.settings(agent_role(agent)))
        wait_until(lambda: all(self._is_ready(name) for name in agents))

    def _listens(self, server: str) -> bool:
        log = (self.folder / f"{server}.log").read_text()
        if self.processes[server].poll() is not None:
            raise RuntimeError(f"{server} ended: {log}")
        return "Server is ready" in log

    def run(self, *arguments: str) -> None:
        command = [str(self.binary), *arguments]
        done = subprocess.run(command, cwd=self.folder, env=self.environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr[-3000:]

    def settings(self, role: str) -> str:
        return str(self.folder / "files" / role / "settings.toml")

    def login(self, role: str) -> dict[str, Any]:
        """The arguments of nats-py's `connect`."""
        folder = self.folder / "files" / role
        return {
            "servers": self.urls,
            "tls": ssl.create_default_context(cafile=folder / "ca.crt"),
            "nkeys_seed_str": (folder / "nats.key").read_text().strip(),
        }
