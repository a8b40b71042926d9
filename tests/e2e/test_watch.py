"""`watch` reports drift, and `--repair` mends only what is safe to."""

import json
import re
from contextlib import closing

import pytest
from harness import lab
from harness.fleet import wait_until
from harness.monitoring import Listener, Watch, promtool, scrape
from harness.proxy import refusal

QUOTA = "projects.physics.compute_quota"


@pytest.fixture
def listener(fleet):
    with closing(Listener(fleet.url)) as listener:
        yield listener


@pytest.fixture
def watch(stack):
    started = []

    def start(*flags, **variables):
        started.append(Watch(stack, *flags, **variables))
        return started[-1]

    yield start
    for each in started:
        each.process.kill()
        each.process.wait()


def check(listener, trigger, subject="stackfleet.trigger.stack0"):
    """Triggers a check, and waits for it."""
    before = len(listener.of("drift.checked"))
    listener.publish(subject, trigger)
    return listener.wait_for("drift.checked", before + 1)[-1]


def test_a_quota_changed_by_hand_is_reported_then_mended(stack, cloud, proxy, listener, watch):
    stack.write("{projects: {physics: {compute_quota: {cores: 200}}}, networks: {n: {description: ours}}}")
    stack.run("apply", "--auto-approve")
    project = cloud.one("projects", "physics")["id"]

    def set_cores(cores):
        cloud.call("nova", "PUT", f"/os-quota-sets/{project}", {"quota_set": {"cores": cores}})

    def cores():
        return cloud.get("nova", f"/os-quota-sets/{project}")["cores"]

    watching = watch()
    assert listener.wait_for("drift.checked")[0]["standing"] == {"drifted": 0, "unapplied": 0, "foreign": 0}
    set_cores(5)
    proxy.calls.clear()
    listener.publish(
        "stackfleet.trigger.stack0", b"{", {"resource": []}, b" " * 300_000, *[{"resources": [QUOTA]}] * 50
    )
    (found,) = listener.wait_for("drift.found")
    assert (found["address"], found["state"], found["held"]) == (QUOTA, "drifted", None)
    assert found["fields"] == {"cores": {"found": "5", "declared": "200"}}
    listener.wait_for("drift.checked", 2)
    assert (proxy.seen("/neutron/"), proxy.writes(), cores()) == ([], [], 5)

    metrics = scrape(watching.log)
    promtool("check", "metrics", text=metrics)
    assert 'stackfleet_drift{stack="stack0",state="drifted"} 1' in metrics
    assert 'stackfleet_watch_triggers_total{outcome="refused",stack="stack0"} 3' in metrics
    rules = (lab.ROOT / "deploy/prometheus/stackfleet.rules.yml").read_text()
    assert all(name in metrics for name in re.findall(r"stackfleet_(?:watch|drift)\w*", rules))
    assert "unknown field `resource`" in watching.log
    set_cores(200)
    check(listener, {})
    assert [each["address"] for each in listener.of("drift.cleared")] == [QUOTA]
    watching.stop()
    assert len(listener.of("drift.checked")) < 10

    listener.messages.clear()
    watching = watch("--repair")
    listener.wait_for("drift.checked")
    alert = {"version": "4", "alerts": [{"status": "firing", "labels": {"alertname": "Cores", "tenant_id": project}}]}
    for repairs in (1, 2):
        set_cores(5)
        check(listener, alert, "stackfleet.trigger")
        assert listener.wait_for("drift.mended", repairs)[-1]["address"] == QUOTA
        assert cores() == 200
    assert [run["command"] for run in listener.of("run.succeeded")] == ["repair"] * 2

    set_cores(5)
    check(listener, alert)
    assert listener.of("drift.found")[-1]["held"] == "keeps_drifting"
    watching.stop()
    assert cores() == 5
    stack.apply()


def test_a_repair_never_adopts_replaces_loses_data_runs_commands_or_applies_an_edit(
    stack, cloud, proxy, listener, watch
):
    config = """
        networks:
          adoptable: {subnets: {s: {cidr: 10.1.0.0/24}}}
          edited: {description: %s}
          gone: {subnets: {s: {cidr: 10.2.0.0/24}}}
          %s: {}
        security_groups: {g: {exclusive: true, rules: [{protocol: udp}]}}
        users: {ada: {password: %s}}
        volumes: {lost: {size: 1}}
        flavors: {swapped: {ram: 64, vcpus: 1, disk: 1}}
        files: {f: {filename: f, content: text}}
        commands: {c: {command: [touch, ran], triggers: "{{ networks.gone.id }}"}}
    """
    stack.write(config % ("applied", "removed", "First-Password-1"))
    stack.run("apply", "--auto-approve")
    stack.write(config % ("edited", "added", "Second-Password-2"))

    for name in ("adoptable", "gone"):
        cloud.call("neutron", "DELETE", f"/networks/{cloud.one('networks', name)['id']}")
    cloud.create("neutron", "network", name="adoptable")
    group = cloud.one("security_groups", "g")["id"]
    rule = cloud.create("neutron", "security_group_rule", security_group_id=group, direction="ingress", protocol="tcp")
    cloud.call("cinder", "DELETE", f"/volumes/{cloud.one('volumes', 'lost')['id']}")
    flavor = cloud.one("flavors", "swapped")["id"]
    cloud.call("nova", "DELETE", f"/flavors/{flavor}")
    cloud.create("nova", "flavor", id=flavor, name="swapped", ram=128, vcpus=1, disk=1)
    wait_until(lambda: not cloud.all("volumes"))
    for name in ("f", "ran"):
        (stack.folder / name).unlink()

    # A create that is refused stays drift, and is mended by the next pass.
    proxy.calls.clear()
    proxy.on("POST /neutron/v2.0/networks", lambda call: refusal(409), times=1)
    watching = watch("--repair")
    listener.wait_for("drift.failed")
    check(listener, {})
    listener.wait_for("drift.mended", 3)
    watching.stop()

    held = {each["address"]: each["held"] for each in reversed(listener.of("drift.found"))}
    assert held == {
        "networks.gone": None,
        "networks.gone.subnets.s": None,
        f"security_groups.g.rules.{rule['id']}": None,
        "networks.adoptable": "adoption",
        "networks.adoptable.subnets.s": "not_applied",
        "flavors.swapped": "replacement",
        "volumes.lost": "lost",
        "files.f": "local",
        "commands.c": "local",
        **dict.fromkeys(["networks.edited", "networks.added", "networks.removed", "users.ada"], "not_applied"),
    }
    assert sorted(proxy.writes()) == [
        f"DELETE /neutron/v2.0/security-group-rules/{rule['id']}",
        *["POST /neutron/v2.0/networks"] * 2,
        "POST /neutron/v2.0/subnets",
    ]
    assert len(cloud.one("networks", "gone")["subnets"]) == 1
    assert [path.name for path in stack.folder.iterdir()] == ["main.yaml"]
    assert "Password-" not in json.dumps(listener.events) + watching.log
    assert stack.plan().actions == {
        each["address"]: each["action"] for each in listener.of("drift.found") if each["held"]
    }
    stack.apply()


@pytest.mark.in_process
def test_an_hcl_config_is_mended_on_the_interval_and_its_edits_are_outlasted(stack, cloud, watch):
    config = """
        data "openstack_networking_network_v2" "far" { name = "%s" }
        data "openstack_networking_network_v2" "near" { network_id = data.openstack_networking_network_v2.far.id }
        resource "openstack_networking_network_v2" "derived" {
          name        = "derived"
          description = data.openstack_networking_network_v2.near.name
        }
        resource "openstack_networking_network_v2" "n" {
          name        = "n"
          description = "ours"
        }
    """
    for name in ("applied", "edited"):
        cloud.create("neutron", "network", name=name)
    stack.write(config % "applied", "main.tf")
    stack.run("apply", "--auto-approve")
    watching = watch("--repair", "--interval", "1s", STACKFLEET_LOG_FORMAT="json")
    wait_until(lambda: "watching" in watching.log)
    stack.write("resource {", "main.tf")
    wait_until(lambda: "the pass failed" in watching.log)
    network = cloud.one("networks", "n")["id"]
    cloud.call("neutron", "PUT", f"/networks/{network}", {"network": {"description": "theirs"}})
    stack.write(config % "edited", "main.tf")
    wait_until(lambda: "drift mended" in watching.log)
    watching.stop()
    assert [cloud.one("networks", name)["description"] for name in ("n", "derived")] == ["ours", "applied"]
    assert "unapplied" in [json.loads(line).get("state") for line in watching.log.splitlines()]
    stack.write(config % "applied", "main.tf")
    stack.assert_converged()
