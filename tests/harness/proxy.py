"""Stands between stackfleet and the lab: it notes every call, and misbehaves on request.

Each service is served under a path prefix, as behind a real load balancer, and the catalog is rewritten to match.
"""

import http.client
import json
import re
import ssl
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from .lab import PORTS


@dataclass
class Reply:
    status: int
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)
    # How much of the body goes out before the connection breaks, if it does.
    sent: int | None = None

    @property
    def json(self) -> Any:
        return json.loads(self.body)

    def with_json(self, body: object) -> "Reply":
        return Reply(self.status, json.dumps(body).encode(), self.headers)


def refusal(status: int, message: str = "injected", **headers: str) -> Reply:
    body = json.dumps({"error": {"message": message}}).encode()
    return Reply(status, body, {name.replace("_", "-"): value for name, value in headers.items()})


@dataclass
class Call:
    method: str
    service: str
    path: str
    headers: dict[str, str]
    body: bytes

    def __str__(self) -> str:
        return f"{self.method} /{self.service}{self.path}"

    @property
    def json(self) -> Any:
        return json.loads(self.body)

    @property
    def is_write(self) -> bool:
        if "associate?" in self.path:  # Cinder links a QoS spec to a type on a GET.
            return True
        return self.method not in ("GET", "HEAD") and not self.path.endswith("/auth/tokens")

    def forward(self) -> Reply:
        connection = http.client.HTTPConnection("127.0.0.1", PORTS[self.service], timeout=300)
        headers = {name: value for name, value in self.headers.items() if name != "host"}
        connection.request(self.method, self.path, self.body or None, headers)
        reply = connection.getresponse()
        dropped = ("content-length", "transfer-encoding", "connection")
        kept = {name: value for name, value in reply.getheaders() if name.lower() not in dropped}
        answer = Reply(reply.status, reply.read(), kept)
        connection.close()
        return answer


# Answers a call in the service's place. None closes the connection without a reply.
Behaviour = Callable[[Call], Reply | None]


@dataclass
class Rule:
    pattern: str
    behaviour: Behaviour
    remaining: float
    fired: threading.Event = field(default_factory=threading.Event)


class Proxy:
    def __init__(self, tls: ssl.SSLContext | None = None) -> None:
        self.calls: list[Call] = []
        self.rules: list[Rule] = []
        self._lock = threading.Lock()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.proxy = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True, do_handshake_on_connect=False)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()

    def on(self, pattern: str, behaviour: Behaviour, times: float = float("inf")) -> Rule:
        """`pattern` is searched for in text such as `POST /neutron/v2.0/networks`."""
        self.rules.append(rule := Rule(pattern, behaviour, times))
        return rule

    def seen(self, pattern: str) -> list[Call]:
        return [call for call in self.calls if re.search(pattern, str(call))]

    def writes(self) -> list[str]:
        return [str(call) for call in self.calls if call.is_write]

    def answer(self, call: Call) -> Reply | None:
        with self._lock:
            self.calls.append(call)
            rule = next((each for each in self.rules if each.remaining and re.search(each.pattern, str(call))), None)
            if rule:
                rule.remaining -= 1
                rule.fired.set()
        reply = rule.behaviour(call) if rule else call.forward()
        if reply and call.path.endswith("/auth/tokens"):
            for service, port in PORTS.items():
                reply.body = reply.body.replace(f"http://127.0.0.1:{port}".encode(), f"{self.url}/{service}".encode())
        return reply


class _Server(ThreadingHTTPServer):
    request_queue_size = 128
    proxy: Proxy

    def handle_error(self, *_: object) -> None:
        """Clients are killed on purpose."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Server

    def relay(self) -> None:
        _, service, path = self.path.split("/", 2)
        headers = {name.lower(): value for name, value in self.headers.items()}
        body = self.rfile.read(int(headers.get("content-length", 0)))
        if headers.pop("transfer-encoding", None):
            sizes = iter(lambda: int(self.rfile.readline(), 16), 0)
            body = b"".join(self.rfile.read(size + 2)[:-2] for size in sizes)
            self.rfile.readline()
        reply = self.server.proxy.answer(Call(self.command, service, f"/{path}", headers, body))
        if reply is None:
            self.close_connection = True
            return
        with suppress(OSError):
            self.send_response_only(reply.status)
            for name, value in {"Content-Length": str(len(reply.body)), **reply.headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(reply.body[: reply.sent])
        self.close_connection |= reply.sent is not None

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = relay
