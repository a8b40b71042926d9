"""Files, waits and commands, which run in the coordinator; outputs; and regions."""

import json
import socket

import pytest


@pytest.fixture
def calls(stack, tmp_path):
    """Puts a stand-in for `ansible` on PATH, and gives what it has been called with."""
    (tmp_path / "bin").mkdir()
    script, log = tmp_path / "bin/ansible", tmp_path / "calls"
    script.write_text(
        f'#!/bin/sh\nprintf "%s|" "$@" "$TOKEN" >>{log}\necho >>{log}\necho "said $TOKEN"\nexit "${{CODE:-0}}"\n'
    )
    script.chmod(0o755)
    stack.environment["PATH"] = f"{script.parent}:{stack.environment['PATH']}"
    return lambda: log.read_text().splitlines() if log.exists() else []


def test_a_file_is_written_repaired_adopted_and_deleted(new_stack):
    stack, config = new_stack(), "files: {f: {filename: ../shared/f, %s}}"
    file = stack.folder / "../shared/f"
    stack.apply(config % "content: one")
    file.write_text("meddled")
    assert stack.apply().counts == {"update": 1}
    assert new_stack().apply(config % "content: one").counts == {"adopt": 1}
    stack.apply(config % "sensitive_content: two, file_permission: 0640")
    stack.apply(config % "sensitive_content: hunter2, file_permission: 0640")
    assert (file.read_text(), file.stat().st_mode & 0o777) == ("hunter2", 0o640)
    assert "hunter2" not in stack.plan(config % "content: public").text
    stack.destroy()
    assert not file.exists()


@pytest.mark.both_modes
def test_a_command_runs_when_its_triggers_change_and_never_in_a_plan(stack, cloud, calls):
    config = """
        networks: {n: {subnets: {s: {cidr: %s}}}}
        commands:
          c:
            command: [ansible, "$(touch pwned); `id` *", "{{ networks.n.id }}"]
            sensitive_environment: {TOKEN: a b}
            triggers: {version: "{{ networks.n.subnets.s.ip_version }}"}
    """
    assert stack.plan(config % "10.0.0.0/24").actions["commands.c"] == "create"
    assert calls() == []
    stack.apply()
    assert calls() == [f"$(touch pwned); `id` *|{cloud.one('networks', 'n')['id']}|a b|"]
    stack.apply(config % "10.1.0.0/24")
    assert len(calls()) == 1
    stack.apply(config % "'fd00::/64'")
    stack.destroy()
    assert (calls(), (stack.folder / "pwned").exists()) == (calls()[:1] * 2, False)


def test_a_command_that_fails_shows_its_output_and_runs_again(stack, calls):
    stack.write("commands: {c: {command: [ansible], sensitive_environment: {TOKEN: hunter2}}}")
    stack.environment["CODE"] = "3"
    said = stack.run("apply", "--auto-approve", code=1).text
    assert "exit status: 3\n  said ***" in said
    stack.environment["CODE"] = "0"
    stack.apply()
    assert len(calls()) == 2


def test_a_wait_holds_back_what_depends_on_it_until_the_port_opens(stack, calls):
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        wait = {"host": "127.0.0.1", "port": listener.getsockname()[1], "timeout": 1}
        stack.write({"waits": {"w": wait}, "commands": {"c": {"command": ["ansible"], "depends_on": ["waits.w"]}}})
        assert "did not open within 1 s" in stack.run("apply", "--auto-approve", code=1).stdout
        assert calls() == []
        listener.listen()
        stack.apply()
    assert len(calls()) == 1
    stack.assert_converged()


def test_outputs_show_the_cloud_as_it_is_and_a_secret_only_by_name(stack, cloud):
    config = """
        vars: {mtu: 1400, password: }
        networks: {n: {mtu: "{{ mtu }}"}}
        users: {u: {password: "{{ password }}"}}
        outputs: {net: {id: "{{ networks.n.id }}", mtu: "{{ networks.n.mtu }}"}, login: "u:{{ users.u.password }}"}
    """
    stack.write("password: hunter2", "secret.vars.yaml")
    stack.write(config)
    given = ("--var-file", "secret.vars.yaml")
    assert "`password` has no value" in stack.refused()
    said = stack.run("apply", "--auto-approve", *given).text + stack.run("render", *given).text
    network = {"id": cloud.one("networks", "n")["id"], "mtu": 1400}
    assert f"net = {json.dumps(network, separators=(',', ':'))}" in said
    assert "hunter2" not in said
    assert stack.run("output", "--json", "--var", "mtu=1300", *given).json == {"net": network, "login": "(secret)"}
    assert stack.run("output", "--name", "login", *given).stdout == "u:hunter2\n"


@pytest.mark.both_modes
def test_a_resource_goes_to_its_region_and_can_be_referred_to_from_another(stack, cloud, proxy, fleet, credentials):
    """The lab has one Neutron, so the second region is the same one under another address."""
    cloud.call("keystone", "PUT", "/regions/Two", {"region": {}})
    elsewhere = type(proxy)()
    endpoint = {"service_id": cloud.one("services", "neutron")["id"], "interface": "public", "region_id": "Two"}
    cloud.create("keystone", "endpoint", **endpoint, url=f"{elsewhere.url}/neutron")
    credentials(region_name="RegionOne")
    if fleet:
        fleet.kill(*(name for name in list(fleet.processes) if name != "nats"))
        fleet.start("identity", "network")
        fleet.start("network", region="Two")
        stack.environment["OS_REGION_NAME"] = "RegionOne"
    config = """
        networks:
          far: {region: %s, subnets: {s: {cidr: 10.2.0.0/24}}}
        security_groups: {near: {description: "{{ networks.far.id }}", rules: [{remote_ip_prefix: "{{ networks.far.subnets.s.cidr }}"}]}}
    """
    assert "does not list in region Three" in stack.refused(config % "Three")
    stack.apply(config % "Two")
    assert elsewhere.writes() == ["POST /neutron/v2.0/networks", "POST /neutron/v2.0/subnets"]
    assert cloud.one("security_groups", "near")["description"] == cloud.one("networks", "far")["id"]
    assert stack.apply(config % "RegionOne").change("networks.far")["replace_because"] == ["region"]
    assert (elsewhere.writes()[-1].split()[0], len(cloud.all("networks", name="far"))) == ("DELETE", 1)
    elsewhere.close()


def test_a_command_runs_in_the_apply_that_changes_its_file(stack, calls):
    config = "{files: {f: {filename: f, content: %s}}, commands: {c: {command: [ansible], triggers: '{{ files.f.content_digest }}'}}}"
    stack.apply(config % "one")
    stack.apply(config % "two")
    assert len(calls()) == 2
