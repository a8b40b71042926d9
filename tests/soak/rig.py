"""Where one stack runs: its processes, behind a faulty proxy, and the mishaps that befall them."""

import json
import random
import resource
import signal
import ssl
import subprocess
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import trustme
from harness import lab
from harness.fleet import Fleet, wait_until
from harness.proxy import Proxy

from .echo import Echo
from .faults import Countdown, Faults

AGENT_OF = {
    **{"keystone": "identity", "barbican": "identity", "neutron": "network", "octavia": "network"},
    **{"designate": "network", "nova": "compute", "ironic": "baremetal"},
}
# A command that takes longer than this, in seconds, hangs.
HANG = 420


@dataclass
class Times:
    """The product's settings of these names, in seconds. The proxy stays within them."""

    request_timeout: int
    settle_time: int
    read_lag: int


class Hang(Exception):
    pass


class Rig:
    def __init__(
        self, binary: Path, folder: Path, project: str, dice: random.Random, times: Times, fleet: bool
    ) -> None:
        self.binary, self.folder, self.dice = binary, folder, dice
        self.mishaps: Counter[str] = Counter()
        self.config = folder / "stack"
        self.config.mkdir(parents=True)
        (self.config / "disk.raw").write_bytes(bytes(4096))

        authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        authority.cert_pem.write_to_path(str(folder / "ca.pem"))
        authority.issue_cert("127.0.0.1").configure_cert(context)
        self.proxy = Proxy(context)
        auth = {"auth_url": f"{self.proxy.url}/keystone", "username": "admin", "password": lab.PASSWORD}
        cloud = {"auth": auth | {"project_name": project}, "cacert": str(folder / "ca.pem")}
        (folder / "clouds.yaml").write_text(json.dumps({"clouds": {"lab": cloud}}))
        self.environment = {
            **lab.clean_environment(),
            **{f"STACKFLEET_{name.upper()}": str(seconds) for name, seconds in vars(times).items()},
            **{"XDG_CONFIG_HOME": str(folder), "XDG_DATA_HOME": str(folder), "OS_CLOUD": "lab"},
            **{"OS_CLIENT_CONFIG_FILE": str(folder / "clouds.yaml"), "STACKFLEET_LOG": "stackfleet_agents=info"},
        }
        self.fleet = Fleet(binary, folder / "fleet", self.environment) if fleet else None
        self.echo = Echo(self.fleet.url, dice) if self.fleet else None
        if self.fleet:
            self.environment = self.environment | {
                "STACKFLEET_NATS": self.fleet.url,
                "STACKFLEET_SEAL_TO": self.fleet.seal_to,
            }
        self.faults = Faults(dice, times.request_timeout, times.read_lag, folder / "journal")
        self.proxy.on("", self.faults)
        self._running: list[subprocess.Popen[bytes]] = []

    def close(self) -> None:
        for process in self._running:
            process.kill()
            process.wait()
        if self.fleet and self.echo:
            self.echo.close()
            self.fleet.close()
            self.mishaps["task delivered twice"] += self.echo.count
        self.proxy.close()

    def run(self, command: list[str], mishaps: int = 0) -> tuple[int, int]:
        """Runs `command` to its end, and gives its exit code and how many of `mishaps` were left over."""
        process = self._start(command)
        while mishaps and process.poll() is None:
            countdown = Countdown(self.faults, self.dice.randint(1, 6))
            self._wait(process, countdown)
            if process.poll() is None:
                time.sleep(self.dice.choice([0, 0, 0.02, 0.2]))
                self._strike(process, command, AGENT_OF.get(countdown.service, "storage"))
                mishaps -= 1
        return self._wait(process), mishaps

    def _start(self, command: list[str]) -> subprocess.Popen[bytes]:
        self._revive()
        # Python ignores SIGXFSZ. With that passed on, a write past the size limit fails as on a full disk.
        process = subprocess.Popen(
            [str(self.binary), *command],
            cwd=self.config,
            env=self.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            restore_signals=False,
        )
        self._running.append(process)
        self.faults.note(f"started {' '.join(command)}")
        return process

    def _wait(self, process: subprocess.Popen[bytes], countdown: Countdown | None = None) -> int:
        deadline = time.monotonic() + HANG
        while process in self._running and not (countdown and countdown.fired.is_set()):
            if time.monotonic() > deadline:
                raise Hang(f"hang: {process.args!r} is still running after {HANG} s")
            try:
                said = process.communicate(timeout=0.01 if countdown else 0.5)[0].decode()
            except subprocess.TimeoutExpired:
                self._revive()
                continue
            self._running.remove(process)
            self.faults.note(f"exit {process.returncode}\n{said}")
            assert "panicked" not in said, said
        return process.returncode

    def _revive(self) -> None:
        """As systemd would: an agent ends if it cannot log in as it starts."""
        for name, process in list(self.fleet.processes.items()) if self.fleet else []:
            if self.fleet and name != "nats" and process.poll() is not None:
                said = (self.fleet.folder / f"{name}.log").read_text()
                assert "panicked" not in said, said
                self.fleet.launch(name)

    def _strike(self, process: subprocess.Popen[bytes], command: list[str], busy_agent: str) -> None:
        chances = {"kill coordinator": 8, "full disk": 1}
        if self.fleet:
            chances |= {"kill coordinator": 3, "kill agent": 6, "kill NATS": 3, "kill all three": 1, "pause": 1}
        (mishap,) = self.dice.choices(list(chances), list(chances.values()))
        self.mishaps[mishap] += 1
        self.faults.note(f"{mishap} ({busy_agent} is busy)")
        if mishap in ("kill coordinator", "kill all three"):
            process.kill()
        victims = {"kill agent": [busy_agent], "kill NATS": ["nats"], "kill all three": ["nats", busy_agent]}
        if mishap in victims:
            self._restart(victims[mishap])
        if mishap == "pause":
            # The second run takes over once the lease has expired.
            process.send_signal(signal.SIGSTOP)
            second = self._start(command)
            self._wait(second, Countdown(self.faults, 2))
            process.send_signal(signal.SIGCONT)
            self._wait(second)
        if mishap == "full disk":
            self._fill_disk(process)
        if mishap not in ("kill agent", "kill NATS"):
            self._wait(process)

    def _restart(self, names: list[str]) -> None:
        assert self.fleet
        self.fleet.kill(*names)
        time.sleep(self.dice.choice([0, 1, 3]))
        for name in names:
            self.fleet.start_nats(self.fleet.url.rpartition(":")[2]) if name == "nats" else self.fleet.launch(name)

    def _fill_disk(self, process: subprocess.Popen[bytes]) -> None:
        """No file of the process that writes the ledger may grow much past the ledger's size, until the run has ended."""
        writer, pattern = (
            (self.fleet.processes["nats"], "**/KV_*ledgers/msgs/*.blk") if self.fleet else (process, "**/*.jsonl")
        )
        room = max(path.stat().st_size for path in self.folder.glob(pattern)) + self.dice.randrange(600)
        if writer.poll() is None:
            resource.prlimit(writer.pid, resource.RLIMIT_FSIZE, (room, room))
        self._wait(process)
        if self.fleet:
            self._restart(["nats"])

    def wait_for_quiet(self) -> None:
        """Until every held request has landed, and no read is stale."""
        wait_until(self.faults.is_quiet, HANG)
        time.sleep(self.faults.lag)
