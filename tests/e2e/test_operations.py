"""Looking after a stack and a fleet: `ledger`, `runs`, `status`, mixed protocols, and an agent as systemd sees it."""

import asyncio
import getpass
import gzip
import json
import os
import socket
import threading
import uuid
from dataclasses import replace

import msgpack
import nats
import pytest
from harness.fleet import wait_until
from harness.proxy import refusal

CONFIG = "{groups: {a: , b: }}"


def test_a_ledger_moves_both_ways_and_the_old_place_refuses(stack, cloud):
    local = replace(stack, environment={**stack.environment, "STACKFLEET_NATS": ""})
    local.environment |= {"OS_CLOUD": "lab", "OS_CLIENT_CONFIG_FILE": str(stack.folder.parent / "clouds.yaml")}
    local.apply(CONFIG)
    file = stack.folder / "stack0.ledger.jsonl"
    written = file.read_text()
    assert local.run("ledger", "export").stdout == written
    assert "no ledger in the fleet" in stack.run("ledger", "move", "--to", "file", code=1).stderr

    assert "2 objects" in stack.run("ledger", "move", "--to", "fleet").stdout
    assert stack.run("ledger", "export", "--stack", "stack0").stdout == written
    stack.assert_converged()
    assert "has moved to the fleet" in local.refused()
    assert "has moved to the fleet" in local.refused(command="destroy")
    local.refused(None, "main.yaml")
    assert json.loads(file.read_text())["header"]["format"] == 2
    assert "already moved" in stack.run("ledger", "move", "--to", "fleet", code=1).stderr

    assert "nothing at groups.c" in stack.run("ledger", "forget", "--target", "groups.c", code=1).stderr
    assert stack.run("ledger", "forget", "--target", "groups.b").stdout == "forgot groups.b\n"
    stack.run("ledger", "move", "--to", "file")
    assert "has moved to a file" in stack.refused(command="plan")
    (entry,) = local.run("ledger", "show", "--json").json["entries"]
    assert (entry["address"], entry["id"]) == ("groups.a", cloud.one("groups", "a")["id"])
    local.destroy()
    assert cloud.names("groups") == ["b"]


@pytest.mark.both_modes
def test_runs_lists_who_did_what_and_shows_a_report(stack, proxy, fleet):
    stack.write(CONFIG)
    assert stack.run("runs", "--json").json["runs"] == []
    proxy.on("POST /keystone/v3/groups", lambda call: refusal(400, "no such luck"), times=1)
    printed = stack.run("apply", "--auto-approve", "--json", code=1).json
    stack.destroy()
    destroy, apply = stack.run("runs", "--json").json["runs"]
    assert [(run["command"], run["succeeded"]) for run in (apply, destroy)] == [("apply", False), ("destroy", True)]
    assert apply["who"].startswith(getpass.getuser() + "@")
    assert apply["summary"] == printed["summary"]
    assert apply["started"] in stack.run("runs").stdout
    assert "no such luck" in stack.run("runs", "--show", str(apply["id"]), "--report", "run.html").stdout
    assert "no such luck" in (stack.folder / "run.html").read_text()
    assert "no run 999" in stack.run("runs", "--show", "999", code=1).stderr
    if not fleet:
        (stack.folder / ".stack0.runs/3.json.gz").write_bytes(gzip.compress(b'{"format": 2}'))
        assert "upgrade stackfleet" in stack.run("runs", code=1).stderr


def test_status_names_a_sick_api_and_each_side_names_another_protocol(stack, proxy, fleet):
    proxy.on("GET /cinder/", lambda call: refusal(503), times=1)
    (storage,) = (each for each in stack.run("status", "--json").json["agents"] if each["agent"] == "storage")
    health = {each["api"]: each["healthy"] for each in storage["apis"]}
    assert (health["cinder"], health["glance"]) == (False, True)

    fleet.kill("network")
    place = {"cloud": "lab", "region": "RegionOne"}

    async def beside_an_agent_of_protocol_1():
        connection = await nats.connect(fleet.url)

        async def answer(message):
            old = {"agent": "network", "place": place, "version": "0.1.0", "protocol": 1}
            await connection.publish(message.reply, msgpack.packb(old))

        for subject in ("stackfleet.presence", "stackfleet.*.lab.RegionOne.network"):
            await connection.subscribe(subject, cb=answer)
        survey = msgpack.packb({"place": place, "questions": []})
        heard = await connection.request("stackfleet.survey.lab.RegionOne.identity", survey, timeout=30)
        status = await asyncio.to_thread(stack.run, "status", code=1)
        applied = await asyncio.to_thread(stack.refused, "networks: {n: {}}")
        await connection.close()
        return msgpack.unpackb(heard.data)["Failed"], status.stderr, applied

    heard, *said = asyncio.run(beside_an_agent_of_protocol_1())
    assert "the identity agent for lab/RegionOne speaks protocol 2, and the coordinator 1" in heard
    for text in said:
        assert "the network agent for lab/RegionOne speaks protocol 1, and the coordinator 2" in text


def test_an_agent_tells_systemd_how_it_is_and_drains_on_sigterm(stack, cloud, proxy, fleet):
    reached, opened, name = threading.Event(), threading.Event(), uuid.uuid4().hex
    proxy.on("POST /neutron/v2.0/networks", lambda call: (reached.set(), opened.wait(60), call.forward())[2])
    fleet.kill("network")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        path = f"/tmp/stackfleet-{name}"
        systemd.bind(path)
        try:
            systemd.settimeout(30)
            fleet.environment = {**fleet.environment, "NOTIFY_SOCKET": path, "WATCHDOG_USEC": "600000"}
            fleet.start("network")
            assert [systemd.recv(99).strip() for _ in range(2)] == [b"READY=1", b"WATCHDOG=1"]
            stack.write("networks: {n: {}}")
            process = stack.start("apply", "--auto-approve")
            assert reached.wait(30)
            fleet.processes["network"].terminate()
            wait_until(lambda: systemd.recv(99).strip() == b"STOPPING=1")
        finally:
            os.unlink(path)
    opened.set()
    process.communicate()
    assert (process.returncode, fleet.processes["network"].wait(), cloud.names("networks")) == (0, 0, ["n", "public"])
    fleet.start("network")
    stack.assert_converged()


def test_a_survey_too_large_for_one_nats_message_is_split(stack):
    flavor = {"for_each": "{{ range(1500) }}", "name": "{{ item }} " + "物" * 250, "ram": 1, "vcpus": 1, "disk": 1}
    stack.write({"flavors": {"f{{ item }}": flavor}})
    assert stack.plan().counts == {"create": 1500}
