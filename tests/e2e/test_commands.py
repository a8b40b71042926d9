"""Flags, reports, and the fleet's own commands."""

import os
import pty
import subprocess
import time
from contextlib import suppress

import pytest
from harness.proxy import refusal

TWO = """
    projects: {p: {}, q: {}}
    networks:
      a: {project: p, mtu: %d, subnets: {s: {cidr: 10.0.0.0/24}}}
      b: {project: q, mtu: 1400}
"""


def test_exit_codes_and_the_json_document(stack):
    stack.write(TWO % 1400)
    document = stack.run("plan", "--json", "--detailed-exitcode", code=2).json
    zeros = dict.fromkeys(["update", "replace", "delete", "adopt", "release", "unchanged", "failed", "skipped"], 0)
    assert document["summary"] == {"create": 5, **zeros}
    assert document["changes"][0]["after"] == {"name": "a", "mtu": 1400, "project": "(known after apply)"}
    stack.run("plan", "--detailed-exitcode", "--no-such-flag", code=1)
    assert "--auto-approve" in stack.run("apply", code=1).stderr
    assert [path.name for path in stack.folder.iterdir()] == ["main.yaml"]


@pytest.mark.both_modes
def test_a_failure_skips_its_dependents_and_the_report_names_the_cause(stack, cloud):
    stack.write(TWO % 99999)
    report = stack.run("apply", "--auto-approve", "--report", "run.md", "--report", "run.html", code=1).stdout.split(
        "Plan for"
    )[1]
    for expected in (
        "Failed: create networks.a",
        "Requested MTU is too big",
        "request req-",
        "skipped networks.a.subnets.s",
    ):
        assert expected in report
    assert "Requested MTU is too big" in (stack.folder / "run.md").read_text()
    path = stack.run("runs", "--show", str(stack.run("runs", "--json").json["runs"][0]["id"]), "--json")
    assert [address.split(".")[0] for address in path.json["report"]["critical_path"]] == ["projects", "networks"]
    assert 'class="failed' in (stack.folder / "run.html").read_text().split('id="timeline"')[1].split("</section>")[0]
    assert cloud.names("networks") == ["b", "public"]
    assert stack.apply(TWO % 1400).counts == {"create": 2}


def test_a_failure_after_the_create_keeps_the_id(stack, cloud, proxy):
    proxy.on("PUT .*/tags", lambda call: refusal(403), times=1)
    stack.write("networks: {n: {tags: [a]}}")
    stack.run("apply", "--auto-approve", code=1)
    assert stack.apply().actions == {"networks.n": "update"}
    assert cloud.one("networks", "n")["tags"] == ["a"]


def test_a_target_takes_what_it_needs_and_nothing_else(stack, cloud):
    stack.write(TWO % 1400)
    assert "matches nothing" in stack.refused(None, "--target", "networks.c")
    applied = stack.run("apply", "--auto-approve", "--json", "--target", "networks.a")
    assert set(applied.actions) == {"projects.p", "networks.a", "networks.a.subnets.s"}
    stack.apply()
    stack.run("destroy", "--auto-approve", "--target", "networks.a.subnets.s")
    assert (cloud.names("networks"), cloud.names("subnets")) == (["a", "b", "public"], ["public"])
    stack.run("destroy", "--auto-approve", "--target", "projects.q")
    assert (cloud.names("networks"), cloud.names("projects")) == (["a", "public"], ["admin", "p", "service"])


def test_without_refresh_only_changed_declarations_are_read(stack, cloud, proxy):
    stack.apply(TWO % 1400)
    proxy.calls.clear()
    assert stack.plan(None, "--refresh=false").actions == {}
    assert proxy.calls == []
    assert stack.apply(TWO % 1300, "--refresh=false").actions == {"networks.a": "update"}
    assert (len(proxy.calls), cloud.one("networks", "a")["mtu"]) == (2, 1300)
    moved = stack.apply((TWO % 1300).replace("project: p", "project: q"), "--refresh=false")
    assert moved.actions == {"networks.a": "replace", "networks.a.subnets.s": "replace"}


@pytest.mark.both_modes
def test_a_saved_plan_applies_as_saved_unless_its_objects_changed(stack, cloud):
    stack.apply(TWO % 1400)
    stack.write(TWO % 1300)
    stack.run("plan", "--out", "first")
    stack.run("plan", "--out", "second")
    stack.write(TWO % 1200)
    cloud.call("neutron", "PUT", f"/networks/{cloud.one('networks', 'b')['id']}", {"network": {"mtu": 1111}})
    stack.run("apply", "first")
    assert (cloud.one("networks", "a")["mtu"], cloud.one("networks", "b")["mtu"]) == (1300, 1111)
    assert "stale" in stack.refused(None, "second")

    stack.run("plan", "--out", "third")
    cloud.call("neutron", "PUT", f"/networks/{cloud.one('networks', 'a')['id']}", {"network": {"shared": True}})
    assert "Changed since: networks.a" in stack.refused(None, "third")
    stack.apply()


@pytest.mark.both_modes
def test_a_value_known_after_apply_reaches_a_local_file(stack, cloud):
    config = (
        TWO + "    files: {ids: {path: out/ids.txt, content: '{{ networks.a.subnets.s.id }} {{ networks.b.mtu + 1 }}'}}"
    )
    assert stack.plan(config % 1400).change("files.ids")["after"]["content"] == "(known after apply)"
    file = stack.folder / "out/ids.txt"
    assert not file.exists()
    stack.apply()
    assert file.read_text() == f"{cloud.one('subnets', 's')['id']} 1401"
    stack.apply(config.replace("10.0.0.0", "10.1.0.0") % 1400)
    assert file.read_text() == f"{cloud.one('subnets', 's')['id']} 1401"
    stack.destroy()
    assert not file.exists()


def test_an_update_shrinks_to_nothing_when_its_value_turns_out_the_same(stack, proxy):
    config = "{networks: {a: {subnets: {s: {cidr: %s}}}, b: {description: 'v{{ networks.a.subnets.s.ip_version }}'}}}"
    stack.apply(config % "10.0.0.0/24")
    assert stack.apply(config % "10.1.0.0/24").actions["networks.b"] == "update"
    assert proxy.seen("PUT") == []


def test_a_missing_agent_is_named(stack, fleet):
    assert stack.run("status").stdout.count("lab/RegionOne") == 5
    fleet.kill("network")
    assert stack.run("status", "--json", code=1).json["missing"] == ["network"]
    stack.apply("groups: {g: }")
    assert "the network agent for lab/RegionOne is not answering" in stack.refused("networks: {n: {}}")
    assert "the network agent" in stack.refused("{projects: {p: {}}, networks: {n: {project: p}}}")


def test_settings_come_from_the_file_then_the_environment_then_flags(stack, fleet, tmp_path):
    del stack.environment["STACKFLEET_NATS"]
    settings = tmp_path / "config/stackfleet/settings.toml"
    settings.parent.mkdir(parents=True)
    settings.write_text(f'nats = "{fleet.url}"\ncloud = "from-file"\n')
    stack.write("groups: {g: }")
    assert "there are agents for lab/RegionOne" in stack.refused()
    stack.environment["OS_CLOUD"] = "lab"
    stack.plan()
    stack.refused(None, "--os-cloud", "from-flag")
    settings.write_text("paralelism = 3\n")
    assert "paralelism" in stack.refused()


def test_a_terminal_gets_live_progress(stack, proxy):
    stack.write(TWO % 1400)
    proxy.on("POST /neutron/v2.0/subnets", lambda call: (time.sleep(1), call.forward())[1])
    screen, terminal = pty.openpty()
    command, environment = [stack.binary, "apply", "--auto-approve"], stack.environment | {"TERM": "xterm"}
    process = subprocess.Popen(command, cwd=stack.folder, env=environment, stdout=terminal, stderr=terminal)
    os.close(terminal)
    shown = b""
    with suppress(OSError):
        while chunk := os.read(screen, 4096):
            shown += chunk
    assert process.wait() == 0
    assert b" 4/5 " in shown
    assert b"[4/5] created" not in shown


def test_a_report_keeps_names_as_text(stack):
    stack.write({"groups": {"<script>alert(1)</script>": None}})
    stack.run("plan", "--report", "plan.html")
    page = (stack.folder / "plan.html").read_text()
    assert "&lt;script&gt;" in page
    assert "<script>" not in page
