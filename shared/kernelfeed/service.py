"""The life of a service: a FastStream app with consumers and periodic work, until it is stopped."""

import asyncio
import logging
import secrets
import socket
import time
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, suppress
from functools import partial
from typing import Any

from faststream import FastStream
from redis.exceptions import RedisError

from kernelfeed.bus import Bus, presence
from kernelfeed.bus.consumer import Consumer, make_broker
from kernelfeed.bus.delivery import Bury, Handler
from kernelfeed.bus.groups import is_gone
from kernelfeed.cancellation import heeding_cancellation
from kernelfeed.messages.nudges import Nudge
from kernelfeed.messages.stream import M, Stream
from kernelfeed.outages import is_outage, outlast
from kernelfeed.settings import Settings

log = logging.getLogger(__name__)

Work = Callable[[], Awaitable[object]]
_REVIVE_EVERY = 1
_TIDY_EVERY = 15
_NUDGES_PER_READ = 100


class Service:
    """Declare work with `consume` and `every`, then `await run()`. Cancelling stops it cleanly."""

    def __init__(self, name: str, settings: Settings, bus: Bus) -> None:
        self.name = name
        self.instance = f"{socket.gethostname()}-{secrets.token_hex(4)}"
        self._settings, self._bus = settings, bus
        self._broker = make_broker(settings.require_redis_url())
        self._consumers: list[Consumer[Any]] = []
        self._periodic: list[tuple[float, Work]] = [
            (_REVIVE_EVERY, self._revive),
            (_TIDY_EVERY, self._tidy),
            (presence.RENEW_EVERY, self._arrive),
        ]
        self._seen_redis_at = -float("inf")

    def consume(self, stream: Stream[M], handler: Handler[M], *, bury: Bury, batch: int) -> None:
        """`handler` gets up to `batch` messages at a time, at least once each."""
        self._consumers.append(
            Consumer(
                self._broker,
                self._bus,
                stream,
                handler,
                bury=bury,
                name=self.instance,
                batch=batch,
                reclaim_after=self._settings.reclaim_after,
            )
        )

    def work_off(
        self, nudges: Stream[Nudge], step: Callable[[], Awaitable[bool]], *, bury: Bury
    ) -> None:
        """Call `step` until it finds nothing to do: at each nudge, and at each sweep."""
        nudged = asyncio.Event()

        async def wake(_: object) -> None:
            nudged.set()

        async def work() -> None:
            while True:
                nudged.clear()
                while await outlast(step, f"work off {nudges.name}"):
                    pass
                with suppress(TimeoutError):
                    async with asyncio.timeout(self._settings.sweep_interval):
                        await nudged.wait()

        self.consume(nudges, wake, bury=bury, batch=_NUDGES_PER_READ)
        self.every(self._settings.sweep_interval, work)

    def every(self, seconds: float, work: Work) -> None:
        """Run `work` at start, and again `seconds` after each time that it ends or fails."""
        self._periodic.append((seconds, work))

    @property
    def healthy(self) -> bool:
        """A ping is not enough: Redis can answer while nothing is being consumed."""
        reachable = time.monotonic() - self._seen_redis_at < presence.RENEW_EVERY * 4
        return reachable and all(consumer.consuming for consumer in self._consumers)

    async def run(self) -> None:
        app = FastStream(self._broker, logger=None)
        async with AsyncExitStack() as shutdown:
            shutdown.push_async_callback(self._depart)
            shutdown.push_async_callback(app.stop)
            await outlast(partial(self._start, app), "start consuming")
            log.info("started", extra={"instance": self.instance})
            async with asyncio.TaskGroup() as tasks:
                for seconds, work in self._periodic:
                    tasks.create_task(repeat(seconds, work))

    async def _start(self, app: FastStream) -> None:
        for consumer in self._consumers:
            await consumer.group.create()
        try:
            await app.start()
        except Exception:
            await app.stop()
            raise

    async def _revive(self) -> None:
        for consumer in self._consumers:
            await consumer.revive()

    async def _tidy(self) -> None:
        for consumer in self._consumers:
            await consumer.group.trim()
            await consumer.group.forget_departed()

    async def _arrive(self) -> None:
        await presence.arrive(self._bus, self.name, self.instance)
        self._seen_redis_at = time.monotonic()

    async def _depart(self) -> None:
        with suppress(RedisError, OSError):
            await asyncio.wait_for(presence.depart(self._bus, self.name, self.instance), 1)


async def repeat(seconds: float, work: Work) -> None:
    while True:
        try:
            with heeding_cancellation():
                await work()
        except Exception as error:
            if is_outage(error) or is_gone(error):
                log.warning("periodic work is put off", extra={"cause": repr(error)})
            else:
                log.exception("periodic work failed")
        await asyncio.sleep(seconds)
