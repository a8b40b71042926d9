"""One stack's life: a first apply, edits and a destroy. Each is a round, which must converge by reruns alone."""

import random
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import yaml
from harness import lab

from .census import Census
from .configs import Config
from .rig import Hang, Rig, Times

APPLY = ["apply", "--auto-approve", "--allow-data-loss"]
DESTROY = ["destroy", "--auto-approve"]
# Faults go on during the reruns, so several may fail.
MOST_RUNS = 30


@dataclass
class Terms:
    binary: Path
    folder: Path
    times: Times
    size: int = 8
    edits: int = 2
    # In each round, unless its writes are over first.
    mishaps: int = 4


@dataclass
class Tally:
    rounds: int = 0
    runs: int = 0
    faults: Counter[str] = field(default_factory=Counter)
    mishaps: Counter[str] = field(default_factory=Counter)
    collections: Counter[str] = field(default_factory=Counter)
    failures: list[str] = field(default_factory=list)

    @property
    def kills(self) -> int:
        return sum(count for mishap, count in self.mishaps.items() if mishap.startswith("kill"))

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(*(mine + theirs for mine, theirs in zip(vars(self).values(), vars(other).values(), strict=True)))


class Life:
    """Lives with different seeds can share a cloud. A third of them run in process."""

    def __init__(self, seed: int, terms: Terms) -> None:
        self.seed, self.terms, self.tally = seed, terms, Tally()
        self.cloud, prefix = lab.Cloud(), f"s{seed}x"
        # Dice of its own, so that a seed gives the same configs however the calls interleave.
        self.config = Config(random.Random(seed), prefix)
        self.config.grow(terms.size)
        self.home = self.cloud.create("keystone", "project", name=f"home{seed}")
        self.cloud.grant("admin", "admin", self.home["name"])
        # Barbican shows only the token's own project.
        self.census = Census(lab.Cloud(project=self.home["name"]), prefix)
        self.adopted = f"{prefix}adopted"
        self._add_bystanders()
        folder, dice = terms.folder / str(seed), random.Random(f"faults {seed}")
        self.rig = Rig(terms.binary, folder, self.home["name"], dice, terms.times, fleet=seed % 3 != 0)

    def _add_bystanders(self) -> None:
        """Namesakes of the stack's objects in another project, and a network that the stack adopts."""
        made = [self.cloud.create("neutron", "network", name=self.adopted, project_id=self.home["id"])]
        for each in self.config.declared.values():
            if each.collection in ("networks", "security_groups"):
                namesake = {"name": each.shown["name"], "project_id": f"strangers{self.seed}"}
                made.append(self.cloud.create("neutron", each.collection[:-1], **namesake))
        self.census.protect([each["id"] for each in made])

    def live(self) -> Tally:
        try:
            for number in range(self.terms.edits + 2):
                if 0 < number <= self.terms.edits:
                    self.config.edit()
                if failures := self._round(DESTROY if number > self.terms.edits else APPLY):
                    self.tally.failures += [f"seed {self.seed}, round {number}: {each}" for each in failures]
                    break
        except (Hang, AssertionError, TimeoutError, lab.ApiError) as error:
            self.tally.failures.append(f"seed {self.seed}: {error!r}")
        finally:
            self.rig.close()
        self.tally.faults, self.tally.mishaps = self.rig.faults.injected, self.rig.mishaps
        return self.tally

    def _write(self) -> None:
        document = self.config.document()
        document.setdefault("networks", {})[self.adopted] = {}
        (self.rig.config / "main.yaml").write_text(yaml.safe_dump(document))

    def _round(self, command: list[str]) -> list[str]:
        self.tally.rounds += 1
        self._write()
        check = ["plan", "--detailed-exitcode", *(["--destroy"] if command == DESTROY else [])]
        mishaps, changes_mind = self.terms.mishaps, command == APPLY and self.config.dice.random() < 0.4
        for _ in range(MOST_RUNS):
            self.tally.runs += 1
            code, mishaps = self.rig.run(command, mishaps)
            if code == 0:
                self.rig.wait_for_quiet()
                if self.rig.run(check)[0] == 0:
                    break
            elif changes_mind:
                # What the interrupted run was making may then belong to no declaration.
                self.config.edit()
                self._write()
                changes_mind = False
            else:
                time.sleep(0.5)
        else:
            return [f"not converged after {MOST_RUNS} runs"]
        declared = [] if command == DESTROY else list(self.config.declared.values())
        self.tally.collections.update(each.collection for each in declared)
        self.census.keys |= {id: name for id, (name, _) in self.rig.faults.made.items() if name}
        return self.census.faults(declared)


def live(seed: int, terms: Terms) -> Tally:
    return Life(seed, terms).live()
