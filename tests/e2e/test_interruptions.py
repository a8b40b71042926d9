"""Safety rules 4 and 6: no duplicates, and one apply per stack, whatever is lost or killed."""

import asyncio
import shutil
import signal
import subprocess
import threading
import time

import msgpack
import nats
import pytest
from harness.fleet import wait_until
from harness.proxy import Reply, refusal

NETWORK = "networks: {n: {subnets: {s: {cidr: 10.0.0.0/24}}}}"
CREATE = "POST /neutron/v2.0/networks"


class Gate:
    """Holds a call until it is opened; by then the call has taken effect, unless it is held `before`."""

    def __init__(self, proxy, pattern, before=False, instead=None):
        self.instead = instead
        self.before, self.reached, self.opened = before, threading.Event(), threading.Event()
        proxy.on(pattern, self, times=1)

    def __call__(self, call):
        reply = None if self.before else call.forward()
        self.reached.set()
        self.opened.wait(60)
        return reply or self.instead or call.forward()


def start_apply(stack, gate, config=NETWORK):
    stack.write(config)
    process = stack.start("apply", "--auto-approve")
    assert gate.reached.wait(30)
    return process


def kill(process, fleet=None):
    process.kill()
    process.communicate()
    if fleet:
        fleet.kill("network")
        fleet.start("network")


@pytest.mark.parametrize(
    "reply", [None, Reply(500), Reply(504), Reply(201, b'{"netw')], ids=["dropped", "500", "504", "cut"]
)
def test_a_lost_reply_to_any_create_makes_no_duplicate(stack, cloud, proxy, reply):
    before = cloud.census()
    for path in (
        "projects",
        "users",
        "networks",
        "subnets",
        "routers",
        "security-groups",
        "security-group-rules",
        "flavors",
        "rbac-policies",
    ):
        proxy.on(f"POST .*/{path}$", lambda call: (call.forward(), reply)[1], times=1)
    proxy.on("add_router_interface", lambda call: (call.forward(), reply)[1], times=1)
    stack.apply("""
        projects: {p: {}}
        users: {u: {password: x}}
        networks: {n: {project: p, subnets: {s: {cidr: 10.0.0.0/24, description: Unmarked}}}, m: {project: p}}
        routers: {r: {interfaces: [s]}}
        security_groups: {g: {rules: [{protocol: tcp}, {protocol: udp}]}}
        flavors: {f: {ram: 1, vcpus: 1, disk: 1, extra_specs: {a: b}}}
        network_rbac: [{network: n, project: admin, access: access_as_shared}]
    """)
    assert all(rule.remaining == 0 for rule in proxy.rules)
    assert cloud.names("networks") == ["m", "n", "public"]
    stack.destroy()
    assert cloud.census() == before


def test_a_create_that_may_still_be_running_is_unknown_and_is_not_sent_again(stack, cloud, proxy):
    held = []
    proxy.on(CREATE, held.append, times=1)
    stack.write(NETWORK)
    result = stack.run("apply", "--auto-approve", "--json", code=1)
    assert [change["status"] for change in result.json["changes"]] == ["unknown", "skipped"]
    assert len(proxy.seen(CREATE)) == 1
    held[0].forward()
    assert stack.apply().actions == {"networks.n.subnets.s": "create"}
    stack.destroy()
    assert cloud.names("networks") == ["public"]


@pytest.mark.in_process
def test_the_next_run_waits_for_a_killed_runs_request_to_land(stack, cloud, proxy):
    gate = Gate(proxy, CREATE, before=True)
    kill(start_apply(stack, gate))
    stack.environment["STACKFLEET_SETTLE_TIME"] = "60"
    # Neither an import nor a new key and a target may cut the wait short.
    stack.run("import", "--declared")
    stack.write("networks: {m: {name: n, moved_from: n, subnets: {s: {cidr: 10.0.0.0/24}}}}")
    rerun = stack.start("apply", "--auto-approve", "--target", "networks.m")
    assert "Waiting up to 60 s" in rerun.stderr.readline()
    gate.opened.set()
    rerun.communicate()
    assert (rerun.returncode, cloud.names("networks"), len(proxy.seen(CREATE))) == (0, ["n", "public"], 1)
    stack.assert_converged()


@pytest.mark.in_process
def test_a_create_that_lands_after_it_was_given_up_on_is_deleted_by_the_next_run(stack, cloud, proxy):
    stack.environment["STACKFLEET_SETTLE_TIME"] = "0"
    held = []
    proxy.on(CREATE, held.append, times=2)
    stack.write("networks: {n: {}, gone: {tags: [a], depends_on: [groups.g]}}\ngroups: {g: }")
    stack.run("apply", "--auto-approve", code=1)
    stack.apply("networks: {n: {}}")
    kept = cloud.one("networks", "n")["id"]
    assert [call.forward().status for call in held] == [201, 201]
    assert stack.apply().counts == {"delete": 2}
    assert (cloud.names("networks"), cloud.one("networks", "n")["id"]) == (["n", "public"], kept)


@pytest.mark.in_process
def test_namesakes_without_a_mark_each_get_an_object_of_their_own(stack, cloud, proxy):
    def routers(count):
        return {"routers": {f"r{at}": {"name": "r", "description": "Mine", "namesake": True} for at in range(count)}}

    before = cloud.census()
    stack.apply(routers(1))
    proxy.on("POST .*/routers", lambda call: (call.forward(), None)[1], times=2)
    stack.apply(routers(3))
    kill(start_apply(stack, Gate(proxy, "POST .*/routers"), routers(4)))
    assert (stack.apply().counts, len(cloud.all("routers"))) == ({}, 4)
    stack.destroy()
    assert cloud.census() == before


@pytest.mark.both_modes
def test_a_read_that_lags_behind_a_create_makes_no_duplicate(stack, cloud, proxy, fleet):
    def lag():
        until = time.monotonic() + 1.5
        for pattern, stale in {r"networks\?": Reply(200, b'{"networks": []}'), "networks/": refusal(404)}.items():
            rule = proxy.on(
                f"GET .*/{pattern}", lambda call, it=stale: it if time.monotonic() < until else call.forward()
            )
            proxy.rules.insert(0, rule)

    stack.environment["STACKFLEET_READ_LAG"] = "2"
    if not fleet:
        proxy.on(CREATE, lambda call: (call.forward(), lag(), refusal(500))[2], times=1)
    stack.write("networks: {n: {}}")
    stack.run("apply", "--auto-approve")
    lag()
    stack.run("apply", "--auto-approve")
    assert cloud.names("networks") == ["n", "public"]
    stack.assert_converged()


def test_a_strangers_object_is_not_taken_for_an_intent(stack, cloud, proxy):
    proxy.on(CREATE, lambda call: None, times=1)
    stack.write("networks: {n: {}}")
    stack.run("apply", "--auto-approve", code=1)
    cloud.create("neutron", "network", name="n")
    assert stack.apply().actions == {"networks.n": "adopt"}
    stack.destroy()
    assert cloud.names("networks") == ["n", "public"]


def test_an_agent_that_dies_after_the_create_is_followed_by_one_that_finds_it(stack, cloud, proxy, fleet):
    process = start_apply(stack, Gate(proxy, CREATE))
    fleet.kill("network")
    assert "network agent for lab/RegionOne is not answering" in process.stderr.readline()
    fleet.start("network")
    process.communicate()
    assert (process.returncode, cloud.names("networks"), len(proxy.seen(CREATE))) == (0, ["n", "public"], 1)
    stack.assert_converged()


@pytest.mark.both_modes
def test_a_killed_run_keeps_its_work_and_needs_no_unlock(stack, cloud, proxy, fleet):
    before = cloud.census()
    config = "{projects: {p: {}}, networks: {n: {project: p, subnets: {s: {cidr: 10.0.0.0/24}}}}}"
    kill(start_apply(stack, Gate(proxy, CREATE), config), fleet)
    assert stack.apply().actions == {"networks.n.subnets.s": "create"}
    stack.destroy()
    assert cloud.census() == before


@pytest.mark.both_modes
def test_an_unrecorded_object_is_deleted_when_it_leaves_the_config(stack, cloud, proxy, fleet):
    kill(start_apply(stack, Gate(proxy, CREATE)), fleet)
    assert stack.apply("groups: {g: }").actions == {"groups.g": "create", "networks.n": "delete"}
    assert cloud.names("networks") == ["public"]


@pytest.mark.in_process
def test_a_ledger_with_a_torn_last_line_opens(stack):
    stack.apply(NETWORK)
    with (stack.folder / "stack0.ledger.jsonl").open("a") as ledger:
        ledger.write('{"put":{"address":["gro')
    assert stack.apply(NETWORK + "\ngroups: {g: }").actions == {"groups.g": "create"}


def on_jetstream(fleet, call):
    async def run():
        connection = await nats.connect(fleet.url)
        result = await call(connection.jetstream())
        await connection.close()
        return result

    return asyncio.run(run())


def stored_task(fleet):
    message = on_jetstream(fleet, lambda jetstream: jetstream.get_last_msg("STACKFLEET_TASKS", "stackfleet.task.>"))
    return message.subject, message.data


def publish(fleet, subject, payload):
    on_jetstream(fleet, lambda jetstream: jetstream.publish(subject, payload))


def test_a_task_delivered_twice_or_after_its_run_makes_one_object(stack, cloud, proxy, fleet):
    creating, later = Gate(proxy, CREATE, before=True), Gate(proxy, "POST /neutron/v2.0/subnets")
    process = start_apply(stack, creating)
    subject, payload = stored_task(fleet)
    assert subject == "stackfleet.task.lab.RegionOne.network.stack0"
    publish(fleet, subject, payload)
    creating.opened.set()
    assert later.reached.wait(30)
    task = msgpack.unpackb(payload)
    publish(fleet, subject, payload)
    publish(fleet, subject, msgpack.packb(task | {"id": "elsewhere", "place": {"cloud": "lab", "region": "RegionTwo"}}))
    publish(fleet, subject, msgpack.packb(task | {"id": "stale", "epoch": task["epoch"] - 1}))
    wait_until(lambda: "dropped a task" in (fleet.folder / "network.log").read_text())
    later.opened.set()
    process.communicate()
    publish(fleet, subject, msgpack.packb(task | {"id": "late"}))
    stack.assert_converged()
    assert (process.returncode, cloud.names("networks")) == (0, ["n", "public"])


def test_a_slow_task_is_not_taken_for_lost_when_a_later_one_has_ended(stack, cloud, proxy):
    slow = Gate(proxy, CREATE, before=True)
    process = start_apply(stack, slow, "{networks: {n: {}}, projects: {p: {}}, routers: {r: {project: p}}}")
    with pytest.raises(subprocess.TimeoutExpired):
        process.wait(11)
    slow.opened.set()
    process.communicate()
    assert (process.returncode, cloud.names("networks"), cloud.names("routers")) == (0, ["n", "public"], ["r"])
    stack.assert_converged()


def test_a_create_that_was_reported_as_failed_is_not_sent_by_a_later_delivery(stack, cloud, proxy, fleet):
    refused = Gate(proxy, "POST .*/projects", before=True, instead=refusal(409))
    later = Gate(proxy, CREATE)
    process = start_apply(stack, refused, "{projects: {p: {}}, networks: {n: {}}}")
    task = on_jetstream(fleet, lambda it: it.get_last_msg("STACKFLEET_TASKS", "stackfleet.task.*.*.identity.*"))
    refused.opened.set()
    assert "failed projects.p" in process.stderr.readline()
    fleet.kill("identity")
    fleet.start("identity")
    publish(fleet, task.subject, task.data)
    wait_until(lambda: not on_jetstream(fleet, is_identity_busy))
    later.opened.set()
    process.communicate()
    assert (len(proxy.seen("POST .*/projects")), cloud.all("projects", name="p")) == (1, [])
    assert stack.apply().actions == {"projects.p": "create"}


async def is_identity_busy(jetstream):
    queue = await jetstream.consumer_info("STACKFLEET_TASKS", "lab_RegionOne_identity")
    return queue.num_pending + queue.num_ack_pending


def test_a_nats_that_loses_a_task_and_brings_back_a_finished_one_hangs_no_run(stack, cloud, proxy, fleet):
    gate = Gate(proxy, CREATE)
    process = start_apply(stack, gate)
    stored = fleet.folder / "jetstream/$G/streams/STACKFLEET_TASKS/msgs"
    shutil.copytree(stored, stack.folder.parent / "unfinished")
    fleet.kill("network")
    on_jetstream(fleet, lambda jetstream: jetstream.purge_stream("STACKFLEET_TASKS"))
    fleet.start("network")
    assert ("NATS lost its task" in process.communicate()[0], process.returncode) == (True, 1)

    # As after a kill that came before the server had written down the task's removal.
    fleet.processes["nats"].terminate()
    fleet.processes["nats"].wait()
    shutil.rmtree(stored)
    shutil.copytree(stack.folder.parent / "unfinished", stored)
    fleet.kill("network")
    fleet.start_nats(fleet.url.rpartition(":")[2])
    fleet.start("network")
    assert stored_task(fleet)
    assert stack.apply().actions == {"networks.n.subnets.s": "create"}
    assert cloud.names("networks") == ["n", "public"]


@pytest.mark.both_modes
def test_of_two_applies_started_together_one_runs_and_the_other_says_who_holds_the_stack(stack, cloud, proxy):
    gate = Gate(proxy, CREATE)
    stack.write(NETWORK)
    both = [stack.start("apply", "--auto-approve") for _ in range(2)]
    (refused,) = wait_until(lambda: [each for each in both if each.poll() is not None])
    (running,) = (each for each in both if each is not refused)
    assert (refused.returncode, f"(process {running.pid})" in refused.communicate()[1]) == (1, True)
    stack.plan()
    gate.opened.set()
    running.communicate()
    assert (running.returncode, cloud.names("networks")) == (0, ["n", "public"])
    stack.assert_converged()


def test_a_paused_run_loses_its_lease_and_the_next_waits_out_its_task(stack, cloud, proxy):
    gate = Gate(proxy, CREATE, before=True)
    paused = start_apply(stack, gate)
    paused.send_signal(signal.SIGSTOP)
    second = stack.start("apply", "--auto-approve")
    assert any("Waiting for an earlier run's tasks" in line for line in second.stderr)
    gate.opened.set()
    second.communicate()
    paused.send_signal(signal.SIGCONT)
    assert "lease" in paused.communicate()[1]
    assert (second.returncode, paused.returncode) == (0, 1)
    assert (cloud.names("networks"), cloud.names("subnets")) == (["n", "public"], ["public", "s"])
    stack.assert_converged()


@pytest.mark.both_modes
def test_ctrl_c_lets_running_tasks_finish_and_records_them(stack, cloud, proxy):
    gate = Gate(proxy, CREATE, before=True)
    process = start_apply(stack, gate)
    process.send_signal(signal.SIGINT)
    assert "Stopping" in process.stderr.readline()
    gate.opened.set()
    report, _ = process.communicate()
    assert "1 created, 1 skipped" in report
    assert (process.returncode, cloud.names("subnets")) == (1, ["public"])
    proxy.calls.clear()
    assert stack.plan().actions == {"networks.n.subnets.s": "create"}
    assert proxy.seen(r"networks\?id=")
    stack.apply()
