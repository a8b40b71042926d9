"""Safety rule 7."""

import shutil

import pytest
from harness.lab import Cloud
from harness.proxy import refusal

MARKED = "marked-9f3c1e"
CONFIG = "{users: {u: {password: !env PASSWORD}}, role_assignments: [{role: member, user: u, project: admin}]}"


@pytest.fixture(autouse=True)
def password(environment):
    environment |= {"PASSWORD": MARKED, "STACKFLEET_LOG": "trace,async_nats=info"}


@pytest.mark.both_modes
def test_a_password_is_nowhere_in_the_clear(stack, cloud, proxy, tmp_path):
    stack.write(CONFIG)
    proxy.on(
        "POST /keystone/v3/users", lambda call: refusal(400, f"'{call.json['user']['password']}' is weak"), times=1
    )
    said = stack.run("apply", "--auto-approve", "--report", "failed.md", code=1).text
    assert "is weak" in said
    said += stack.run("plan", "--out", "saved", "--report", "plan.html").text
    said += stack.run("apply", "saved", "--json").text
    Cloud("u", MARKED)
    stack.assert_converged()

    assert MARKED not in said
    written = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert [path for path in written if MARKED.encode() in path.read_bytes()] == []
    assert any(b'"fingerprints"' in path.read_bytes() for path in written)


def test_the_fleet_refuses_a_secret_without_the_right_pinned_key(stack, cloud, tmp_path):
    del stack.environment["STACKFLEET_SEAL_TO"]
    assert "`seal_to`" in stack.refused(CONFIG)
    stack.environment["STACKFLEET_SEAL_TO"] = stack.run("keygen", str(tmp_path / "other.key")).stdout.strip()
    assert "sealed to another key" in stack.refused()


def test_a_run_without_the_fingerprint_key_stops_and_names_the_ways_on(stack, proxy, tmp_path):
    stack.apply(CONFIG)
    shutil.rmtree(tmp_path / "data")
    said = stack.refused()
    assert "fingerprint_key_file" in said
    assert "--rekey" in said
    stack.apply(None, "--rekey")
    assert [call.json for call in proxy.calls if call.is_write] == [{"user": {"password": MARKED}}]


def test_secrecy_follows_a_value_through_an_expression(stack):
    config = "{users: {u: {password: !env PASSWORD}}, files: {rc: {path: openrc, %s: '{{ users.u.id }}:{{ users.u.password }}'}}}"
    assert "cannot hold a secret" in stack.refused(config % "content")
    result = stack.apply(config % "sensitive_content")
    assert MARKED not in result.text
    file = stack.folder / "openrc"
    assert (file.read_text(), file.stat().st_mode & 0o777) == (f"{result.change('users.u')['id']}:{MARKED}", 0o600)
