"""A run as others see it: events, one trace, metrics and logs."""

import json
import re
from contextlib import closing

import pytest
from harness import lab
from harness.fleet import wait_until
from harness.monitoring import Collector, Listener, promtool, scrape
from harness.proxy import refusal

MARKED = "Xyzzy-Marked-Password-1"
CONFIG = """
    stack: a.b *
    users: {ada: {password: !env PASSWORD}}
    networks: {n: {subnets: {s: {cidr: 10.0.0.0/24}}}}
"""


@pytest.fixture(autouse=True)
def collector(environment):
    with closing(Collector()) as collector:
        environment |= {
            "OTEL_EXPORTER_OTLP_ENDPOINT": collector.url,
            "OTEL_BSP_SCHEDULE_DELAY": "100",
            "STACKFLEET_METRICS_LISTEN": "127.0.0.1:0",
            "STACKFLEET_LOG": "trace",
            "PASSWORD": MARKED,
        }
        yield collector


def connected_trace(collector, proxy):
    """The spans of the one apply, once each of its writes is among them and each span's parent is too."""

    def whole():
        spans = collector.spans
        roots = [span for span in spans if span.name == "stackfleet apply"]
        trace = [span for span in spans if roots and span.trace == roots[0].trace]
        calls = {f"{span.attributes.get('http.request.method')} {span.attributes.get('url.path')}" for span in trace}
        ids = {span.id for span in trace}
        orphans = [span for span in trace if span.parent not in ids]
        return roots and orphans == roots and calls >= set(proxy.writes()) and trace

    return wait_until(whole, 20)


def test_a_run_is_followed_by_events_a_trace_and_metrics(stack, fleet, cloud, proxy, collector):
    def quote(status):
        return lambda call: refusal(status, f"'{call.json['user']['password']}' is weak")

    proxy.on("POST /keystone/v3/users", quote(429), times=1)
    proxy.on("POST /keystone/v3/users", quote(400), times=1)
    request_ids = []

    def note_request_id(call):
        reply = call.forward()
        request_ids.extend(value for name, value in reply.headers.items() if name.lower() == "x-openstack-request-id")
        return reply

    proxy.on("POST /neutron/v2.0/networks", note_request_id)
    stack.write(CONFIG)
    with closing(Listener(fleet.url)) as listener:
        said = stack.run("apply", "--auto-approve", code=1).text
        (ended,) = listener.wait_for("run.failed")
        events, subjects = listener.events, [message.subject for message in listener.messages]
        limits = listener.stream("STACKFLEET_EVENTS").config

    assert (subjects[0], subjects[-1]) == tuple(
        f"stackfleet.event.run.a=2Eb=20=2A.{it}" for it in ("started", "failed")
    )
    assert {(event["specversion"], event["data"]["stack"], event["data"]["run"]) for event in events} == {
        ("1.0", "a.b *", ended["run"])
    }
    assert len({event["id"] for event in events}) == len(events)
    made = {each["address"]: each["id"] for each in listener.of("resource.done")}
    assert made["networks.n"] == cloud.one("networks", "n")["id"]
    assert "'***' is weak" in listener.of("resource.failed")[0]["error"]
    assert (ended["summary"]["create"], ended["summary"]["failed"]) == (2, 1)
    assert limits.max_age > 0 and limits.max_bytes > 0

    trace = connected_trace(collector, proxy)
    assert {span.service for span in trace} == {"stackfleet", "stackfleet-agent"}
    assert request_ids[0] in [span.attributes.get("openstack.request_id") for span in trace]
    assert {event["traceparent"].split("-")[1] for event in events} == {trace[0].trace}

    replay = stack.run("events", "--no-follow", "--since", "1h", "--stack", "a.b *", "--json").stdout
    assert [json.loads(line) for line in replay.splitlines()] == events
    assert stack.run("events", "--no-follow", "--since", "1ms").stdout == ""
    assert re.search(r"agent.started +agent=network cloud=lab", stack.run("events", "--no-follow").stdout)

    metrics = scrape((fleet.folder / "identity.log").read_text())
    promtool("check", "metrics", text=metrics)
    assert 'stackfleet_api_retries_total{api="keystone"} 1' in metrics
    assert 'stackfleet_tasks_total{kind="user",outcome="failed"} 1' in metrics
    assert 'stackfleet_api_duration_seconds_count{api="keystone",method="POST",status="429"} 1' in metrics

    follower = stack.start("events", "--since", "1h", "--stack", "a.b *")
    try:
        said += stack.apply().text
        assert any("run.succeeded" in line for line in follower.stdout)
    finally:
        follower.kill()
    assert {"stackfleet.run.duration", "stackfleet.run.last_success"} <= collector.metrics
    logs = [path.read_text() for path in fleet.folder.glob("*.log")]
    assert MARKED not in "".join([said, replay, metrics, *logs, str(collector.bodies)])


@pytest.mark.in_process
def test_a_run_in_process_has_one_trace_and_outlives_its_collector(stack, cloud, proxy, collector):
    stack.write(CONFIG)
    stack.environment["STACKFLEET_LOG_FORMAT"] = "json"
    log = stack.run("apply", "--auto-approve").stderr
    assert {span.trace for span in collector.spans} == {connected_trace(collector, proxy)[0].trace}
    assert {"stackfleet.tasks", "stackfleet.api.duration"} <= collector.metrics
    lines = [json.loads(line) for line in log.splitlines() if line.startswith("{")]
    assert any(line.get("request_id") and line["spans"][-1].get("kind") == "network" for line in lines)
    assert "serving metrics" not in log

    collector.answers.clear()
    stack.environment |= {"OTEL_EXPORTER_OTLP_TIMEOUT": "3600000", "STACKFLEET_LOG_FORMAT": "journal"}
    assert re.search(r"^<7>.*call=", stack.run("plan", "--detailed-exitcode").stderr, re.MULTILINE)

    collector.bodies.clear()
    stack.environment["OTEL_EXPORTER_OTLP_PROTOCOL"] = "grpc"
    assert "only http/protobuf" in stack.run("plan", "--detailed-exitcode").stderr
    assert (collector.bodies, cloud.one("users", "ada")["enabled"]) == ([], True)


def test_promtool_accepts_the_alert_rules():
    promtool("check", "rules", "--lint-fatal", str(lab.ROOT / "deploy/prometheus/stackfleet.rules.yml"))
