"""Puts loopback ports a round trip away. Bandwidth is unlimited, and nothing is lost."""

import asyncio
import threading
from collections.abc import Iterable
from contextlib import suppress
from functools import partial

HOST = "127.0.0.1"


class Distance:
    """Relays a port of its own to each of `ports`. Addresses in replies, as in Keystone's catalog, are changed to match."""

    def __init__(self, ports: Iterable[int], round_trip: float) -> None:
        self._one_way = round_trip / 2
        self.requests = 0
        self._loop = asyncio.new_event_loop()
        listen = self._loop.run_until_complete
        self._servers = {port: listen(asyncio.start_server(partial(self._relay, port), HOST)) for port in ports}
        self._addresses = {
            f"{HOST}:{port}".encode(): f"{HOST}:{server.sockets[0].getsockname()[1]}".encode()
            for port, server in self._servers.items()
        }
        if any(len(near) != len(far) for near, far in self._addresses.items()):
            raise ValueError("a reply must keep its length, so the ports need five digits")
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    def rewritten(self, data: bytes) -> bytes:
        for near, far in self._addresses.items():
            data = data.replace(near, far)
        return data

    def close(self) -> None:
        for server in self._servers.values():
            self._loop.call_soon_threadsafe(server.close)
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()

    async def _relay(self, port: int, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        # The client's connect has returned at once. Across the distance it would take a round trip, and the server
        # would accept half of one later, along with the first bytes.
        await asyncio.sleep(2 * self._one_way)
        with suppress(OSError):
            far_reader, far_writer = await asyncio.open_connection(HOST, port)
            await asyncio.gather(self._carry(reader, far_writer), self._carry_back(far_reader, writer))
        writer.close()

    async def _carry_back(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        await asyncio.sleep(self._one_way)
        await self._carry(reader, writer)

    async def _carry(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        def deliver(data: bytes) -> None:
            if not writer.is_closing():
                writer.write(data)

        with suppress(OSError):
            while data := await reader.read(1 << 20):
                self.requests += data.count(b" HTTP/1.1\r\n")
                self._loop.call_later(self._one_way, deliver, self.rewritten(data))
        await asyncio.sleep(self._one_way)
        writer.close()
