"""The tools that race, behind one interface."""

import json
import re
import shutil
import subprocess
import sys
import tempfile
from abc import ABC, abstractmethod
from enum import StrEnum
from pathlib import Path

import playbook
import tofu_state
import yaml
from courses import Course
from distance import Distance
from harness import lab
from harness.fleet import Fleet
from measure import ENVIRONMENT, CommandError, Cost, measure


class Work(StrEnum):
    FIRST_APPLY = "first apply"
    PLAN = "no-change plan"
    CHANGE = "one-change apply"
    UNREFRESHED_CHANGE = "one change, no refresh"
    DESTROY = "destroy"


class Contender(ABC):
    """One tool with its own config and state, for one course."""

    def __init__(self, name: str, course: Course, scratch: Path) -> None:
        self.name, self.course = name, course
        self.folder = Path(tempfile.mkdtemp(dir=scratch, prefix="stack"))

    @abstractmethod
    def do(self, work: Work, distance: Distance | None = None) -> Cost:
        """Writes the course's config as it is now, and times `work`. A plan that finds a change is an error."""

    @abstractmethod
    def take_over(self) -> None:
        """Comes to own what another contender has built."""

    def _run(self, *command: str | Path, distance: Distance | None = None) -> Cost:
        if distance is None:
            return measure(command, self.folder)
        clouds = self.folder.with_suffix(".clouds.json")
        clouds.write_bytes(distance.rewritten(lab.CLOUDS_YAML.read_bytes()))
        before = distance.requests
        cost = measure(command, self.folder, {**ENVIRONMENT, "OS_CLIENT_CONFIG_FILE": str(clouds)})
        if distance.requests - before < len(cost.calls):
            raise CommandError(f"{self.name} reached the cloud without going the distance")
        return cost


# Both tools take the same words.
COMMANDS = {
    Work.FIRST_APPLY: ("apply", "--auto-approve"),
    Work.PLAN: ("plan", "--detailed-exitcode"),
    Work.CHANGE: ("apply", "--auto-approve"),
    Work.UNREFRESHED_CHANGE: ("apply", "--auto-approve", "--refresh=false"),
    Work.DESTROY: ("destroy", "--auto-approve"),
}


class Stackfleet(Contender):
    def __init__(self, course: Course, scratch: Path, binary: Path, syntax: str, fleet: Fleet | None) -> None:
        super().__init__(f"stackfleet, {syntax}, {'fleet' if fleet else 'in process'}", course, scratch)
        self.binary, self.syntax, self.fleet = binary, syntax, fleet

    def do(self, work: Work, distance: Distance | None = None) -> Cost:
        return self._command(COMMANDS[work], distance)

    def take_over(self) -> None:
        self._command(("import", "--declared"), None)

    def _command(self, words: tuple[str, ...], distance: Distance | None) -> Cost:
        (self.course.write_hcl if self.syntax == "HCL" else self.course.write_yaml)(self.folder)
        if self.fleet is None:
            return self._run(self.binary, *words, distance=distance)
        url = distance.rewritten(self.fleet.url.encode()).decode() if distance else self.fleet.url
        return self._run(self.binary, "--nats", url, *words)


class Tofu(Contender):
    def __init__(self, course: Course, scratch: Path, parallelism: int) -> None:
        super().__init__(f"OpenTofu, parallelism {parallelism}", course, scratch)
        self.scratch, self.parallelism = scratch, parallelism
        self.course.write_hcl(self.folder)
        self._run("tofu", "get")
        try:
            self._run("tofu", "validate")
        except CommandError:
            # Only then: `init` fails on a provider that the CLI configuration overrides.
            self._run("tofu", "init")

    def do(self, work: Work, distance: Distance | None = None) -> Cost:
        self.course.write_hcl(self.folder)
        return self._run("tofu", *COMMANDS[work], "-no-color", f"-parallelism={self.parallelism}", distance=distance)

    def take_over(self) -> None:
        (self.folder / "terraform.tfstate").write_text(json.dumps(tofu_state.of_tenants(self.course)))
        self._run("tofu", "apply", "-refresh-only", "-auto-approve", "-no-color", f"-parallelism={self.parallelism}")

    def at_parallelism(self, parallelism: int) -> "Tofu":
        """Another, with a copy of this one's state."""
        other = Tofu(self.course, self.scratch, parallelism)
        shutil.copy(self.folder / "terraform.tfstate", other.folder)
        return other


class Floor(Contender):
    def __init__(self, course: Course, scratch: Path) -> None:
        super().__init__("floor", course, scratch)

    def do(self, work: Work, distance: Distance | None = None) -> Cost:
        verb = {Work.FIRST_APPLY: "apply", Work.PLAN: "plan", Work.CHANGE: "change"}[work]
        arguments = [verb, str(len(self.course.tenants)), str(self.course.seed)]
        arguments += [self.course.description] if work is Work.CHANGE else []
        cost = self._run(sys.executable, Path(__file__).resolve().with_name("floor.py"), *arguments)
        cost.seconds = float(cost.output)
        return cost

    def take_over(self) -> None:
        """It keeps no state."""


class Ansible(Contender):
    """It has no plan: a second run stands for one."""

    def __init__(self, course: Course, scratch: Path) -> None:
        super().__init__("Ansible", course, scratch)
        (self.folder / "ansible.cfg").write_text("[connection]\npipelining = true\n")

    def do(self, work: Work, distance: Distance | None = None) -> Cost:
        (self.folder / "play.yml").write_text(yaml.safe_dump(playbook.of_tenants(self.course.yaml)))
        return self._run("ansible-playbook", "play.yml")

    def take_over(self) -> None:
        """It keeps no state."""


def version(*command: str | Path) -> str:
    said = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=True).stdout
    return re.sub(r"\n.*", "", said)
