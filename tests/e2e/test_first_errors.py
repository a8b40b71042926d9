"""What a new user does wrong first. Each error is one line, with its cause and the next step."""

import socket
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from harness.lab import PASSWORD


@pytest.fixture
def nowhere():
    """An address on which nothing listens."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{reserved.getsockname()[1]}"


def says(stack, command, *parts):
    (line,) = stack.run(*command, code=1).stderr.splitlines()
    assert [line.count(part) for part in parts] == [1] * len(parts), line


@pytest.mark.in_process
def test_a_command_and_an_agent_say_what_is_wrong_with_the_setup(stack, cloud, credentials, nowhere):
    del stack.environment["STACKFLEET_LOG"]
    stack.write("groups: {g: }")
    admin = {"username": "admin", "password": PASSWORD, "project_name": "admin"}
    commands = [["plan"], ["agent", "identity", "--nats", nowhere]]
    for command in commands:
        says(stack, [*command, "--os-cloud", "lba"], "has no cloud `lba`", "to one of: lab")
    for wrong in ({"password": "wrong"}, {"project_name": "none"}):
        credentials(admin | wrong)
        for command in commands:
            says(stack, command, "cannot log in", "check the user's name, password and domain, and that it has a role")

    credentials()
    for command in (["plan", "--nats", nowhere], commands[1]):
        says(stack, command, f"cannot reach NATS at {nowhere}", "start `nats-server --jetstream`")

    cloud.create("keystone", "user", name="ada", password=PASSWORD)
    cloud.grant("member", "ada", "admin")
    credentials(admin | {"username": "ada"})
    says(stack, ["plan"], "cannot read groups", "roles in project admin are [member, reader]", "usually admin")

    del stack.environment["OS_CLIENT_CONFIG_FILE"]
    for command in commands:
        says(stack, command, "no OpenStack credentials", "clouds.yaml", "source an openrc")


def test_what_cannot_be_reached_is_named_with_its_setting(stack, fleet, environment, credentials, nowhere):
    del stack.environment["STACKFLEET_LOG"]
    stack.write("networks: {a: {}, b: {}}")
    credentials(network_endpoint_override=f"http://{nowhere}")
    fleet.kill("network")
    fleet.start("network")
    del environment["STACKFLEET_LOG"]
    credentials({"auth_url": f"http://{nowhere}", "token": "t"})
    # Each tries again for 5 s.
    with ThreadPoolExecutor() as pool:
        in_process = pool.submit(says, replace(stack, environment=environment), ["plan"], nowhere, "check `auth_url`")
        says(stack, ["plan"], "Connection refused", "check that Neutron is up", "`network_endpoint_override`")
        in_process.result()
    fleet.kill(*(set(fleet.processes) - {"nats"}))
    says(stack, ["plan"], "no agent is answering", "`stackfleet agent NAME`")
