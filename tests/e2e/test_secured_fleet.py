"""The generated fleet: each role does its own job and no other, no secret is stored, and a cluster outlasts a loss."""

import asyncio
import json
import re
import threading
from contextlib import asynccontextmanager, closing

import nats
import pytest
from conftest import BINARY
from harness.fleet import wait_until
from harness.lab import Cloud
from harness.monitoring import Collector, Watch
from harness.proxy import refusal
from harness.secured import SecuredFleet, agent_role
from harness.stack import Stack

MARKED = "marked-5d1a7b"
CONFIG = """
users: {u: {password: !env PASSWORD}}
role_assignments: [{role: member, user: u, project: admin}]
networks: {n: {}}
images: {i: {disk_format: raw, container_format: bare, local_file_path: disk}}
"""
NETWORK, IDENTITY = "lab.RegionOne.network", "lab.RegionOne.identity"
LEDGERS = "KV_stackfleet_ledgers"
WRITES = [
    f"stackfleet.task.{NETWORK}.stack",
    "$KV.stackfleet_ledgers.stack.header",
    "$KV.stackfleet_leases.stack",
    "$O.stackfleet_files.M.x",
    "stackfleet.run.stack",
    "stackfleet.event.run.stack.finished",
    f"$JS.API.STREAM.PURGE.{LEDGERS}",
    f"$JS.API.STREAM.DELETE.{LEDGERS}",
    "$JS.API.STREAM.CREATE.mine",
    f"$JS.API.CONSUMER.CREATE.{LEDGERS}",
    "$JS.API.CONSUMER.CREATE.STACKFLEET_EVENTS",
    f"$JS.API.CONSUMER.CREATE.STACKFLEET_TASKS.lab_RegionOne_network.stackfleet.task.{NETWORK}.stack",
    "$JS.API.STREAM.MSG.GET.STACKFLEET_TASKS",
    "$JS.API.STREAM.MSG.GET.STACKFLEET_REPORTS",
    "$JS.API.CONSUMER.MSG.NEXT.STACKFLEET_TASKS.other=20cloud_Region=2ETwo_network",
]
# For each role: what it alone may publish on, or shares with a few.
PLANNING = [f"stackfleet.survey.{IDENTITY}", f"$JS.API.STREAM.MSG.GET.{LEDGERS}", "stackfleet.presence"]


def work_of(route):
    queue = "STACKFLEET_TASKS." + route.replace(".", "_")
    return [
        f"$JS.API.CONSUMER.MSG.NEXT.{queue}",
        f"$JS.ACK.{queue}.1.1.1.1.1",
        f"stackfleet.report.stack.1.{route}",
        f"stackfleet.claim.{route}.x",
        f"stackfleet.present.{route}.x",
        f"stackfleet.event.agent.{route}.started",
    ]


JOBS = {
    "planner": PLANNING,
    "watcher": [*PLANNING, "stackfleet.event.drift.stack.found"],
    "monitor": ["$JS.API.STREAM.MSG.GET.STACKFLEET_EVENTS"],
    "trigger": ["stackfleet.trigger", "stackfleet.trigger.stack"],
    agent_role("network"): work_of(NETWORK),
    agent_role("identity"): work_of(IDENTITY),
    agent_role("storage"): ["$JS.API.DIRECT.GET.OBJ_stackfleet_files"],
}


@pytest.fixture
def secured(cloud, tmp_path, environment):
    fleets = []

    def start(servers=1, replicas=1):
        fleets.append(SecuredFleet(BINARY, tmp_path / "fleet", environment, servers, replicas))
        return fleets[-1]

    yield start
    for fleet in fleets:
        fleet.close()


@pytest.fixture
def acting_as(tmp_path, environment, proxy):
    """The one stack, as a role that has no credentials for the cloud."""
    (tmp_path / "stack").mkdir()

    def stack(fleet, role):
        own = {name: value for name, value in environment.items() if not name.startswith("OS_")}
        return Stack(BINARY, tmp_path / "stack", own | {"STACKFLEET_SETTINGS": fleet.settings(role)}, proxy)

    return stack


@asynccontextmanager
async def connected(fleet, role):
    """A connection, and the errors that the server has sent it."""
    errors = []

    async def note(error):
        errors.append(str(error))

    connection = await nats.connect(**fleet.login(role), error_cb=note)
    try:
        yield connection, errors
    finally:
        await connection.close()


async def streams(fleet):
    async with connected(fleet, "operator") as (operator, _):
        return {each.config.name: each for each in await operator.jetstream().streams_info()}


async def stored(fleet):
    """How far each stream has come. The leases' messages expire by themselves."""
    found = (await streams(fleet)).items()
    return {name: (each.state.last_seq, "leases" in name or each.state.messages) for name, each in found}


async def refusals_of(fleet, role):
    others = {subject for job in JOBS.values() for subject in job} - set(JOBS[role])
    async with connected(fleet, role) as (connection, errors):
        for subject in [*WRITES, *others]:
            await connection.publish(subject, b"{}")
        overheard = [">", "stackfleet.task.>", "stackfleet.survey.>", "stackfleet.report.>", "$KV.>", "_R_.>"]
        for subject in overheard:
            await connection.subscribe(subject)
        await connection.flush()
        await connection.flush()
    refused = {re.search(r'"(.*)"', error)[1] for error in errors if "permissions violation" in error}
    return refused, {subject.lower() for subject in [*WRITES, *others, *overheard]}


async def have_answers_sent_to_writing_subjects(fleet):
    """NATS checks no reply subject, so each role names as one the subjects that it may not publish on."""
    asking = {
        "planner": f"$JS.API.STREAM.INFO.{LEDGERS}",
        "watcher": f"stackfleet.presence.{IDENTITY}",
        "monitor": "$JS.API.STREAM.INFO.STACKFLEET_EVENTS",
        agent_role("network"): "$JS.API.CONSUMER.INFO.STACKFLEET_TASKS.lab_RegionOne_network",
    }
    replies = [*WRITES, f"stackfleet.claim.{NETWORK}.x", f"stackfleet.report.stack.1.{NETWORK}"]
    for role, subject in asking.items():
        async with connected(fleet, role) as (connection, _):
            for reply in replies:
                await connection.publish(subject, reply=reply)
            assert (await connection.request(subject, timeout=30)).data
    telling = {"planner": "stackfleet.presence", agent_role("network"): f"stackfleet.event.agent.{NETWORK}.started"}
    for role, subject in telling.items():
        async with connected(fleet, role) as (connection, _):
            for reply in replies:
                await connection.publish(subject, reply=reply)
            await connection.request(asking[role], timeout=30)


async def listen_to_inboxes(fleet, role, during):
    async with connected(fleet, role) as (connection, _):
        inboxes = await connection.subscribe("_INBOX.>")
        await connection.flush()
        await asyncio.to_thread(during)
        await connection.flush()
        return inboxes.pending_msgs


async def have_a_watch_report_drift(fleet, watcher, cause):
    """The trigger role sets off the watcher role, and the monitor role hears of it."""
    async with connected(fleet, "monitor") as (monitor, _), connected(fleet, "trigger") as (trigger, _):
        checked = await monitor.subscribe("stackfleet.event.drift.stack.checked")
        found = await monitor.subscribe("stackfleet.event.drift.stack.found")
        await monitor.flush()
        watch = Watch(watcher)
        try:
            await checked.next_msg(30)
            cause()
            await trigger.publish("stackfleet.trigger.stack", b"{}")
            return json.loads((await found.next_msg(30)).data)["data"]["address"]
        finally:
            watch.stop()


def test_each_role_does_its_job_and_is_refused_the_others(secured, acting_as, cloud, proxy, environment):
    environment["PASSWORD"] = MARKED
    fleet = secured()
    operator, planner, monitor = (acting_as(fleet, role) for role in ("operator", "planner", "monitor"))
    (operator.folder / "disk").write_bytes(bytes(range(256)) * 2000)
    assert planner.plan(CONFIG).counts == {"create": 4}
    assert "role does not allow" in planner.refused()
    assert asyncio.run(listen_to_inboxes(fleet, "planner", during=operator.apply)) == 0
    assert (cloud.one("images", "i")["size"], cloud.names("networks")) == (512000, ["n", "public"])
    Cloud("u", MARKED)

    assert planner.plan().counts == {}
    assert "networks.n" in planner.run("ledger", "show").stdout
    assert "4 created" in planner.run("runs").stdout
    assert [each["queued_tasks"] for each in planner.run("status", "--json").json["agents"]] == [0] * 5
    assert "role does not allow" in planner.run("ledger", "forget", "--target", "users", code=1).stderr
    assert "role does not allow" in monitor.refused(command="plan")
    assert "networks.n" in monitor.run("events", "--no-follow").stdout
    assert "role does not allow" in planner.run("events", "--no-follow", code=1).stderr
    impostor = ["agent", "identity", "--settings", fleet.settings(agent_role("network"))]
    assert "role does not allow" in Stack(BINARY, operator.folder, environment, proxy).run(*impostor, code=1).stderr

    before = asyncio.run(stored(fleet))
    for role in JOBS:
        refused, tried = asyncio.run(refusals_of(fleet, role))
        assert refused == tried, role
    assert asyncio.run(stored(fleet)) == before
    asyncio.run(have_answers_sent_to_writing_subjects(fleet))
    # The agent's own events are its to publish.
    assert asyncio.run(stored(fleet)) | {"STACKFLEET_EVENTS": None} == before | {"STACKFLEET_EVENTS": None}
    operator.assert_converged()

    path = f"/networks/{cloud.one('networks', 'n')['id']}"
    watching = have_a_watch_report_drift(
        fleet, acting_as(fleet, "watcher"), lambda: cloud.call("neutron", "DELETE", path)
    )
    assert asyncio.run(watching) == "networks.n"
    assert operator.apply().counts == {"create": 1}

    anonymous = {"STACKFLEET_NATS_CREDENTIALS_FILE": str(operator.folder / "stranger.key")}
    fleet.run(*(each.replace("files", "strangers") for each in fleet.generate))
    (operator.folder / "stranger.key").write_bytes((fleet.folder / "strangers/operator/nats.key").read_bytes())
    operator.environment |= anonymous
    assert "authorization violation" in operator.refused()


@pytest.fixture
def collector():
    with closing(Collector()) as collector:
        yield collector


def test_a_marked_password_is_nowhere_in_a_secured_fleet(collector, secured, acting_as, proxy, environment, tmp_path):
    environment |= {"PASSWORD": MARKED, "STACKFLEET_LOG": "trace", "OTEL_EXPORTER_OTLP_ENDPOINT": collector.url}
    fleet = secured()
    operator = acting_as(fleet, "operator")
    operator.write("users: {u: {password: !env PASSWORD}}")
    proxy.on("POST /keystone/v3/users", lambda call: refusal(400, f"'{MARKED}' is weak"), times=1)
    said = operator.run("apply", "--auto-approve", "--report", "failed.md", code=1).text
    said += operator.run("plan", "--out", "saved", "--report", "plan.html").text
    said += operator.run("apply", "saved", "--json").text
    assert MARKED.encode() in proxy.seen("POST /keystone/v3/users")[-1].body
    for run in operator.run("runs", "--json").json["runs"]:
        said += operator.run("runs", "--show", str(run["id"]), "--json").text
    said += operator.run("ledger", "export").text
    events = acting_as(fleet, "monitor").run("events", "--no-follow", "--json").stdout
    assert "is weak" in events
    operator.assert_converged()
    fleet.processes["identity-1"].terminate()
    fleet.processes["identity-1"].wait()

    assert MARKED not in said + events
    assert any("/v3/users" in str(span.attributes) for span in collector.spans)
    assert [path for path, body in collector.bodies if MARKED.encode() in body] == []
    files = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    assert [path for path, contents in files.items() if MARKED.encode() in contents] == []
    assert any(b'"fingerprints"' in contents for path, contents in files.items() if "jetstream" in path.parts)
    logs = said.encode() + b"".join(contents for path, contents in files.items() if path.suffix == ".log")
    assert b"DEBUG" in logs
    assert [path for path, key in files.items() if path.suffix == ".key" and key.strip() in logs] == []


def test_an_apply_outlasts_the_streams_leader_and_an_agent(secured, acting_as, cloud, proxy):
    fleet = secured(servers=3, replicas=2)
    operator = acting_as(fleet, "operator")
    assert len(operator.run("status", "--json").json["agents"]) == 10
    found = asyncio.run(streams(fleet))
    assert {each.config.num_replicas for each in found.values()} == {3}
    wait_until(lambda: asyncio.run(streams(fleet))["STACKFLEET_EVENTS"].state.messages == 10)
    leader = found["STACKFLEET_TASKS"].cluster.leader
    arrived, killed = threading.Barrier(4), threading.Event()

    def hold_the_reply(call):
        reply = call.forward()
        arrived.wait(60)
        killed.wait(60)
        return reply

    # All three creates have taken effect, and no agent knows it. The rest of the plan is yet to be sent.
    proxy.on("POST /neutron/v2.0/routers", hold_the_reply, times=3)
    chains = range(3)
    operator.write(
        {
            "routers": {f"r{n}": {} for n in chains},
            "networks": {f"n{n}": {"description": f"{{{{ routers.r{n}.id }}}}"} for n in chains},
            "groups": {f"g{n}": f"{{{{ networks.n{n}.id }}}}" for n in chains},
        }
    )
    process = operator.start("apply", "--auto-approve")
    arrived.wait(60)
    busiest = max(operator.run("status", "--json").json["agents"], key=lambda agent: agent["running_tasks"])
    assert (busiest["agent"], busiest["queued_tasks"]) == ("network", 3)
    (victim,) = (name for name, each in fleet.processes.items() if f"(process {each.pid})" in busiest["instance"])
    fleet.kill(leader, victim)
    killed.set()
    said = process.communicate()
    assert process.returncode == 0, said

    assert (cloud.names("routers"), cloud.names("networks")) == (["r0", "r1", "r2"], ["n0", "n1", "n2", "public"])
    assert cloud.one("groups", "g2")["description"] == cloud.one("networks", "n2")["id"]
    assert len(proxy.seen("POST /neutron/v2.0/routers")) == 3
    operator.assert_converged()
