"""The Redis side of a consumer group: creating, holding, acknowledging, trimming, measuring."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from redis.exceptions import ResponseError

from kernelfeed.infra.bus import Bus
from kernelfeed.infra.streams import Stream
from kernelfeed.models.status import Queue

_FORGET_CONSUMER_AFTER_MS = 3_600_000


class ConsumerGroup:
    def __init__(self, bus: Bus, stream: Stream[Any], consumer: str) -> None:
        self._redis = bus.redis
        self._stream, self._group, self._consumer = stream.name, stream.group, consumer

    async def create(self) -> None:
        """From the start: FastStream's own group would skip all that was published before it."""
        try:
            await self._redis.xgroup_create(self._stream, self._group, id="0", mkstream=True)
        except ResponseError as error:
            if "BUSYGROUP" not in str(error):
                raise

    async def hold(self, ids: Sequence[bytes]) -> None:
        """Reset the entries' idle time, without counting a delivery."""
        await self._redis.xclaim(self._stream, self._group, self._consumer, 0, ids, justid=True)

    async def deliveries(self, entry_id: bytes) -> int:
        """0 if Redis no longer knows the entry."""
        found = []
        with unless_gone():
            found = await self._redis.xpending_range(
                self._stream, self._group, entry_id, entry_id, 1
            )
        return int(found[0]["times_delivered"]) if found else 0

    async def acknowledge(self, ids: Sequence[bytes]) -> None:
        with unless_gone():
            await self._redis.xack(self._stream, self._group, *ids)
            await self.trim()

    async def trim(self) -> None:
        """Drop what has been acknowledged. MAXLEN would drop unacknowledged entries too."""
        async with self._redis.pipeline(transaction=True) as snapshot:
            snapshot.xinfo_groups(self._stream).xpending(self._stream, self._group)
            groups, pending = await snapshot.execute()
        ours = next(group for group in groups if group["name"] == self._group.encode())
        milliseconds, count = ours["last-delivered-id"].decode().split("-")
        keep_from = pending["min"] or f"{milliseconds}-{int(count) + 1}"
        await self._redis.xtrim(self._stream, minid=keep_from, approximate=False)

    async def forget_departed(self) -> None:
        """Each restart leaves a consumer's name behind."""
        for consumer in await self._redis.xinfo_consumers(self._stream, self._group):
            if not consumer["pending"] and consumer["idle"] > _FORGET_CONSUMER_AFTER_MS:
                await self._redis.xgroup_delconsumer(self._stream, self._group, consumer["name"])


def is_gone(error: BaseException) -> bool:
    """Redis has lost the stream or its group, as after a flush."""
    return isinstance(error, ResponseError) and (
        "NOGROUP" in str(error) or "no such key" in str(error)
    )


@contextmanager
def unless_gone() -> Iterator[None]:
    """For work that a flush makes needless."""
    try:
        yield
    except ResponseError as error:
        if not is_gone(error):
            raise


async def backlog(bus: Bus, stream: Stream[Any]) -> Queue:
    """Acknowledged entries are trimmed at once, so whatever is in a stream is still owed."""
    length = await bus.redis.xlen(stream.name)
    oldest = await bus.redis.xrange(stream.name, count=1) if length else None
    age = max(0, time.time() - int(oldest[0][0].split(b"-")[0]) / 1000) if oldest else None
    return Queue(name=stream.name, lag=length, oldest_seconds=age)
