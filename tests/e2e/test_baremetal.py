"""Ironic: racks, the state machine, and an Ironic with no Keystone."""

import json
import subprocess

import pytest
from harness import lab
from harness.fleet import wait_until
from harness.proxy import Reply, refusal

FAKE = {"driver": "fake-hardware"}
CONSENT = "--allow-data-loss"
RAID = {"logical_disks": [{"size_gb": 10, "raid_level": "1"}]}


@pytest.fixture
def standalone(credentials, tmp_path, proxy):
    """Writes a clouds.yaml with no Keystone in it."""

    def write(service="ironic-noauth", auth_type="none", **options):
        entry = {"auth_type": auth_type, "baremetal_endpoint_override": f"{proxy.url}/{service}", **options}
        (tmp_path / "clouds.yaml").write_text(json.dumps({"clouds": {"lab": entry}}))

    write()
    return write


def states(cloud):
    return {node["name"]: node["provision_state"] for node in cloud.all("nodes")}


def verbs(proxy):
    return sorted(call.json["target"] for call in proxy.seen("PUT .*/states/provision"))


def put_in(states):
    """As Ironic leaves it, a failure still names the state that it did not reach."""
    for name, state in states.items():
        target = "'available'" if state == "clean failed" else "NULL"
        lab.sql(
            f"UPDATE ironic.nodes SET provision_state='{state}', target_provision_state={target} WHERE name='{name}'"
        )


def stored(node, column):
    return json.loads(lab.sql(f"SELECT {column} FROM ironic.nodes WHERE name='{node}'"))


def test_the_table_that_the_property_test_walks_is_ironics():
    script = "from ironic.common.state_machine import machine\nfor row in sorted(machine): print(*row, sep=',')"
    real = subprocess.run([lab.site.tool("python"), "-c", script], capture_output=True, text=True, check=True).stdout
    assert (lab.ROOT / "agents/src/baremetal/machine/transitions.csv").read_text() == real


@pytest.mark.parametrize(("auth", "mode"), [("noauth", "fleet"), ("keystone", "in_process")])
def test_a_rack_of_forty(auth, mode, request, cloud, proxy):
    if auth == "noauth":
        request.getfixturevalue("standalone")
    stack, before = request.getfixturevalue("stack"), cloud.census()
    stack.use_example("rack")
    traits = ["CUSTOM_WORKER"] * 9 + ["CUSTOM_CONTROL"]
    rows = [f"r1-{n:02},192.0.2.{n},52:54:00:01:00:{n:02X},{traits[n % 10]}" for n in range(1, 41)]
    (stack.folder / "rack.csv").write_text("\r\n".join(["\ufeffname,bmc,mac,trait", *rows]))
    stack.environment["BMC_PASSWORD"] = "of the rack"
    assert "erases the node's disks" in stack.refused()

    assert stack.apply(None, CONSENT).json["outputs"] == {"first_node_memory_mb": 8192}
    assert verbs(proxy) == ["active"] * 3 + ["clean"] * 40 + ["inspect"] * 40 + ["manage"] * 40 + ["provide"] * 40
    assert bool(proxy.seen("keystone")) == (auth == "keystone")
    nodes = cloud.all("nodes")
    assert all(node["inspection_finished_at"] for node in nodes) and len(cloud.all("node_ports")) == 40
    assert lab.sql("SELECT count(*) FROM ironic.bios_settings WHERE name='LogicalProc' AND value='Enabled'") == "40"
    assert len(cloud.all("nodes", provision_state="available")) == 37
    deployed = cloud.all("nodes", provision_state="active", traits=["CUSTOM_CONTROL"])
    assert {node["uuid"] for node in deployed} == {each["node_uuid"] for each in cloud.all("allocations")}
    assert len(deployed) == 3

    proxy.calls.clear()
    stack.plan()
    assert len(proxy.seen("/ironic")) <= 12
    stack.destroy()
    assert proxy.seen("POST .*/allocations") == []
    assert cloud.census() == before


def test_a_minimum_state_is_reached_from_failures_and_never_by_undeploying(stack, cloud, proxy):
    failed = {state.replace(" ", "-"): state for state in ("inspect failed", "clean failed", "adopt failed", "enroll")}
    in_use = {state.replace(" ", "-"): state for state in ("active", "rescue", "deploy failed", "error", "rescue wait")}
    stack.apply({"baremetal_nodes": dict.fromkeys(failed | in_use, FAKE)})
    put_in(failed | in_use)
    wanted = FAKE | {"manage": True, "inspect": True, "clean": True, "available": True, "raid_config": RAID}
    result = stack.apply({"baremetal_nodes": dict.fromkeys(failed | in_use, wanted)}, CONSENT)
    assert result.counts == {"update": 4}
    assert states(cloud) == dict.fromkeys(failed, "available") | in_use
    assert "`raid_config` waits while it is in use" in stack.run("plan").text

    assert "baremetal deployment" in stack.run("destroy", "--auto-approve", code=1).text
    assert states(cloud) == in_use


def test_a_deployment_is_mended_or_removed_from_any_state(stack, cloud):
    broken = {
        state.replace(" ", "-"): state for state in ("deploy failed", "error", "rescue failed", "unrescue failed")
    }
    others = {state.replace(" ", "-"): state for state in ("rescue", "rescue wait", "wait call-back")}
    nodes = {"baremetal_nodes": dict.fromkeys(broken | others, FAKE)}
    config = nodes | {"baremetal_deployments": {name: {"node": name} for name in broken | others}}
    assert "its node is not available yet" in stack.refused(config)
    stack.apply(config, CONSENT)
    put_in(broken)
    assert CONSENT in stack.refused()
    assert stack.apply(None, CONSENT).counts == {"update": 2, "replace": 2}
    assert set(states(cloud).values()) == {"active"}
    put_in(broken | others)
    stack.apply(nodes, CONSENT)
    assert set(states(cloud).values()) == {"available"}


def test_a_failure_gives_ironics_reason_and_a_rerun_recovers(stack, cloud):
    def config(failing):
        def node(work):
            return FAKE | {"driver_info": {"lab_fail": work} if failing else {}, "inspect": True, "raid_config": RAID}

        nodes = {work: node(work) for work in ("inspect", "raid", "deploy")}
        return {"baremetal_nodes": nodes, "baremetal_deployments": {"d": {"node": "deploy"}}}

    stack.write(config(failing=True))
    said = stack.run("apply", "--auto-approve", CONSENT, code=1).text
    for work in ("inspect", "raid", "deploy"):
        assert f"the lab was told to fail at {work}" in said, said
    assert states(cloud) == {"inspect": "inspect failed", "raid": "clean failed", "deploy": "deploy failed"}

    stack.apply(config(failing=False), CONSENT)
    assert states(cloud) == {"inspect": "manageable", "raid": "manageable", "deploy": "active"}
    assert all(node["raid_config"]["logical_disks"] and not node["maintenance"] for node in cloud.all("nodes"))


@pytest.mark.in_process
def test_an_interrupted_run_resumes_each_wait(stack, cloud, proxy):
    node = FAKE | {"inspect": True, "raid_config": RAID, "available": True}
    stack.write({"baremetal_nodes": {"n": node}, "baremetal_deployments": {"d": {"node": "n"}}})
    running = []

    def interrupt(call):
        reply = call.forward()
        if call.json["target"] in ("inspect", "clean", "active"):
            running[-1].kill()
        return reply

    rule = proxy.on("PUT .*/states/provision", interrupt)
    for _ in range(3):
        running.append(stack.start("apply", "--auto-approve", CONSENT))
        running[-1].communicate()
        assert running[-1].returncode < 0
    rule.remaining = 0
    assert verbs(proxy) == ["active", "clean", "inspect", "manage", "provide"]
    stack.apply(None, CONSENT)
    assert verbs(proxy) == [] and states(cloud) == {"n": "active"}


def test_a_bmc_password_is_never_shown_and_is_sent_when_it_changes(stack, cloud, proxy, tmp_path):
    def config(password, port=623):
        info = {"ipmi_address": "192.0.2.1", "ipmi_port": port, "ipmi_password": password, "snmp_priv_key": password}
        return {"baremetal_nodes": {"n": FAKE | {"driver_info": info}}}

    said = stack.plan(config("marked-first")).text + stack.run("render").text + stack.apply().text
    assert "192.0.2.1" in said
    said += stack.apply(config("marked-first", 6230)).text
    assert b"marked" not in b"".join(call.body for call in proxy.seen("PATCH"))
    said += stack.apply(config("marked-second", 6230)).text
    assert stored("n", "driver_info") == {
        "ipmi_address": "192.0.2.1", "ipmi_port": "6230", "ipmi_password": "marked-second", "snmp_priv_key": "marked-second"
    }  # fmt: skip
    kept = [path for path in tmp_path.rglob("*") if path.is_file() and path.name != "main.yaml"]
    assert "marked-" not in said, said
    assert not [path for path in kept if b"marked-" in path.read_bytes()]


def test_a_config_drive_and_a_redeploy_that_keeps_its_allocation(stack, cloud, proxy):
    proxy.on("GET /web/", lambda call: Reply(200, f"for {call.headers['x-key']}".encode()))

    def config(**deployment):
        nodes = dict.fromkeys("ab", FAKE | {"resource_class": "small", "available": True})
        deployments = {"d": {"allocation": "first", **deployment}}
        allocations = {"first": {"resource_class": "small"}}
        return {"baremetal_nodes": nodes, "baremetal_allocations": allocations, "baremetal_deployments": deployments}

    info = {"image_source": "http://192.0.2.9/a", "capabilities": "boot_option:local,secure_boot:true"}
    steps = [{"interface": "raid", "step": "create_configuration", "priority": 90, "args": {}}]
    stack.apply(
        config(instance_info=info, user_data="hello", network_data={"links": []}, deploy_steps=json.dumps(steps)),
        CONSENT,
    )
    (allocation,), (node,) = cloud.all("allocations"), cloud.all("nodes", provision_state="active")
    sent = stored(node["name"], "instance_info")
    assert sent["configdrive"] == {"user_data": "hello", "network_data": {"links": []}}
    assert sent["capabilities"] == {"boot_option": "local", "secure_boot": "true"}
    assert proxy.seen("PUT .*/states/provision")[-1].json["deploy_steps"] == steps

    again = config(user_data_url=f"{proxy.url}/web/data", user_data_url_headers={"X-Key": "me"}, metadata={"a": "b"})
    assert "--allow-data-loss" in stack.refused(again)
    assert stack.apply(again, CONSENT).counts == {"replace": 1}
    assert stored(node["name"], "instance_info")["configdrive"] == {"user_data": "for me", "meta_data": {"a": "b"}}
    assert cloud.one("allocations", "first", uuid=allocation["uuid"], node_uuid=node["uuid"], state="active")


def test_a_deployment_leaves_anothers_allocation_and_a_bad_node_holds_back_no_other(new_stack, cloud):
    ready = FAKE | {"resource_class": "small", "available": True}
    nodes = {"good": ready, "bad": ready | {"inspect": True, "driver_info": {"lab_fail": "inspect"}}}
    owner, other = new_stack(), new_stack()
    owner.write(
        {
            "baremetal_nodes": nodes,
            "baremetal_allocations": {"a": {"resource_class": "small", "candidate_nodes": ["good"]}},
        }
    )
    owner.run("apply", "--auto-approve", CONSENT, code=1)
    assert cloud.one("allocations", "a", state="active")
    other.write({"baremetal_deployments": {"d": {"node": "good"}}})
    assert "the allocation a holds the node" in other.run("apply", "--auto-approve", code=1).text
    assert states(cloud)["good"] == "available"


def test_ports_change_in_place_and_others_stay(stack, cloud, proxy):
    def config(*ports):
        apart = {"bond": {"address": "52:54:00:00:00:09"}}
        return {"baremetal_nodes": {"n": FAKE | {"available": True, "ports": list(ports), "extra_ports": apart}}}

    def ports():
        return {port["address"][-1]: port for port in cloud.all("node_ports")}

    proxy.on("POST .*/ports", lambda _: refusal(409, "Node n is locked by host lab, please retry"), times=2)
    stack.apply(config("52-54-00-00-00-01", "52:54:00:00:00:02"), CONSENT)
    first = ports()["1"]
    cloud.call("ironic-noauth", "POST", "/ports", {"node_uuid": first["node_uuid"], "address": "52:54:00:00:00:05"})
    result = stack.apply(config({"address": "52:54:00:00:00:01", "pxe_enabled": False}))
    assert sorted(ports()) == ["1", "5", "9"] and len(result.json["drift"]) == 1
    assert (ports()["1"]["uuid"], ports()["1"]["pxe_enabled"]) == (first["uuid"], False)
    assert cloud.one("nodes", "n", provision_state="available", maintenance=False)

    cloud.call("ironic-noauth", "PUT", "/nodes/n/maintenance", {"reason": "stackfleet is changing a port"})
    stack.apply()
    assert cloud.one("nodes", "n", maintenance=False)


@pytest.mark.in_process
def test_http_basic_a_chosen_microversion_and_an_api_that_is_late(standalone, stack, cloud, proxy):
    config = {"baremetal_nodes": {"n": FAKE}, "baremetal_deployments": {"d": {"node": "n", "user_data": "hello"}}}
    standalone("ironic-basic", "http_basic", auth={"username": "admin", "password": "wrong"})
    assert "401" in stack.refused(config)
    assert len(proxy.seen("/nodes")) == 1

    login = {"username": "admin", "password": lab.PASSWORD}
    standalone("ironic-basic", "http_basic", auth=login, baremetal_api_version="1.52", baremetal_wait_timeout=60)
    proxy.on("GET /ironic-basic/v1/$", lambda _: Reply(502, b"<h1>Bad Gateway</h1>"), times=8)
    stack.apply(config, CONSENT)
    assert states(cloud) == {"n": "active"}
    versions = [call.headers["x-openstack-ironic-api-version"] for call in proxy.seen("/nodes")]
    # Only the config drive needs more.
    assert set(versions) == {"1.52", "1.56"} and versions.count("1.56") == 1
    config["baremetal_nodes"]["n"] = FAKE | {"lessee": "someone"}
    assert "`lessee` needs Ironic microversion 1.65" in stack.refused(config)


@pytest.mark.in_process
def test_introspection_data_comes_from_inspector_where_ironic_has_none(standalone, stack, cloud, proxy):
    standalone(baremetal_introspection_endpoint_override=f"{proxy.url}/inspector")
    interface = {"name": "eno1", "mac_address": "52:54:00:00:00:01", "ipv4_address": "192.0.2.7"}
    inventory = {
        "cpu": {"count": 64, "architecture": "aarch64"},
        "memory": {"physical_mb": 9},
        "interfaces": [interface],
    }
    proxy.on("GET .*/inventory", lambda _: refusal(404))
    proxy.on("GET /inspector/v1/introspection/.*/data", lambda _: Reply(200).with_json({"inventory": inventory}))
    result = stack.apply("""
        baremetal_nodes:
          n: {driver: fake-hardware, inspect: true}
          twin: {driver: fake-hardware, properties: {cpus: "{{ baremetal_nodes.n.cpu_count }}"}}
        outputs:
          found: "{{ baremetal_nodes.n.cpu_arch }} {{ baremetal_nodes.n.interfaces[0].ip }}"
    """)
    assert result.json["outputs"] == {"found": "aarch64 192.0.2.7"}
    assert cloud.one("nodes", "twin")["properties"] == {"cpus": "64"}


def test_a_node_that_someone_deploys_after_the_plan_is_left_alone(stack, cloud, proxy):
    stack.apply({"baremetal_nodes": {"n": FAKE | {"available": True}}}, CONSENT)
    stack.write({"baremetal_nodes": {"n": FAKE | {"available": True, "raid_config": RAID}}})

    def deploy_first(call):
        cloud.call("ironic-noauth", "PUT", "/nodes/n/states/provision", {"target": "active"})
        wait_until(lambda: states(cloud) == {"n": "active"})
        return call.forward()

    proxy.on("GET .*/nodes/.*fields=", deploy_first, times=1)
    stack.apply(None, CONSENT)
    assert proxy.writes() == [] and states(cloud) == {"n": "active"}
