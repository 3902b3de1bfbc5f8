"""One reader of the log for all of a process's streams. A stream is only a position in it."""

import asyncio
import resource
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from functools import partial
from typing import Self

from redis.exceptions import RedisError

from kernelfeed.errors import KernelfeedError
from kernelfeed.events import stream
from kernelfeed.events.filters import Selector
from kernelfeed.events.log import Batch, EventTail
from kernelfeed.infra.retries import heeding_cancellation, retry_outages
from kernelfeed.infra.service import repeat
from kernelfeed_api.backend import Backend
from kernelfeed_api.settings import StreamSettings

# All that a reader who has stalled keeps in memory.
_EVENTS_PER_WRITE = 50
# Events that come closer together than this share a write.
_PACE = 0.01
_OTHER_FILES = 1024


class TooManyStreamsError(KernelfeedError):
    status = 503


class Hub:
    def __init__(self, backend: Backend, settings: StreamSettings) -> None:
        self.settings = settings
        self._bus, self._sweep_interval = backend.bus, backend.settings.sweep_interval
        self._tail = EventTail(backend.database.pool)
        self._readers = 0
        self._wanted, self._moved = asyncio.Event(), asyncio.Event()

    @classmethod
    @asynccontextmanager
    async def open(cls, backend: Backend, settings: StreamSettings) -> AsyncIterator[Self]:
        _allow_open_files(settings.max_streams + _OTHER_FILES)
        hub = cls(backend, settings)
        following = asyncio.create_task(repeat(1, hub._follow))
        try:
            yield hub
        finally:
            following.cancel()
            await asyncio.wait([following])

    def require_room(self) -> None:
        if self._readers >= self.settings.max_streams:
            raise TooManyStreamsError(
                "TOO_MANY_STREAMS",
                f"This api has its {self.settings.max_streams:,} streams open. Try again shortly.",
            )

    @contextmanager
    def reader(self) -> Iterator[None]:
        """Takes a place, or refuses. The log is followed only while someone reads."""
        self.require_room()
        self._readers += 1
        self._wanted.set()
        try:
            yield
        finally:
            self._readers -= 1
            if not self._readers:
                self._wanted.clear()

    async def next_batch(self, selector: Selector, after: int) -> Batch:
        """Waits until the log is past the position."""
        while self._tail.last <= after:
            await self._moved.wait()
        read = partial(self._tail.read, selector, after, _EVENTS_PER_WRITE)
        return await retry_outages(read, "read events for a stream")

    async def _follow(self) -> None:
        """Postgres has the events. Redis only says when to look, so losing it costs a delay."""
        while await self._wanted.wait():
            with heeding_cancellation():
                before = self._tail.last
                await self._tail.refresh()
                if self._tail.last != before:
                    self._moved.set()
                    self._moved = asyncio.Event()
                await asyncio.sleep(_PACE)
                await self._wait_for_news()

    async def _wait_for_news(self) -> None:
        try:
            await stream.wait_for_event(self._bus, self._tail.last, self._sweep_interval)
        except (RedisError, OSError):
            await asyncio.sleep(self._sweep_interval)


def _allow_open_files(count: int) -> None:
    """Each stream is a socket, and the usual soft limit is 1,024."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < count:
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(count, hard) if hard > 0 else count, hard))
