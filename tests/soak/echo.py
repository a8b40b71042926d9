"""Has NATS deliver some tasks twice, the second time up to a few seconds late."""

import asyncio
import random
import threading

import nats
from nats.aio.msg import Msg

SHARE = 0.1


class Echo:
    def __init__(self, url: str, dice: random.Random) -> None:
        self.url, self.dice, self.count = url, dice, 0
        self._stop = threading.Event()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._listen()), daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._stop.set()
        self._thread.join(10)

    async def _listen(self) -> None:
        async def ignore(_: Exception) -> None:
            """NATS is killed on purpose."""

        connection = await nats.connect(self.url, max_reconnect_attempts=-1, reconnect_time_wait=1, error_cb=ignore)
        repeats = set()

        async def repeat(task: Msg, headers: dict[str, str]) -> None:
            await asyncio.sleep(self.dice.choice([0, 0.3, 5]))
            await connection.publish(task.subject, task.data, headers=headers)
            self.count += 1

        async def overhear(task: Msg) -> None:
            # Without its ID, NATS takes it for a new message.
            headers = dict(task.headers or {})
            if headers.pop("Nats-Msg-Id", None) and self.dice.random() < SHARE:
                repeats.add(asyncio.create_task(repeat(task, headers)))

        await connection.subscribe("stackfleet.task.>", cb=overhear)
        await asyncio.to_thread(self._stop.wait)
