#!/usr/bin/env python3
"""Times apply, plan, import and destroy for every kind, at 1 and at 50 objects. It resets the lab.

Each cell is milliseconds and calls per object. What the objects need, such as a port's network, is made beforehand and
stays, but the runs read it too. The last column is the call that the four runs made most often.
"""

import argparse
import re
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import yaml

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))

from copies import SINGLE, Config, configs
from harness import lab
from harness.resmgr import Host, Resmgr
from measure import BINARY, ENVIRONMENT, CommandError, Cost, measure
from scenarios import SCENARIOS, Scenario

# An import writes these as a field of another kind.
IMPORTED_AS = {
    "floating_ip_association": "floating_ip",
    "port_security_group": "port",
    "interface_attachment": "server",
    "image_acceptance": "image_member",
}
NEVER_IMPORTED = ("application_credential", "dns_transfer_acceptance", "host_role")
IDS = re.compile(r"[0-9a-f-]{32,}|(?<=/)[a-zA-Z_]{1,8}\d{1,2}(?=/|$)(?<!/v\d)")


class LoggedResmgr(Resmgr):
    """Keeps an access log, as the lab's services do."""

    log = lab.LOGS / "resmgr.access"

    def answer(self, method: str, path: str, body: Any) -> tuple[int, Any]:
        with self.log.open("a") as log:
            print(method, path, '- "stackfleet/"', file=log)
        return super().answer(method, path, body)


@contextmanager
def roomy_cloud(scenario: Scenario, count: int) -> Iterator[None]:
    with lab.emptied():
        cloud = lab.Cloud()
        cloud.lift_quotas()
        if scenario.listed[0] != "resmgr":
            yield
            return
        with closing(LoggedResmgr()) as resmgr:
            resmgr.log.touch()
            resmgr.hosts = [Host(f"hv{number}.example.org") for number in range(count)]
            resmgr.register(cloud)
            yield


def life(binary: Path, scenario: Scenario, count: int) -> list[Cost | None]:
    context, whole = configs(scenario, count)
    with roomy_cloud(scenario, count), tempfile.TemporaryDirectory() as scratch:
        # These runs follow each other faster than an operator's, and the lab has no replica to wait for.
        environment = {**ENVIRONMENT, "XDG_DATA_HOME": scratch, "XDG_CONFIG_HOME": scratch, "STACKFLEET_READ_LAG": "0"}
        folder = Path(scratch, "stack")
        folder.mkdir()
        (folder / "disk.raw").write_bytes(bytes(4096))

        def run(*arguments: str) -> Cost:
            return measure([binary, *arguments], folder, environment)

        def apply(config: Config) -> Cost:
            (folder / "main.yaml").write_text(yaml.safe_dump(config))
            return run("apply", "--auto-approve", "--allow-data-loss")

        apply(context)
        importing = ("import", f"{scratch}/imported", "--kind", IMPORTED_AS.get(scenario.kind, scenario.kind))
        applied, planned = apply(whole), run("plan", "--detailed-exitcode")
        return [applied, planned, None if scenario.kind in NEVER_IMPORTED else run(*importing), apply(context)]


def commonest(costs: list[Cost]) -> str:
    calls = Counter(IDS.sub("ID", call.partition("?")[0]) for cost in costs for call in cost.calls)
    return "".join(f"{times} `{call}`" for call, times in calls.most_common(1))


def main() -> None:
    scenarios = {scenario.kind: scenario for scenario in reversed(SCENARIOS)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", metavar="KIND", help="all by default")
    parser.add_argument("--sizes", type=int, nargs="+", default=[1, 50], metavar="N")
    parser.add_argument("--binary", type=Path, default=BINARY)
    parser.add_argument("--calls", action="store_true", help="list every call on stderr")
    arguments = parser.parse_args()
    if unknown := set(arguments.kinds) - set(scenarios):
        parser.error(f"no scenario for {', '.join(sorted(unknown))}")

    print("| Kind | Objects | Apply | Plan | Import | Destroy | Commonest call |\n|---|---|---|---|---|---|---|")
    failures = 0
    # Calls about quotas leak Octavia's database connections, which would hold up the kinds after them.
    for kind in arguments.kinds or sorted(reversed(scenarios), key=lambda kind: kind == "load_balancer_quota"):
        for size in [1] if kind in SINGLE else arguments.sizes:
            try:
                runs = life(arguments.binary.resolve(), scenarios[kind], size)
            except CommandError as error:
                print(f"{kind} at {size}: {error}", file=sys.stderr)
                failures += 1
                continue
            cells = " | ".join(f"{c.seconds * 1000 / size:.0f} / {len(c.calls) / size:.2f}" if c else "" for c in runs)
            costs = [cost for cost in runs if cost]
            print(f"| {kind} | {size} | {cells} | {commonest(costs)} |", flush=True)
            if arguments.calls:
                print(*("\n".join(cost.calls) for cost in costs), sep="\n\n", file=sys.stderr)
    sys.exit(1 if failures else 0)


if __name__ == "__main__":
    main()
