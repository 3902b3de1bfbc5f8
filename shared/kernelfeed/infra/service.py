"""The frame of a service: a FastStream app with consumers and periodic work."""

import asyncio
import logging
import secrets
import socket
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, suppress
from functools import partial
from http import HTTPStatus
from typing import Any, TypeVar

from faststream import FastStream
from redis.exceptions import RedisError

from kernelfeed.infra import presence, probes
from kernelfeed.infra.bus import Bus
from kernelfeed.infra.consumer import Consumer, make_broker
from kernelfeed.infra.consumer_groups import is_gone
from kernelfeed.infra.delivery import DeadLetterKeeper, Delivery, Handler
from kernelfeed.infra.retries import describe, heeding_cancellation, is_outage, retry_outages
from kernelfeed.infra.settings import Settings
from kernelfeed.infra.streams import M, Notification, Stream
from kernelfeed.infra.telemetry.metrics import exposition

log = logging.getLogger(__name__)

T = TypeVar("T")
Work = Callable[[], Awaitable[object]]
_REVIVE_EVERY = 1
_TIDY_EVERY = 15
_FAILURE_COUNTS_FOR = 5
_PAUSE_AFTER_FAILURE = 0.5
_NOTIFICATIONS_PER_READ = 100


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
        # Work whose last try failed, and which is being tried again.
        self._stuck: dict[str, Exception] = {}
        self._failed_at = -float("inf")

    def consume(
        self,
        stream: Stream[M],
        handler: Handler[M],
        *,
        keep_dead_letter: DeadLetterKeeper,
        batch: int,
    ) -> None:
        """`handler` gets up to `batch` messages at a time, at least once each."""

        async def handle(deliveries: Sequence[Delivery[M]]) -> None:
            # Any other failure ends in a dead letter, and the stream moves on.
            await self._watch(f"Handling {stream.name}", partial(handler, deliveries), is_outage)

        self._consumers.append(
            Consumer(
                self._broker,
                self._bus,
                stream,
                handle,
                keep_dead_letter=keep_dead_letter,
                name=self.instance,
                batch=batch,
                reclaim_after=self._settings.reclaim_after,
            )
        )

    def work_off(
        self,
        notifications: Stream[Notification],
        step: Callable[[], Awaitable[bool]],
        *,
        keep_dead_letter: DeadLetterKeeper,
    ) -> None:
        """Call `step` until it finds nothing to do: at each notification, and at each sweep."""
        notified = asyncio.Event()
        watched = partial(self._watch, f"Working off {notifications.name}", step, lambda _: True)

        async def wake(_: object) -> None:
            notified.set()

        async def work() -> None:
            while True:
                notified.clear()
                while await retry_outages(watched, f"work off {notifications.name}"):
                    pass
                with suppress(TimeoutError):
                    async with asyncio.timeout(self._settings.sweep_interval):
                        await notified.wait()

        self.consume(
            notifications, wake, keep_dead_letter=keep_dead_letter, batch=_NOTIFICATIONS_PER_READ
        )
        self.every(self._settings.sweep_interval, work)

    def every(self, seconds: float, work: Work) -> None:
        """Run `work` at start, and again `seconds` after each time that it ends or fails."""

        async def watched() -> None:
            try:
                await work()
            except Exception:
                self._failed_at = time.monotonic()
                raise

        self._periodic.append((seconds, watched))

    @property
    def healthy(self) -> bool:
        return not self.troubles()

    def troubles(self) -> list[str]:
        """A ping is not enough: Redis can answer while nothing is being consumed."""
        if not self._reaches_redis():
            return ["Redis does not answer."]
        stuck = [f"{doing} fails: {type(error).__name__}." for doing, error in self._stuck.items()]
        # Work that runs until cancelled, as a worker's does, never succeeds: it stops failing.
        if time.monotonic() - self._failed_at < _FAILURE_COUNTS_FOR:
            stuck.append("Its periodic work fails; the log says why.")
        return self._unread() + stuck

    async def run(self) -> None:
        app = FastStream(self._broker, logger=None)
        async with AsyncExitStack() as shutdown:
            shutdown.push_async_callback(self._depart)
            shutdown.push_async_callback(app.stop)
            await shutdown.enter_async_context(
                probes.answering(
                    self._settings, alive=self._alive, ready=self._ready, metrics=_metrics
                )
            )
            await retry_outages(partial(self._start, app), "start consuming")
            log.info("started", extra={"instance": self.instance})
            async with asyncio.TaskGroup() as tasks:
                for seconds, work in self._periodic:
                    tasks.create_task(repeat(seconds, work))

    async def _watch(
        self, doing: str, work: Callable[[], Awaitable[T]], sticks: Callable[[Exception], bool]
    ) -> T:
        try:
            outcome = await work()
        except Exception as error:
            self._stuck.pop(doing, None)
            if sticks(error):
                self._stuck[doing] = error
            raise
        self._stuck.pop(doing, None)
        return outcome

    def _reaches_redis(self) -> bool:
        return time.monotonic() - self._seen_redis_at < presence.RENEW_EVERY * 4

    def _unread(self) -> list[str]:
        return [f"{c.stream_name} is not being read." for c in self._consumers if not c.consuming]

    async def _alive(self) -> probes.Answer:
        """A restart would not mend an outage, so that does not count here."""
        return probes.verdict(self._unread() if self._reaches_redis() else [])

    async def _ready(self) -> probes.Answer:
        return probes.verdict(self.troubles())

    async def _start(self, app: FastStream) -> None:
        # Without consumers, nothing else here would meet a wrong password.
        await self._bus.redis.ping()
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


async def _metrics() -> probes.Answer:
    return HTTPStatus.OK, exposition()


async def repeat(seconds: float, work: Work) -> None:
    while True:
        try:
            with heeding_cancellation():
                await work()
        except Exception as error:
            if is_outage(error) or is_gone(error):
                log.warning("periodic work is put off", extra={"cause": describe(error)})
            else:
                log.exception("periodic work failed")
            await asyncio.sleep(max(seconds, _PAUSE_AFTER_FAILURE))
        else:
            await asyncio.sleep(seconds)
