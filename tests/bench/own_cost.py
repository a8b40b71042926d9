#!/usr/bin/env python3
"""Measures stackfleet's own time and memory, against a responder that answers from memory. It needs no lab.

Each row has a responder of its own and, on the fleet, its own nats-server and agents.
"""

import argparse
import asyncio
import itertools
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import yaml

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from harness import workloads
from harness.fleet import AGENTS, Fleet

ROOT = Path(__file__).resolve().parents[2]
RELEASE = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target"), "release")
RESOURCES_PER_TENANT = 32
COLUMNS = (
    "| Resources | Syntax | Mode | Work | Wall s | CPU s | Peak MB | Agents' CPU s | NATS's | Responder's | Rate |"
)


@dataclass
class Cost:
    wall: float
    cpu: float
    megabytes: float
    last_line: str


def measure(command: list[str], environment: dict[str, str]) -> Cost:
    with tempfile.TemporaryFile() as output:
        began = time.monotonic()
        process = subprocess.Popen(command, env=environment, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
        wall, process.returncode = time.monotonic() - began, status
        output.seek(max(0, output.seek(0, os.SEEK_END) - 2000))
        end = output.read().decode(errors="replace")
    if status:
        sys.exit(f"{command} failed:\n{end}")
    return Cost(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6, end.splitlines()[-1])


def cpu_seconds(pids: list[int]) -> float:
    fields = (Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split() for pid in pids)
    return sum(int(each[11]) + int(each[12]) for each in fields) / os.sysconf("SC_CLK_TCK")


def resident_megabytes(pid: int) -> tuple[float, float]:
    """All of it, and the part that is not the program's file, which processes share."""
    _, resident, shared, *_ = map(int, Path(f"/proc/{pid}/statm").read_text().split())
    megabytes = os.sysconf("SC_PAGE_SIZE") / 1e6
    return resident * megabytes, (resident - shared) * megabytes


def write_config(folder: Path, syntax: str, resources: int) -> None:
    tenants = resources // RESOURCES_PER_TENANT
    folder.mkdir()
    if syntax == "yaml":
        (folder / "main.yaml").write_text(yaml.dump(workloads.tenants(tenants), Dumper=yaml.CSafeDumper))
    else:
        text = Path(__file__).with_name("tenants.tf").read_text()
        (folder / "main.tf").write_text(f"{text}\nlocals {{ size = {tenants} }}\n")


def count_tasks(url: str) -> int:
    async def ask() -> int:
        import nats

        async with await nats.connect(url) as client:
            return (await client.jetstream().stream_info("STACKFLEET_TASKS")).state.last_seq

    return asyncio.run(ask())


@contextmanager
def empty_cloud(responder: Path, home: Path) -> Iterator[tuple[int, dict[str, str]]]:
    """The responder's process ID, and an environment that leads there and nowhere else."""
    with subprocess.Popen([responder], stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            login = {"OS_AUTH_URL": f"{process.stdout.readline().strip()}/identity", "OS_USERNAME": "admin"}
            yield process.pid, {**login, "OS_PASSWORD": "any", "OS_PROJECT_NAME": "admin", "HOME": str(home)}
        finally:
            process.kill()


class Benchmark:
    def __init__(self, binary: Path, responder: Path, scratch: Path, aside: ProcessPoolExecutor) -> None:
        self.binary, self.responder, self.scratch = binary, responder, scratch
        # A child's peak memory starts at this process's, so whatever is large happens in another.
        self.aside = aside

    def at_rest(self) -> None:
        with (
            empty_cloud(self.responder, self.scratch) as (_, environment),
            closing(Fleet(self.binary, self.scratch / "idle", environment)) as fleet,
        ):
            helps = [measure([str(self.binary), "--help"], environment).wall for _ in range(51)]
            resident, own = max(resident_megabytes(fleet.processes[agent].pid) for agent in AGENTS)
        print(f"`--help`: {statistics.median(helps) * 1000:.1f} ms.")
        print(f"The largest idle agent: {resident:.1f} MB resident, of which {own:.1f} MB are its own.\n")

    def row(self, resources: int, syntax: str, mode: str, parallelism: int) -> None:
        folder = Path(tempfile.mkdtemp(dir=self.scratch))
        config = folder / "tenants"
        self.aside.submit(write_config, config, syntax, resources).result()
        with ExitStack() as running:
            responder, environment = running.enter_context(empty_cloud(self.responder, folder))
            environment["STACKFLEET_PARALLELISM"] = str(parallelism)
            others: list[list[int]] = [[], [], [responder]]
            works = {"first apply": ["apply", "--auto-approve"], "no-change plan": ["plan", "--detailed-exitcode"]}
            if mode == "fleet":
                fleet = running.enter_context(closing(Fleet(self.binary, folder / "fleet", environment)))
                others[:2] = [fleet.processes[agent].pid for agent in AGENTS], [fleet.processes["nats"].pid]
                environment = {**environment, "STACKFLEET_NATS": fleet.url}
            else:
                works = {"validate": ["validate"], **works}
            for work, arguments in works.items():
                before = [cpu_seconds(pids) for pids in others]
                cost = measure([str(self.binary), *arguments, str(config)], environment)
                spent = [
                    f"{cpu_seconds(pids) - start:.2f}" if pids else ""
                    for pids, start in zip(others, before, strict=True)
                ]
                rate = ""
                if applied := re.search(r"in ([\d.]+) s: (\d+) created", cost.last_line):
                    # It gives tenths of a second.
                    seconds = max(float(applied[1]), 0.1)
                    rate = f"{int(applied[2]) / seconds:,.0f} steps/s"
                    if mode == "fleet":
                        rate += f", {self.aside.submit(count_tasks, fleet.url).result() / seconds:,.0f} tasks/s"
                own = [f"{cost.wall:.2f}", f"{cost.cpu:.2f}", f"{cost.megabytes:.0f}"]
                print("|", " | ".join([f"{resources:,}", syntax, mode, work, *own, *spent, rate]), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, help="measure this one, and do not build it")
    parser.add_argument("--responder", type=Path, help="use this one, and do not build it")
    parser.add_argument("--sizes", type=int, nargs="+", default=[1000, 10_000, 100_000], metavar="RESOURCES")
    parser.add_argument("--syntaxes", nargs="+", choices=["yaml", "hcl"], default=["yaml", "hcl"])
    parser.add_argument("--modes", nargs="+", choices=["in-process", "fleet"], default=["in-process", "fleet"])
    parser.add_argument("--parallelism", type=int, default=8, help="calls at once, per service")
    arguments = parser.parse_args()

    def built(package: str, given: Path | None) -> Path:
        if not given:
            subprocess.run(["cargo", "build", "--release", "--locked", "--package", package], cwd=ROOT, check=True)
        return (given or RELEASE / package).resolve()

    programs = built("stackfleet", arguments.binary), built("responder", arguments.responder)
    with tempfile.TemporaryDirectory() as scratch, ProcessPoolExecutor(1) as aside:
        benchmark = Benchmark(*programs, Path(scratch), aside)
        benchmark.at_rest()
        print(COLUMNS, "|---" * (COLUMNS.count("|") - 1) + "|", sep="\n")
        for row in itertools.product(arguments.sizes, arguments.syntaxes, arguments.modes):
            benchmark.row(*row, arguments.parallelism)


if __name__ == "__main__":
    main()
