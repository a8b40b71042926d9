#!/usr/bin/env python3
"""Races stackfleet against OpenTofu, Ansible and floor.py on the lab, which it resets. See docs/performance.md.

`tofu` and `ansible-playbook` come from PATH, and the provider from OpenTofu's CLI configuration. Each sample is added
to the results as it ends, and the table covers all that the file holds, so rows can be run one at a time.
"""

import argparse
import os
import re
import shutil
import signal
import sys
import tempfile
from contextlib import closing
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import results
from contenders import version
from harness import lab
from harness.fleet import Fleet
from measure import BINARY, ENVIRONMENT, CommandError
from race import ROWS, TOOLS, Race


def parse() -> argparse.Namespace:
    rows = "rows:\n" + "\n".join(f"  {name:12} {row.__doc__}" for name, row in ROWS.items())
    parser = argparse.ArgumentParser(description=__doc__, epilog=rows, formatter_class=argparse.RawTextHelpFormatter)
    add = parser.add_argument
    add("rows", nargs="*", metavar="ROW", default=list(ROWS), help="run in the order given; all by default")
    add("--results", type=Path, default=lab.ROOT / "target/benchmark.jsonl", metavar="FILE")
    add("--report", action="store_true", help="only print the table of the results")
    add("--binary", type=Path, default=BINARY, metavar="FILE")
    add("--tools", nargs="+", choices=TOOLS, default=TOOLS, metavar="TOOL", help=f"of {', '.join(TOOLS)}")
    add("--sweep", type=int, nargs="*", default=[10, 50], metavar="N", help="other parallelisms, tried on short plans")
    for name, default, meaning in (
        ("seed", 1, "draws subnets, ports and the order of turns"),
        ("rounds", 7, "the most turns at a plan or a change"),
        ("patience", 15, "seconds that a contender's turns at one work may take together"),
        ("builds", 1, "turns at a first apply or a destroy"),
        ("parallelism", 25, "OpenTofu's"),
        ("tenants", 30, "tenants"),
        ("large", 150, "tenants"),
        ("few", 2, "tenants"),
        ("rules", 350, "rules"),
        ("servers", 100, "servers"),
    ):
        add(f"--{name}", type=int, default=default, metavar="N", help=f"{meaning} ({default})")
    options = parser.parse_args()
    options.binary = options.binary.resolve()
    if unknown := set(options.rows) - set(ROWS):
        parser.error(f"no such row: {', '.join(sorted(unknown))}")
    if missing := [str(tool) for tool in programs(options) if not (options.report or shutil.which(tool))]:
        parser.error(f"cannot run {', '.join(missing)}")
    return options


def programs(options: argparse.Namespace) -> list[str | Path]:
    peers = {"tofu": "tofu" in options.tools, "ansible-playbook": "ansible" in options.rows}
    return [options.binary, *(name for name, is_needed in peers.items() if is_needed)]


def main() -> None:
    options = parse()
    if options.report:
        return print(results.report(options.results))
    # So that a run which is cut off still ends its fleet, and reports.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    options.results.parent.mkdir(parents=True, exist_ok=True)
    with (
        lab.emptied(),
        tempfile.TemporaryDirectory() as scratch,
        closing(Fleet(options.binary, Path(scratch, "fleet"), ENVIRONMENT)) as fleet,
    ):
        race = Race(options, Path(scratch), fleet)
        processors = set(re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()))
        race.note(f"{len(os.sched_getaffinity(0))} cores of {', '.join(processors)}; seed {options.seed}")
        for program in programs(options):
            race.note(version(program, "--version"))
        try:
            for row in options.rows:
                try:
                    ROWS[row](race)
                except CommandError as error:
                    race.fail(f"{row}: {error}")
        finally:
            print(results.report(options.results))
    sys.exit(1 if race.failures else 0)


if __name__ == "__main__":
    main()
