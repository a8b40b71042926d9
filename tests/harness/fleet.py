"""A NATS server and the five agents, as child processes."""

import json
import shutil
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

AGENTS = ("identity", "network", "compute", "storage", "baremetal")
NATS_SERVER = shutil.which("nats-server") or "/usr/sbin/nats-server"

T = TypeVar("T")


def wait_until(condition: Callable[[], T], seconds: float = 60) -> T:
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"still false after {seconds} s: {condition}")
        time.sleep(0.02)
    return result


class Fleet:
    def __init__(self, binary: Path, folder: Path, environment: dict[str, str]) -> None:
        self.binary, self.folder, self.environment = binary, folder, environment
        self.processes: dict[str, subprocess.Popen[bytes]] = {}
        folder.mkdir()
        try:
            self._bring_up()
        except BaseException:
            self.close()
            raise

    def _bring_up(self) -> None:
        folder = self.folder
        self.start_nats("-1")
        keygen = [str(self.binary), "keygen", str(folder / "seal.key")]
        self.seal_to = subprocess.run(keygen, check=True, capture_output=True, text=True).stdout.strip()
        self.start(*AGENTS)

    def start_nats(self, port: str) -> None:
        self._spawn("nats", [NATS_SERVER, "-a", "127.0.0.1", "-p", port, "-js", "-sd", ".", "--ports_file_dir", "."])
        written = f"*_{self.processes['nats'].pid}.ports"
        ports = wait_until(lambda: "".join(path.read_text() for path in self.folder.glob(written)))
        self.url: str = json.loads(ports)["nats"][0]

    def _spawn(self, name: str, command: list[str], within: str = ".", **extra: str) -> None:
        with (self.folder / f"{name}.log").open("wb") as log:
            environment = {**self.environment, **extra}
            self.processes[name] = subprocess.Popen(
                command, cwd=self.folder / within, env=environment, stdout=log, stderr=log
            )

    def start(self, *agents: str, region: str = "") -> None:
        for agent in agents:
            self.launch(agent, region)
        wait_until(lambda: all(self._is_ready(agent + region) for agent in agents))

    def launch(self, agent: str, region: str = "") -> None:
        command = [str(self.binary), "agent", agent, "--nats", self.url]
        self._spawn(agent + region, command, STACKFLEET_SEAL_KEY_FILE="seal.key", OS_REGION_NAME=region)

    def _is_ready(self, agent: str) -> bool:
        log = (self.folder / f"{agent}.log").read_text()
        if self.processes[agent].poll() is not None:
            raise RuntimeError(f"the {agent} agent ended: {log}")
        return "ready agent=" in log

    def kill(self, *names: str) -> None:
        for name in names:
            self.processes[name].kill()
            self.processes.pop(name).wait()

    def close(self) -> None:
        self.kill(*self.processes)
