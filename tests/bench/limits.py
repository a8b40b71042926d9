"""Times the refusal of each limit under a memory cap, and loads configs of 100,000 resources without one."""

import argparse
import resource
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from harness import oversized


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="an optimized stackfleet")
    parser.add_argument("words", nargs="*", help="run only the cases that have one of these in their name")
    arguments = parser.parse_args()

    def is_chosen(name: str) -> bool:
        return not arguments.words or any(word in name for word in arguments.words)

    def show(name: str, run: oversized.Run, is_right: bool) -> bool:
        verdict = "" if is_right else f"WRONG: exit {run.code}, {run.said[:300]!r}"
        print(f"{name:32}{run.cpu:6.2f} s of CPU {verdict}", flush=True)
        return is_right

    outcomes = []
    for name, case in oversized.CASES.items():
        if is_chosen(name):
            run = oversized.validate(arguments.binary, case.files())
            outcomes.append(show(name, run, run.code == 1 and case.refusal in run.said))
    for name, files in oversized.LEGAL.items():
        if is_chosen(f"legal {name}"):
            run = oversized.validate(arguments.binary, files(), resource.RLIM_INFINITY)
            outcomes.append(show(f"legal {name}", run, run.code == 0))
    return all(outcomes)


if __name__ == "__main__":
    sys.exit(not main())
