"""The benchmark's rows: who does what, on which cloud, and in what order."""

import itertools
import math
import random
import sys
import time
from argparse import Namespace
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import census
import courses
import results
from contenders import Ansible, Contender, Floor, Stackfleet, Tofu, Work
from courses import Course
from distance import Distance
from harness import lab
from harness.fleet import Fleet
from measure import READ_LAG, CommandError

ROUND_TRIP = 0.08
# The contenders that --tools chooses among.
TOOLS = ("floor", "yaml", "hcl", "yaml-fleet", "hcl-fleet", "tofu")

Peer = type[Tofu] | type[Ansible]


class Race:
    def __init__(self, options: Namespace, scratch: Path, fleet: Fleet) -> None:
        self.options, self.scratch, self.fleet = options, scratch, fleet
        self.failures = 0
        self._chance, self._changes, self._began = random.Random(options.seed), itertools.count(), time.monotonic()
        # Those who have taken over the tenants that the lab holds now.
        self._held: list[Contender] = []
        # By course: who built it first, and what came of that.
        self._censuses: dict[str, tuple[str, Counter[str]]] = {}

    def plan(self) -> None:
        """No-change plan and one-change apply of --tenants."""
        field = self._tenants(self.options.tenants)
        self._turns(Work.PLAN, self._swept(field))
        self._turns(Work.CHANGE, field)

    def distant(self) -> None:
        """No-change plan of --tenants from 80 ms away, with the agents beside the cloud."""
        field = self._tenants(self.options.tenants)
        ports = [*lab.PORTS.values(), urlsplit(self.fleet.url).port or 0]
        with closing(Distance(ports, ROUND_TRIP)) as distance:
            self._turns(Work.PLAN, self._swept(_without(Floor, field)), distance)

    def apply(self) -> None:
        """First apply and destroy of --tenants."""
        self._builds(courses.tenants(self.options.tenants, self.options.seed), self._build_and_destroy)

    def large(self) -> None:
        """No-change plan and one-change apply of --large."""
        field = self._tenants(self.options.large)
        self._turns(Work.PLAN, field)
        self._turns(Work.CHANGE, field)

    def unrefreshed(self) -> None:
        """One change to --large with --refresh=false."""
        field = self._tenants(self.options.large)
        self._turns(Work.UNREFRESHED_CHANGE, _without(Floor, field))

    def small(self) -> None:
        """No-change plan of 10 resources in a cloud that holds --large."""
        self._plan_on_one_build(courses.ten_resources(self._tenants(self.options.large)[0].course))

    def rules(self) -> None:
        """First apply and no-change plan of one group of --rules."""
        course = courses.big_group(self.options.rules, self.options.seed)
        self._plan_on_one_build(course, self._builds(course, self._build))

    def servers(self) -> None:
        """No-change plan of --servers, each with a port and a volume."""
        self._empty()
        self._plan_on_one_build(courses.servers(self.options.servers, self.options.seed))

    def ansible(self) -> None:
        """First apply and no-change run of --few, against Ansible."""
        course = courses.tenants(self.options.few, self.options.seed)
        self._builds(course, self._build, Ansible)
        field = self._field(course, Ansible)
        self._turns(Work.PLAN, self._taking_over(field))
        self._compare(f"{course.name}, built", field[-1])

    def note(self, text: str) -> None:
        results.append(self.options.results, {"note": text})
        self._say(text)

    def fail(self, text: str) -> None:
        self.failures += 1
        self.note(f"FAILED: {text}")

    def _say(self, text: str) -> None:
        print(f"{time.monotonic() - self._began:6.0f} s  {text}", file=sys.stderr, flush=True)

    def _field(self, course: Course, peer: Peer = Tofu) -> list[Contender]:
        """New contenders, with no state. The peer is the last."""
        tools = self.options.tools
        field: list[Contender] = [Floor(course, self.scratch)] if "floor" in tools and course.tenants else []
        for syntax, fleet in itertools.product(("YAML", "HCL"), (None, self.fleet)):
            if syntax.lower() + ("-fleet" if fleet else "") in tools:
                field.append(Stackfleet(course, self.scratch, self.options.binary, syntax, fleet))
        if peer is Ansible:
            return [*field, Ansible(course, self.scratch)]
        return field + ([Tofu(course, self.scratch, self.options.parallelism)] if "tofu" in tools else [])

    def _swept(self, field: list[Contender]) -> list[Contender]:
        tofus = (each for each in field if isinstance(each, Tofu))
        return field + [tofu.at_parallelism(other) for tofu in tofus for other in self.options.sweep]

    def _empty(self) -> None:
        self._held = []
        lab.reset()
        lab.Cloud().lift_quotas()

    def _tenants(self, count: int) -> list[Contender]:
        """Built once, by the fastest means, for all the rows in a run that use it."""
        if not self._held or len(self._held[0].course.tenants) != count:
            course = courses.tenants(count, self.options.seed)
            self._empty()
            self._sample(Floor(course, self.scratch), Work.FIRST_APPLY)
            self._held = self._taking_over(self._field(course))
        return self._held

    def _taking_over(self, field: Iterable[Contender]) -> list[Contender]:
        owners = []
        for contender in field:
            with self._excusing(contender):
                contender.take_over()
                owners.append(contender)
        return owners

    def _plan_on_one_build(self, course: Course, builder: Contender | None = None) -> None:
        """OpenTofu builds, since only for tenants can it take over."""
        field = self._field(course)
        if builder is None:
            builder = field[-1]
            self._say(f"{builder.name} builds {course.name}")
            builder.do(Work.FIRST_APPLY)
        others = self._taking_over(each for each in field if each.name != builder.name)
        self._turns(Work.PLAN, self._swept([*others, builder]))

    def _sample(self, contender: Contender, work: Work, distance: Distance | None = None) -> float:
        course, is_change = contender.course, work in (Work.CHANGE, Work.UNREFRESHED_CHANGE)
        if is_change:
            course.description = f"Change {next(self._changes)}"
        cost = contender.do(work, distance)
        if is_change and lab.Cloud().one("projects", "t0")["description"] != course.description:
            raise CommandError("the change did not reach the cloud")
        row = f"{course.name}, {work}" + (f", {ROUND_TRIP * 1000:.0f} ms away" if distance else "")
        results.append(self.options.results, results.sample(row, contender.name, cost))
        self._say(f"{row}: {contender.name}: {cost.seconds:.2f} s, {len(cost.calls)} calls")
        return cost.seconds

    def _build(self, contender: Contender) -> None:
        self._empty()
        self._sample(contender, Work.FIRST_APPLY)
        self._compare(f"{contender.course.name}, built", contender)

    def _build_and_destroy(self, contender: Contender) -> None:
        self._build(contender)
        if not isinstance(contender, Floor):
            time.sleep(READ_LAG)
            self._sample(contender, Work.DESTROY)
            self._compare(f"{contender.course.name}, destroyed", contender)

    def _compare(self, state: str, contender: Contender) -> None:
        found = census.take()
        first, expected = self._censuses.setdefault(state, (contender.name, found))
        if differences := census.differences(found, expected):
            self.fail(f"{state}: {contender.name} differs from {first} in {len(differences)} facts: {differences[:12]}")
        elif contender.name != first:
            self.note(f"{state}: {contender.name} left the same cloud as {first} ({found.total()} facts)")

    def _builds(self, course: Course, turn: Callable[[Contender], None], peer: Peer = Tofu) -> Contender:
        """Gives the contender that had the last turn."""
        for contender in (each for _ in range(self.options.builds) for each in self._field(course, peer)):
            with self._excusing(contender):
                turn(contender)
        return contender

    def _turns(self, work: Work, field: list[Contender], distance: Distance | None = None) -> None:
        """Each has a turn a round, in a drawn order, for as long as another turn would fit its patience."""
        spent: dict[str, float] = defaultdict(float)
        for done in range(self.options.rounds):
            for contender in self._chance.sample(field, len(field)):
                # One that sits out a turn, or fails in it, has no other.
                before, spent[contender.name] = spent[contender.name], math.inf
                if done == 0 or before + before / done <= self.options.patience:
                    with self._excusing(contender):
                        spent[contender.name] = before + self._sample(contender, work, distance)

    @contextmanager
    def _excusing(self, contender: Contender) -> Iterator[None]:
        """One tool's failure is noted, and the others go on."""
        try:
            yield
        except CommandError as error:
            self.fail(f"{contender.course.name}, {contender.name}: {error}")


def _without(tool: type[Contender], field: list[Contender]) -> list[Contender]:
    return [contender for contender in field if not isinstance(contender, tool)]


# In order of importance, but for those that share a cloud.
ROWS = {
    row.__name__: row
    for row in (
        *(Race.plan, Race.distant, Race.apply, Race.rules),
        *(Race.large, Race.unrefreshed, Race.small, Race.servers, Race.ansible),
    )
}
