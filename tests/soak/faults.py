"""A flaky control plane: what the proxy does to each call, drawn from a seed."""

import json
import random
import re
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from harness import lab
from harness.proxy import Call, Reply, refusal

PAGED = re.compile(
    r"GET /(neutron/v2.0/(networks|subnets|ports|routers|security-groups|floatingips|address-groups|qos/policies)"
    r"|nova/v2.1/(servers|flavors)/detail|cinder/v3/(volumes|snapshots)/detail|glance/v2/images|designate/v2/zones"
    r"|octavia/v2/lbaas/(loadbalancers|listeners|pools)|ironic/v1/(nodes|ports)|barbican/v1/secrets)(\?|$)"
)
PAGE = b"<html><body><h1>%d</h1>The server is having a bad day.</body></html>"
# Chances in a thousand. A held call costs a timeout, so it is rare.
ON_ANY_CALL = {"latency": 50, "401": 15, "429": 30, "5xx": 25, "html": 10, "cut off": 20, "dropped": 10}
ON_A_READ = {**ON_ANY_CALL, "held": 1, "small pages": 100}
ON_A_WRITE = {**ON_ANY_CALL, "dropped": 40, "held": 10, "409": 10, "5xx after effect": 30}
# Of the reads that a recent write makes a difference to.
STALE = 0.4


class Faults:
    """A behaviour for `Proxy.on`. `timeout` is the client's, and a read lags by at most `lag` seconds."""

    def __init__(self, dice: random.Random, timeout: float, lag: float, journal: Path) -> None:
        self.dice, self.timeout, self.lag = dice, timeout, lag
        self.injected: Counter[str] = Counter()
        # Told of each write, before and after the service has it.
        self.on_write: Callable[[Call], None] = lambda call: None
        # The name, and the time of making, of each object made through here.
        self.made: dict[str, tuple[str, float]] = {}
        self.journal = journal
        self._replies: dict[str, tuple[float, Reply]] = {}
        self._open_writes: set[object] = set()

    def is_quiet(self) -> bool:
        return not self._open_writes

    def __call__(self, call: Call) -> Reply | None:
        chances = ON_A_WRITE if call.is_write else ON_A_READ
        (fault,) = self.dice.choices([*chances, ""], [*chances.values(), 1000 - sum(chances.values())])
        if fault == "small pages" and not PAGED.match(str(call)):
            fault = ""
        self.injected.update([fault] if fault else [])
        began, ticket = time.time(), object()
        if call.is_write:
            self._open_writes.add(ticket)
            self.on_write(call)
        try:
            reply = self._answer(call, fault)
        finally:
            self._open_writes.discard(ticket)
        body = call.body[:300] if call.is_write else b""
        self.note(f"{time.time() - began:.1f}s {str(call)[:200]} {body!r} -> {reply and reply.status} {fault}")
        return reply

    def note(self, line: str) -> None:
        with self.journal.open("a") as journal:
            print(f"{time.time():.2f} {line}", file=journal)

    def _answer(self, call: Call, fault: str) -> Reply | None:
        dice = self.dice
        match fault:
            case "401" | "409":
                return refusal(int(fault))
            case "429":
                return refusal(429, **dice.choice([{}, {"Retry_After": "1"}]))
            case "5xx":
                return refusal(dice.choice([500, 502, 503, 504]))
            case "html":
                status = dice.choice([200, 404, 500, 502, 503])
                return Reply(status, PAGE % status, {"Content-Type": "text/html"})
            case "latency":
                time.sleep(dice.uniform(0.05, 1))
            case "held":
                time.sleep(self.timeout + dice.uniform(0.1, 1))
            case "small pages":
                path, _, query = call.path.partition("?")
                kept = [part for part in query.split("&") if part and not part.startswith("limit=")]
                call = replace(call, path=f"{path}?{'&'.join([*kept, f'limit={dice.randint(1, 3)}'])}")
        reply = self._write(call) if call.is_write else self._read(call)
        match fault:
            case "dropped":
                return None
            case "5xx after effect":
                return refusal(dice.choice([500, 502, 503, 504]))
            case "cut off" if reply.body:
                return replace(reply, sent=dice.randrange(len(reply.body)))
        return reply

    def _write(self, call: Call) -> Reply:
        reply = call.forward()
        if call.method == "POST" and reply.status < 300:
            for made in _objects(reply):
                self.made.setdefault(str(lab.id_of(made)), (made.get("name") or "", time.monotonic()))
        self.on_write(call)
        return reply

    def _read(self, call: Call) -> Reply:
        """Now and then as a replica would answer that is `lag` behind: as it did before, or without what is new."""
        asked, reply = time.monotonic(), call.forward()
        if call.method != "GET" or reply.status not in (200, 404):
            return reply
        then, earlier = self._replies.get(str(call), (0, reply))
        self._replies[str(call)] = asked, reply
        if self.dice.random() > STALE:
            return reply
        since = time.monotonic() - self.lag
        new = {id for id, (_, at) in list(self.made.items()) if at > since}
        stale = earlier if then > since and earlier.body != reply.body else _without(new, call, reply)
        if stale is not reply:
            self.injected["stale"] += 1
            self.note(f"stale: {str(call)[:200]}")
        return stale


def _objects(reply: Reply) -> list[dict[str, Any]]:
    """The object that a reply is, or those in its envelope."""
    with suppress(json.JSONDecodeError):
        body = reply.json
        inside = [each for value in body.values() for each in (value if isinstance(value, list) else [value])]
        return [body] if lab.id_of(body) else [each for each in inside if isinstance(each, dict) and lab.id_of(each)]
    return []


def _without(hidden: set[str], call: Call, reply: Reply) -> Reply:
    if call.path.partition("?")[0].rpartition("/")[2] in hidden:
        return refusal(404, "Not found")
    body = reply.json if hidden and reply.body.startswith(b"{") else {}
    kept = {
        key: [each for each in value if not (isinstance(each, dict) and str(lab.id_of(each)) in hidden)]
        for key, value in body.items()
        if isinstance(value, list)
    }
    return reply if body | kept == body else reply.with_json(body | kept)


class Countdown:
    """Fires at the start or the end of one of the next few writes."""

    def __init__(self, faults: Faults, moments: int) -> None:
        self.left, self.fired, self.service = moments, threading.Event(), ""
        faults.on_write = self._count

    def _count(self, call: Call) -> None:
        self.left -= 1
        if self.left <= 0 and not self.fired.is_set():
            self.service = call.service
            self.fired.set()
