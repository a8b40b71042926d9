"""Every kind through one life: create, drift and repair, adopt, update each field, delete."""

import json
import re

import pytest
from harness import lab
from harness.fleet import wait_until
from harness.lab import contains
from scenarios import SCENARIOS, Seen

# They leave nothing in the cloud, and test_local_steps.py has their life.
LOCAL = {"file", "wait", "command"}


def updatable_fields():
    """From the reference page, which a unit test keeps equal to the declarations."""
    sections = (lab.ROOT / "docs/kinds.md").read_text().split("\n### ")[1:]
    fixed = re.compile("a change replaces|read only|\\boption\\b|short for")
    rows = {text.split()[0]: re.findall(r"^\| `(\w+)` \|.*\|(.*)\|$", text, re.MULTILINE) for text in sections}
    return {kind: {name for name, notes in fields if not fixed.search(notes)} for kind, fields in rows.items()}


def test_every_kind_has_a_scenario_that_updates_each_of_its_updatable_fields():
    declared = {kind: fields for kind, fields in updatable_fields().items() if kind not in LOCAL}
    covered = {scenario.kind: set() for scenario in SCENARIOS}
    for scenario in SCENARIOS:
        covered[scenario.kind].update(" ".join(scenario.updates).split())
    assert covered == declared


def test_the_table_of_coverage_names_only_real_kinds():
    listed = set(re.findall(r"`(\w+)`", (lab.ROOT / "docs/coverage.md").read_text()))
    assert listed and listed <= {scenario.kind for scenario in SCENARIOS}


class Subject:
    """A scenario's object, as the API shows it."""

    def __init__(self, scenario, cloud):
        self.scenario, self.cloud, self.id = scenario, cloud, None

    def with_ids(self, value):
        def id_of(match):
            if match[1] in ("hosts", "hostconfigs"):
                listed = self.cloud.get("resmgr", f"/v2/{match[1]}")
                return next(each["id"] for each in listed if match[2] in (each.get("name") or each["info"]["hostname"]))
            if match[1] == "fields":
                return self.cloud.get("cloudkitty", self.with_ids("/fields?service_id=<rating_services:s>"))[0][
                    "field_id"
                ]
            label = "description" if match[1] == "floatingips" else "name"
            (found,) = self.cloud.all(match[1], **{label: match[2]})
            return lab.id_of(found)

        return json.loads(re.sub(r"<(\w+):([\w.]+)>", id_of, json.dumps(value)).replace("<id>", str(self.id)))

    def listed(self):
        service, path, *key = self.with_ids(self.scenario.listed)
        found = self.cloud.get(service, path)
        found = found[key[0]] if key else found
        hidden = self.cloud.all("hidden_images") if path == "/images" else []
        return (found if isinstance(found, list) else [found]) + hidden

    def showing(self, shown):
        return [each for each in self.listed() if contains(each, self.with_ids(shown))]

    def find(self):
        (found,) = self.showing(self.scenario.shown)
        self.id = lab.id_of(found)

    def assert_shows(self, shown):
        own = [each for each in self.listed() if lab.id_of(each) == self.id]
        assert any(contains(each, self.with_ids(shown)) for each in own), f"{shown} in {own}"

    def drift(self):
        method, path, *body = self.with_ids(self.scenario.drift)
        service, _, path = path.rpartition(":")
        self.cloud.call(service or self.scenario.listed[0], method, path, *body)
        if method == "DELETE" or "deny_access" in str(body):
            lasting = {key: value for key, value in self.scenario.shown.items() if key != "status"}
            wait_until(lambda: not self.showing(lasting))
        if self.scenario.kind == "baremetal_deployment":
            wait_until(lambda: self.showing({"provision_state": "available"}))


@pytest.fixture(scope="session")
def empty_census():
    with lab.emptied():
        return lab.Cloud().census()


@pytest.mark.parametrize("scenario", SCENARIOS, ids=lambda scenario: scenario.kind)
def test_a_kinds_life(scenario, request, empty_census, cloud, proxy):
    before = empty_census
    if scenario.listed[0] == "resmgr":
        request.getfixturevalue("resmgr").convergence = 0
        before = cloud.census()
    new_stack = request.getfixturevalue("new_stack")
    subject, entry = Subject(scenario, cloud), scenario.entry
    stack, heir = new_stack(), new_stack()
    for each in (stack, heir):
        (each.folder / "disk.raw").write_bytes(bytes(4096))
    stack.apply(scenario.config(entry), "--allow-data-loss")
    subject.find()

    if scenario.drift:
        subject.drift()
        assert [change["kind"] for change in stack.plan().json["changes"]] == [scenario.kind]
        stack.apply()
        subject.find()

    assert set(heir.apply(scenario.config(entry)).counts) == {"adopt"}
    assert proxy.writes() == []

    for name, update in scenario.updates.items():
        update = update if isinstance(update, Seen) else Seen(update, {name: update})
        # Some fields can change only along with others.
        is_several = isinstance(update.value, dict) and name.split()[0] in update.value
        entry = entry | (update.value if is_several else {name: update.value})
        assert stack.apply(scenario.config(entry), "--allow-data-loss").counts == {"update": 1}, name
        assert proxy.writes()
        subject.assert_shows(update.shown or {})

    assert stack.apply(scenario.config(), "--allow-data-loss").counts == {"delete": 1}
    if scenario.after:
        subject.assert_shows(scenario.after)
    else:
        assert subject.showing(scenario.shown) == []
        assert not (scenario.updates.get("name") and subject.id in map(lab.id_of, subject.listed()))
    stack.destroy()
    assert cloud.census() == before
