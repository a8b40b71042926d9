"""Samples as JSON lines, each written as it is taken, and the tables that are made of them."""

import json
import statistics
from collections import defaultdict
from pathlib import Path
from typing import Any

from measure import Cost

Sample = dict[str, Any]

# Each figure's key, heading and format.
FIGURES = (
    ("calls", "Calls", ".0f"),
    ("cloud_cpu", "Cloud CPU s", ".1f"),
    ("client_cpu", "Client CPU s", ".2f"),
    ("peak_mb", "Client MB", ".0f"),
    ("idle", "Idle", ".0%"),
)
PEERS = ("OpenTofu", "Ansible")


def append(path: Path, line: Sample) -> None:
    with path.open("a") as lines:
        print(json.dumps(line), file=lines)


def sample(row: str, contender: str, cost: Cost) -> Sample:
    figures = {key: getattr(cost, key) for key, _, _ in FIGURES} | {"calls": len(cost.calls)}
    return {"row": row, "contender": contender, "seconds": cost.seconds, **figures}


def report(path: Path) -> str:
    lines = [json.loads(line) for line in path.read_text().splitlines()]
    rows: dict[str, dict[str, list[Sample]]] = defaultdict(lambda: defaultdict(list))
    for line in lines:
        if "row" in line:
            rows[line["row"]][line["contender"]].append(line)
    headings = ["Work", "Contender", "Runs", "Median s", "Range s", *(heading for _, heading, _ in FIGURES)]
    headings += ["Faster than the peer", "Of the floor's time"]
    table = [headings, ["---"] * len(headings)]
    for row, contenders in rows.items():
        table += [[row if at == 0 else "", *cells] for at, cells in enumerate(_row(contenders))]
    notes = dict.fromkeys(f"- {line['note']}" for line in lines if "note" in line)
    return "\n".join([*(f"| {' | '.join(cells)} |" for cells in table), "", *notes])


def _row(contenders: dict[str, list[Sample]]) -> list[list[str]]:
    """The ratio is to the peer's best median, at whichever parallelism."""
    medians = {name: statistics.median(each["seconds"] for each in taken) for name, taken in contenders.items()}
    peer = min((median for name, median in medians.items() if name.startswith(PEERS)), default=None)
    floor = medians.get("floor")
    lines = []
    for name, taken in sorted(contenders.items()):
        seconds, median, is_ours = [each["seconds"] for each in taken], medians[name], name.startswith("stackfleet")
        cells = [name, str(len(taken)), f"{median:.2f}", f"{min(seconds):.2f}-{max(seconds):.2f}" * (len(taken) > 1)]
        cells += [format(statistics.median(each[key] for each in taken), style) for key, _, style in FIGURES]
        cells.append(f"{peer / median:.1f}x" if peer and is_ours else "")
        cells.append(f"{median / floor:.2f}x" if floor and is_ours else "")
        lines.append(cells)
    return lines
