"""What one command costs: its time and memory, and the calls and CPU that it takes of the lab."""

import os
import re
import subprocess
import tempfile
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from harness import lab

BINARY = lab.ROOT / "target/release/stackfleet"
ENVIRONMENT = {**lab.clean_environment(), "OS_CLIENT_CONFIG_FILE": str(lab.CLOUDS_YAML), "OS_CLOUD": "lab"}

# By user agent, which leaves out the calls that the services make to each other.
CLIENT_CALL = re.compile(r'^(\S+) (\S+) .* "(?:stackfleet/|floor|openstacksdk/|[^"]*gophercloud/)', re.M | re.I)
TICKS = os.sysconf("SC_CLK_TCK")
# A service logs a call just after it has answered.
LOG_LAG = 0.1
# A run that deletes so soon after the last one first waits out the rest: see the setting `read_lag`.
READ_LAG = 2


class CommandError(Exception):
    pass


@dataclass
class Cost:
    seconds: float
    calls: list[str]
    cloud_cpu: float
    client_cpu: float
    peak_mb: float
    # The share of the machine that did nothing. Near 0, more parallelism cannot help.
    idle: float
    output: str


def measure(command: Sequence[str | Path], folder: Path, environment: dict[str, str] = ENVIRONMENT) -> Cost:
    logs = {path: path.stat().st_size for path in lab.LOGS.glob("*.access")}
    cloud_cpu, (idle, total) = _cloud_cpu(), _machine_ticks()
    with tempfile.TemporaryFile("w+") as output:
        began = time.monotonic()
        process = subprocess.Popen(
            command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, stdout=output, stderr=output
        )
        memory = _MemoryWatch(process.pid)
        try:
            _, status, usage = os.wait4(process.pid, 0)
            seconds = time.monotonic() - began
            idle_after, total_after = _machine_ticks()
            process.returncode = os.waitstatus_to_exitcode(status)
        finally:
            # It is still running only if we were interrupted.
            process.kill()
            peak_mb = memory.stop()
        output.seek(0)
        said = output.read()
    if process.returncode:
        raise CommandError(f"{' '.join(map(str, command))} exited with {process.returncode}:\n{said[-3000:]}")
    cloud_cpu = _cloud_cpu() - cloud_cpu
    time.sleep(LOG_LAG)
    calls = [call for path, start in logs.items() for call in _calls(path, start)]
    idle_share = (idle_after - idle) / max(total_after - total, 1)
    return Cost(seconds, calls, cloud_cpu, usage.ru_utime + usage.ru_stime, peak_mb, idle_share, said)


def _calls(log: Path, start: int) -> list[str]:
    with log.open() as lines:
        lines.seek(start)
        return [f"{method} {log.stem}:{target}" for method, target in CLIENT_CALL.findall(lines.read())]


def _machine_ticks() -> tuple[int, int]:
    ticks = [int(each) for each in Path("/proc/stat").read_text().split()[1:9]]
    return ticks[3] + ticks[4], sum(ticks)


def _family(pid: int) -> list[int]:
    children: list[str] = []
    with suppress(OSError):
        for thread in os.listdir(f"/proc/{pid}/task"):
            with suppress(OSError):
                children += Path(f"/proc/{pid}/task/{thread}/children").read_text().split()
    return [pid, *(each for child in children for each in _family(int(child)))]


def _cloud_cpu() -> float:
    """Seconds so far, of every daemon of the lab with its workers."""
    ticks = 0
    for pid in (each for daemon in lab.daemon_ids() for each in _family(daemon)):
        with suppress(OSError):
            ticks += sum(map(int, Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:15]))
    return ticks / TICKS


class _MemoryWatch:
    """Sums the high-water marks of a process and its descendants. `ru_maxrss` has only the largest of them."""

    def __init__(self, pid: int) -> None:
        self._peak_kb, self._stopped = 0, threading.Event()
        self._thread = threading.Thread(target=self._watch, args=(pid,), daemon=True)
        self._thread.start()

    def _watch(self, root: int) -> None:
        began = time.monotonic()
        # Looking takes CPU from the race, so a long run is looked at less often.
        while not self._stopped.wait(min(0.25, max(0.01, (time.monotonic() - began) / 20))):
            total = 0
            for pid in _family(root):
                with suppress(OSError):
                    total += sum(map(int, re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())))
            self._peak_kb = max(self._peak_kb, total)

    def stop(self) -> float:
        self._stopped.set()
        self._thread.join()
        return self._peak_kb / 1024
