"""One reader of the log for all of a process's streams. A stream is only a position in it."""

import asyncio
import resource
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from functools import partial
from typing import Self
from uuid import UUID

from redis.exceptions import RedisError

from kernelfeed.errors import KernelfeedError, UnauthorizedError
from kernelfeed.events import stream
from kernelfeed.events.filters import Selector
from kernelfeed.events.log import Batch, EventTail
from kernelfeed.infra.api_keys import revoked_among
from kernelfeed.infra.retries import heeding_cancellation, retry_outages
from kernelfeed.infra.service import repeat
from kernelfeed_api.backend import Backend
from kernelfeed_api.settings import StreamSettings

# All that a reader who has stalled keeps in memory.
_EVENTS_PER_WRITE = 50
# Events that come closer together than this share a write.
_PACE = 0.01
_OTHER_FILES = 1024
_CHECK_KEYS_EVERY = 1


class TooManyStreamsError(KernelfeedError):
    status = 503


class Hub:
    def __init__(self, backend: Backend, settings: StreamSettings) -> None:
        self.settings = settings
        self._bus, self._sweep_interval = backend.bus, backend.settings.sweep_interval
        self._pool = backend.database.pool
        self._tail = EventTail(self._pool)
        # By the key that they came with, if any.
        self._readers = Counter[UUID | None]()
        self._revoked: set[UUID] = set()
        self._wanted, self._moved = asyncio.Event(), asyncio.Event()

    @classmethod
    @asynccontextmanager
    async def open(cls, backend: Backend, settings: StreamSettings) -> AsyncIterator[Self]:
        _allow_open_files(settings.max_streams + _OTHER_FILES)
        hub = cls(backend, settings)
        chores = (repeat(1, hub._follow), repeat(_CHECK_KEYS_EVERY, hub._check_keys))
        tasks = [asyncio.create_task(chore) for chore in chores]
        try:
            yield hub
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)

    def require_room(self) -> None:
        if self._readers.total() >= self.settings.max_streams:
            raise TooManyStreamsError(
                "TOO_MANY_STREAMS",
                f"This api has its {self.settings.max_streams:,} streams open. Try again shortly.",
            )

    @contextmanager
    def reader(self, key_id: UUID | None) -> Iterator[None]:
        """Takes a place, or refuses. The log is followed only while someone reads."""
        self.require_room()
        self._readers[key_id] += 1
        self._wanted.set()
        try:
            yield
        finally:
            self._readers -= Counter([key_id])
            if not self._readers:
                self._wanted.clear()

    async def next_batch(self, selector: Selector, after: int, key_id: UUID | None) -> Batch:
        """Waits until the log is past the position, or the reader's key is revoked."""
        while self._tail.last <= after and key_id not in self._revoked:
            await self._moved.wait()
        if key_id in self._revoked:
            raise UnauthorizedError("INVALID_KEY", "The key has been revoked.")
        read = partial(self._tail.read, selector, after, _EVENTS_PER_WRITE)
        return await retry_outages(read, "read events for a stream")

    async def _follow(self) -> None:
        """Postgres has the events. Redis only says when to look, so losing it costs a delay."""
        while await self._wanted.wait():
            with heeding_cancellation():
                before = self._tail.last
                await self._tail.refresh()
                if self._tail.last != before:
                    self._wake_readers()
                await asyncio.sleep(_PACE)
                await self._wait_for_news()

    async def _check_keys(self) -> None:
        in_use = self._readers.keys() - self._revoked
        if revoked := await revoked_among(self._pool, [key_id for key_id in in_use if key_id]):
            self._revoked.update(revoked)
            self._wake_readers()

    def _wake_readers(self) -> None:
        self._moved.set()
        self._moved = asyncio.Event()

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
