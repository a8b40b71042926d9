#!/usr/bin/env python3
"""Times racks and load balancers, in YAML and in HCL, in process and on the fleet. It resets the lab."""

import argparse
import itertools
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import yaml

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from harness import lab, workloads
from harness.fleet import Fleet
from measure import BINARY, ENVIRONMENT, READ_LAG, measure

# Each workload's YAML, its HCL, and its sizes.
WORKLOADS = {
    "nodes": (workloads.rack, workloads.RACK_HCL, (2, 60)),
    "load balancers": (workloads.load_balancers, workloads.LOAD_BALANCERS_HCL, (1, 10)),
}


def life(config: Path, flags: list[str]) -> list[tuple[float, int]]:
    """A first apply, the middle one of three plans, and a destroy."""

    def run(command: str, *more: str) -> tuple[float, int]:
        cost = measure([BINARY, *flags, command, *more], config)
        return cost.seconds, len(cost.calls)

    applied = run("apply", "--auto-approve", "--allow-data-loss")
    plans = sorted(run("plan", "--detailed-exitcode") for _ in range(3))
    time.sleep(READ_LAG)
    return [applied, plans[1], run("destroy", "--auto-approve")]


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    subprocess.run(["cargo", "build", "--release", "--locked"], cwd=lab.ROOT, check=True)
    print("| Work | Syntax | Mode | First apply | No-change plan | Destroy |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        fleet = Fleet(BINARY, Path(scratch, "fleet"), ENVIRONMENT)
        modes = {"in process": [], "fleet": ["--nats", fleet.url]}
        try:
            for name, (as_yaml, as_hcl, sizes) in WORKLOADS.items():
                for size, syntax, mode in itertools.product(sizes, ("YAML", "HCL"), modes):
                    lab.reset()
                    config = Path(tempfile.mkdtemp(dir=scratch))
                    if syntax == "YAML":
                        (config / "main.yaml").write_text(yaml.safe_dump(as_yaml(size)))
                    else:
                        (config / "main.tf").write_text(f"locals {{ size = {size} }}\n{as_hcl}")
                    figures = " | ".join(f"{seconds:.2f} s, {calls}" for seconds, calls in life(config, modes[mode]))
                    print(f"| {size} {name} | {syntax} | {mode} | {figures} |", flush=True)
        finally:
            fleet.close()


if __name__ == "__main__":
    main()
