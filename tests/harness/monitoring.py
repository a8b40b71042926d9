"""What monitors a fleet, built on others' code: nats-py, OpenTelemetry's protocol classes, and promtool."""

import asyncio
import json
import re
import signal
import subprocess
import sys
import threading
import urllib.request
from collections.abc import Coroutine
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, TypeVar

import nats
from nats.aio.msg import Msg
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from .fleet import wait_until
from .stack import Stack

T = TypeVar("T")


class Listener:
    """Follows every event, and publishes triggers."""

    def __init__(self, url: str) -> None:
        self.messages: list[Msg] = []
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        self._client = self._do(nats.connect(url))
        self._do(self._client.subscribe("stackfleet.event.>", cb=self._note))
        self._do(self._client.flush())

    def _do(self, work: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result(30)

    async def _note(self, message: Msg) -> None:
        self.messages.append(message)

    @property
    def events(self) -> list[Any]:
        return [json.loads(message.data) for message in list(self.messages)]

    def of(self, kind: str) -> list[Any]:
        """The data of each event of a kind, such as `drift.found`."""
        return [event["data"] for event in self.events if event["type"] == f"stackfleet.{kind}"]

    def wait_for(self, kind: str, count: int = 1) -> list[Any]:
        wait_until(lambda: len(self.of(kind)) >= count, 30)
        return self.of(kind)

    def publish(self, subject: str, *payloads: object) -> None:
        async def send() -> None:
            for payload in payloads:
                await self._client.publish(
                    subject, payload if isinstance(payload, bytes) else json.dumps(payload).encode()
                )
            await self._client.flush()

        self._do(send())

    def stream(self, name: str) -> Any:
        return self._do(self._client.jetstream().stream_info(name))

    def close(self) -> None:
        self._do(self._client.close())
        self._loop.call_soon_threadsafe(self._loop.stop)


@dataclass
class Span:
    service: str
    name: str
    trace: str
    id: str
    parent: str
    attributes: dict[str, Any]


def _plain(attributes: Any) -> dict[str, Any]:
    return {each.key: getattr(each.value, each.value.WhichOneof("value")) for each in attributes}


class Collector:
    """An OTLP receiver."""

    def __init__(self) -> None:
        self.bodies: list[tuple[str, bytes]] = []
        self.answers = threading.Event()
        self.answers.set()
        collector = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                collector.bodies.append((self.path, self.rfile.read(int(self.headers.get("content-length", 0)))))
                collector.answers.wait()
                self.send_response(200)
                self.send_header("content-length", "0")
                self.end_headers()

            def log_message(self, format: str, *arguments: Any) -> None:
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def _received(self, path: str) -> list[bytes]:
        return [body for each, body in list(self.bodies) if each == path]

    @property
    def spans(self) -> list[Span]:
        return [
            Span(
                _plain(resource.resource.attributes)["service.name"],
                *(span.name, span.trace_id.hex(), span.span_id.hex(), span.parent_span_id.hex()),
                _plain(span.attributes),
            )
            for body in self._received("/v1/traces")
            for resource in ExportTraceServiceRequest.FromString(body).resource_spans
            for scope in resource.scope_spans
            for span in scope.spans
        ]

    @property
    def metrics(self) -> set[str]:
        return {
            metric.name
            for body in self._received("/v1/metrics")
            for resource in ExportMetricsServiceRequest.FromString(body).resource_metrics
            for scope in resource.scope_metrics
            for metric in scope.metrics
        }

    def close(self) -> None:
        self.answers.set()
        self._server.shutdown()
        self._server.server_close()


def promtool(*arguments: str, text: str = "") -> None:
    command = [str(Path(sys.executable).with_name("promtool")), *arguments]
    result = subprocess.run(command, input=text, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def scrape(log: str) -> str:
    """The metrics of the process that wrote `log`."""
    (address,) = re.findall(r"serving metrics.*?(127\.0\.0\.1:\d+)", log)
    with urllib.request.urlopen(f"http://{address}/metrics", timeout=30) as reply:
        return str(reply.read().decode())


class Watch:
    """`stackfleet watch`, running."""

    def __init__(self, stack: Stack, *flags: str, **variables: str) -> None:
        self._log = stack.folder.parent / f"{stack.folder.name}-watch.log"
        environment = {**stack.environment, "STACKFLEET_METRICS_LISTEN": "127.0.0.1:0", **variables}
        with self._log.open("wb") as log:
            command = [str(stack.binary), "watch", *flags]
            self.process = subprocess.Popen(command, cwd=stack.folder, env=environment, stdout=log, stderr=log)

    @property
    def log(self) -> str:
        return self._log.read_text()

    def stop(self) -> None:
        self.process.send_signal(signal.SIGTERM)
        assert self.process.wait(30) == 0, self.log
