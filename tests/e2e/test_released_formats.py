"""What past releases stored opens whole, and what a newer one stored is refused untouched. No lab is needed."""

import gzip
import json
import shutil
from dataclasses import replace

import pytest
from conftest import BINARY
from harness import lab, stored
from harness.fleet import Fleet
from harness.stack import Stack

RELEASES = sorted(path.parent for path in (lab.ROOT / "tests/released").glob("*/fleet.jsonl"))

NEWER_HEADER = {"header": {"format": 3, "stack": "s", "cloud_id": "c", "place": {"cloud": "c", "region": "r"}}}
NEWER_ENTRY = b'{"put": {"address": ["groups", "g"], "unheard_of": true}}'
NEWER_RUN = gzip.compress(b'{"format": 2, "unheard_of": true}')
COMMANDS = (
    "plan",
    "apply --auto-approve",
    "destroy --auto-approve",
    "import --declared",
    "ledger show",
    "ledger export",
    "ledger forget --target groups",
)


class NatsAlone(Fleet):
    def start(self, *agents, region=""):
        pass


@pytest.fixture
def local(tmp_path):
    (tmp_path / "s").mkdir()
    homes = {name: str(tmp_path / "home") for name in ("HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME")}
    return Stack(BINARY, tmp_path / "s", lab.clean_environment() | homes, None)


@pytest.fixture
def remote(local, tmp_path):
    nats = NatsAlone(BINARY, tmp_path / "nats", local.environment)
    try:
        stack = replace(local, environment=local.environment | {"STACKFLEET_NATS": nats.url})
        stack.run("fleet", "provision", "--place", "lab/RegionOne")
        yield stack
    finally:
        nats.close()


def keeps(now, then):
    """A later release may print more."""
    if isinstance(then, dict):
        return isinstance(now, dict) and all(key in now and keeps(now[key], each) for key, each in then.items())
    if isinstance(then, list):
        return isinstance(now, list) and len(now) == len(then) and all(map(keeps, now, then))
    return now == then


def assert_opens_whole(stack, name, then):
    def records(printed):
        return [json.loads(line) for line in (printed["ledger"] or "").splitlines()]

    now = stored.printed(stack, name)
    assert keeps(records(now), records(then)), name
    assert keeps(now["runs"], then["runs"]), name
    if then["runs"]:
        first = then["runs"][-1]
        shown = stack.run("runs", "--stack", name, "--show", str(first["id"]), "--report", "run.html").stdout
        assert all(change["address"] in shown for change in first["report"]["changes"])


@pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)
def test_a_releases_files_open_whole(release, local):
    for name, then in json.loads((release / "printed.json").read_text())["file"].items():
        stack = replace(local, folder=shutil.copytree(release / name, local.folder / name))
        assert_opens_whole(stack, name, then)
    assert "has moved to the fleet" in local.run("plan", "moved", code=1).stderr


@pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)
def test_a_releases_fleet_opens_whole_and_takes_writes(release, remote):
    lines = (release / "fleet.jsonl").read_text().splitlines()
    stored.publish(remote.environment["STACKFLEET_NATS"], [json.loads(line) for line in lines])
    for name, then in json.loads((release / "printed.json").read_text())["fleet"].items():
        assert_opens_whole(remote, name, then)
    # It must hit the key that the release chose.
    remote.run("ledger", "forget", "--stack", "settled", "--target", "networks")
    left = remote.run("ledger", "show", "--stack", "settled", "--json").json["entries"]
    assert left and not [entry for entry in left if entry["address"].startswith("networks")]


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def assert_refused(stack, *commands):
    for command in commands:
        assert "upgrade stackfleet" in stack.run(*command.split(), code=1).stderr, command


@pytest.mark.parametrize(
    "lines",
    [
        [json.dumps(NEWER_HEADER).encode(), NEWER_ENTRY, b'{"put": {"cut sh'],
        [b" " + json.dumps(NEWER_HEADER, separators=(" , ", " : ")).encode(), b""],
        [NEWER_ENTRY, b'{"header":{"format":3}}', b""],
    ],
    ids=["untidy", "spaced", "upgraded in its journal"],
)
def test_a_newer_ledger_file_is_refused_untouched(lines, local):
    local.write("groups: {g: }")
    (local.folder / "s.ledger.jsonl").write_bytes(b"\n".join(lines))
    before = files(local.folder)
    assert_refused(local, *COMMANDS)
    assert files(local.folder) == before


def test_a_newer_ledger_or_run_is_refused_untouched_in_both_places(local, remote):
    url = remote.environment["STACKFLEET_NATS"]
    local.write("groups: {g: }")
    (local.folder / ".s.runs").mkdir()
    (local.folder / ".s.runs/1.json.gz").write_bytes(NEWER_RUN)
    shutil.copy(RELEASES[0] / "interrupted/interrupted.ledger.jsonl", local.folder / "s.ledger.jsonl")
    newer = [
        stored.message("$KV.stackfleet_ledgers.s.0123456789abcdef01234567", NEWER_ENTRY),
        stored.message("$KV.stackfleet_ledgers.s.header", json.dumps(NEWER_HEADER).encode()),
        stored.message("stackfleet.run.s", NEWER_RUN),
    ]
    stored.publish(url, newer)
    before = stored.messages(url), files(local.folder)
    assert_refused(remote, *COMMANDS, "ledger move --to file", "ledger move --to fleet", "runs", "runs --show 1")
    assert_refused(local, "runs", "runs --show 1")
    assert len(before[0]) == len(newer)
    assert (stored.messages(url), files(local.folder)) == before
