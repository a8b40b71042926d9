"""A stack's ledger and past runs: as NATS holds them, and as the binary prints them."""

import asyncio
import base64
import contextlib
from typing import Any

import nats
from nats.js.errors import NotFoundError

from .stack import Stack

STREAMS = ("KV_stackfleet_ledgers", "STACKFLEET_RUNS")

Message = dict[str, Any]


def message(subject: str, payload: bytes, headers: dict[str, str] | None = None) -> Message:
    return {"subject": subject, "headers": headers or {}, "payload": base64.b64encode(payload).decode()}


def messages(url: str) -> list[Message]:
    async def read() -> list[Message]:
        found = []
        async with await nats.connect(url) as connection:
            streams = connection.jetstream()
            for stream in STREAMS:
                for sequence in range(1, (await streams.stream_info(stream)).state.last_seq + 1):
                    # A key keeps only its last value.
                    with contextlib.suppress(NotFoundError):
                        each = await streams.get_msg(stream, sequence)
                        found.append(message(each.subject or "", each.data or b"", each.headers))
        return found

    return asyncio.run(read())


def publish(url: str, stored: list[Message]) -> None:
    async def write() -> None:
        async with await nats.connect(url) as connection:
            for each in stored:
                # The conditions of the first write do not hold for this one.
                headers = {name: value for name, value in each["headers"].items() if not name.startswith("Nats-")}
                await connection.jetstream().publish(
                    each["subject"], base64.b64decode(each["payload"]), headers=headers or None
                )

    asyncio.run(write())


def printed(stack: Stack, name: str) -> dict[str, Any]:
    """The ledger is null where it is refused for having moved."""
    export = stack.start("ledger", "export", "--stack", name)
    ledger, complaint = export.communicate()
    assert export.returncode == 0 or "has moved to" in complaint, complaint
    listed = stack.run("runs", "--stack", name, "--json").json["runs"]
    runs = [stack.run("runs", "--stack", name, "--json", "--show", str(run["id"])).json for run in listed]
    return {"ledger": ledger or None, "runs": runs}
