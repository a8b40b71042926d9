#!/usr/bin/env python3
"""Races stackfleet, in process and on the fleet, against floor.py on the lab. It resets the lab.

The contenders take turns, so that a slow spell of the machine falls on all of them. Calls are counted in the lab's
access logs, without those that the services make to each other.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import yaml

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from harness import lab, workloads
from harness.fleet import Fleet

BINARY = lab.ROOT / "target/release/stackfleet"
FLOOR = "floor"
ENVIRONMENT = {**lab.clean_environment(), "OS_CLIENT_CONFIG_FILE": str(lab.CLOUDS_YAML), "OS_CLOUD": "lab"}


def measure(command: list[str]) -> tuple[float, int]:
    """Wall seconds and calls."""
    logs = {path: path.stat().st_size for path in lab.LOGS.glob("*.access")}
    began = time.monotonic()
    done = subprocess.run(command, env=ENVIRONMENT, capture_output=True, text=True, check=False)
    seconds = time.monotonic() - began
    if done.returncode:
        sys.exit(f"{command} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
    if command[0] == sys.executable:
        # The floor's own clock leaves out Python's start.
        own_seconds, _, calls, _ = done.stdout.split()
        return float(own_seconds), int(calls)
    time.sleep(0.2)
    return seconds, sum(path.read_bytes()[start:].count(b'"stackfleet/') for path, start in logs.items())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tenants", type=int, default=30)
    parser.add_argument("--rounds", type=int, default=3, help="first applies per contender")
    parser.add_argument("--plans", type=int, default=5, help="plans after each apply")
    arguments = parser.parse_args()
    subprocess.run(["cargo", "build", "--release", "--locked"], cwd=lab.ROOT, check=True)

    floor = [sys.executable, str(Path(__file__).with_name("floor.py"))]
    size = str(arguments.tenants)
    samples: dict[tuple[str, str], list[tuple[float, int]]] = defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch:
        fleet = Fleet(BINARY, Path(scratch, "fleet"), ENVIRONMENT)
        try:
            for number in range(arguments.rounds):
                lab.reset()
                samples["first apply", FLOOR].append(measure([*floor, "apply", size]))
                for mode, flags in (("in process", []), ("fleet", ["--nats", fleet.url])):
                    lab.reset()
                    config = Path(scratch, f"{mode}-{number}", "tenants.yaml")
                    config.parent.mkdir()
                    config.write_text(yaml.safe_dump({"stack": f"s{number}", **workloads.tenants(arguments.tenants)}))
                    ours = [str(BINARY), *flags]
                    apply = [*ours, "apply", str(config), "--auto-approve"]
                    samples["first apply", mode].append(measure(apply))
                    for _ in range(arguments.plans):
                        samples["no-change plan", FLOOR].append(measure([*floor, "plan", size]))
                        plan = [*ours, "plan", str(config), "--detailed-exitcode"]
                        samples["no-change plan", mode].append(measure(plan))
                    for _ in range(2):
                        imported = [*ours, "import", tempfile.mkdtemp(dir=scratch)]
                        samples["import", mode].append(measure(imported))
                    samples["destroy", mode].append(measure([*ours, "destroy", *apply[-2:]]))
        finally:
            fleet.close()

    print("| Work | Contender | Median s | Range s | Calls | Against the floor |\n|---|---|---|---|---|---|")
    for (work, contender), taken in sorted(samples.items()):
        seconds, calls = [each[0] for each in taken], statistics.median(each[1] for each in taken)
        median, floors = statistics.median(seconds), samples.get((work, FLOOR))
        ratio = f"{median / statistics.median(each[0] for each in floors):.2f}x" if floors else ""
        print(
            f"| {work} | {contender} | {median:.2f} | {min(seconds):.2f}-{max(seconds):.2f} | {calls:.0f} | {ratio} |"
        )


if __name__ == "__main__":
    main()
