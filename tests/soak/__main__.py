"""Soaks stackfleet on the lab, which it empties, until it has had the given rounds, kills and faults."""

import argparse
import itertools
import sys
import tempfile
import time
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from pathlib import Path

from harness import lab

from .life import Tally, Terms, live
from .rig import Times


def main() -> int:
    parser = argparse.ArgumentParser(prog="soak", description=__doc__)
    parser.add_argument("--binary", type=Path, default=lab.ROOT / "target/debug/stackfleet")
    for name, default in {"rounds": 200, "kills": 500, "faults": 5000, "seed": 1, "lanes": 17}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--request-timeout", type=int, default=8, help="seconds; a healthy call must take less")
    parser.add_argument("--settle-time", type=int, default=16, help="seconds; must exceed the timeout")
    options = parser.parse_args()
    folder = Path(tempfile.mkdtemp(prefix="soak-"))
    terms = Terms(options.binary.resolve(), folder, Times(options.request_timeout, options.settle_time, read_lag=1))
    print(f"Each seed's config, ledger and journal of calls are in {folder}", flush=True)

    total, seeds, began = Tally(), itertools.count(options.seed), time.monotonic()
    running: set[Future[Tally]] = set()

    def wants_more() -> bool:
        """Going by the lives that have ended, to judge those that have not."""
        rounds = total.rounds + len(running) * (terms.edits + 2)
        scale = rounds / total.rounds if total.rounds else float("inf")
        enough = not total.rounds or (
            scale * total.kills >= options.kills and scale * total.faults.total() >= options.faults
        )
        return rounds < options.rounds or not enough

    with lab.emptied(), ProcessPoolExecutor(options.lanes) as lanes:
        while running or wants_more():
            while len(running) < options.lanes and wants_more():
                running.add(lanes.submit(live, next(seeds), terms))
                # First applies that all start at once would overload a small lab.
                time.sleep(3)
            ended, running = wait(running, return_when=FIRST_COMPLETED)
            for tally in (each.result() for each in ended):
                total += tally
                progress = f"{total.rounds} rounds, {total.kills} kills, {total.faults.total()} faults"
                print(*tally.failures, f"{time.monotonic() - began:.0f} s: {progress}", sep="\n", flush=True)
    for title, counts in {"Faults": total.faults, "Mishaps": total.mishaps, "Judged": total.collections}.items():
        print(f"{title}:", ", ".join(f"{count} {name}" for name, count in counts.most_common()))
    print(f"{total.runs} runs; {len(total.failures)} failures")
    return bool(total.failures)


if __name__ == "__main__":
    sys.exit(main())
