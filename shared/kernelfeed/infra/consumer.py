"""Consuming one stream with FastStream, at least once, whatever fails."""

import asyncio
import logging
import os
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any, Generic

from faststream import AckPolicy, StreamMessage
from faststream.redis import RedisBroker, StreamSub
from faststream.redis.exceptions import StreamGroupNotFoundError
from redis.exceptions import RedisError

from kernelfeed.infra.bus import SOCKET_TIMEOUT, Bus, connection_options
from kernelfeed.infra.consumer_groups import ConsumerGroup
from kernelfeed.infra.delivery import DeadLetterKeeper, Dispatcher, Entry, Handler
from kernelfeed.infra.retries import describe, heeding_cancellation, retry_outages, shorten_outages
from kernelfeed.infra.streams import M, Stream

log = logging.getLogger(__name__)

# Only a message that kills its process, or an unlucky one, is delivered this often.
MAX_DELIVERIES = 10
# A blocking read must return before the socket times out.
_BLOCK_MS = SOCKET_TIMEOUT * 1000 * 3 // 5
_GRACE_SECONDS = 5


def make_broker(redis_url: str) -> RedisBroker:
    # FastStream restarts a failed reader at once, which spins. `Consumer.revive` does it at a pace.
    os.environ["FASTSTREAM_SUPERVISOR_DISABLED"] = "1"
    logger = logging.getLogger("kernelfeed.faststream")
    # It logs a traceback for each read that an outage fails.
    logger.addFilter(shorten_outages)
    logger.addFilter(_is_news)
    return RedisBroker(
        redis_url,
        apply_types=False,
        graceful_timeout=_GRACE_SECONDS,
        logger=logger,
        log_level=logging.DEBUG,
        **connection_options(),
    )


def _is_news(record: logging.LogRecord) -> bool:
    """Not a stop in mid-message, which another copy takes over, nor a flush, which we mend."""
    error = record.exc_info[1] if record.exc_info else None
    return not isinstance(error, asyncio.CancelledError | StreamGroupNotFoundError)


class Consumer(Generic[M]):
    """Two subscribers on one handler: one reads new entries, one takes over abandoned ones."""

    def __init__(
        self,
        broker: RedisBroker,
        bus: Bus,
        stream: Stream[M],
        handler: Handler[M],
        *,
        keep_dead_letter: DeadLetterKeeper,
        name: str,
        batch: int,
        reclaim_after: float,
    ) -> None:
        self.stream_name = stream.name
        self.group = ConsumerGroup(bus, stream, name)
        self._dispatcher = Dispatcher(stream, handler, keep_dead_letter)
        self._heartbeat_interval = reclaim_after / 4
        self._one_at_a_time = asyncio.Lock()
        idle_ms = round(reclaim_after * 1000)
        self._subscribers: list[Any] = []
        for min_idle_time, polling_interval, receive in (
            (None, _BLOCK_MS, self._receive),
            (idle_ms, min(idle_ms // 2, _BLOCK_MS), self._reclaim),
        ):
            subscriber = broker.subscriber(
                stream=StreamSub(
                    stream.name,
                    group=stream.group,
                    consumer=name,
                    batch=True,
                    max_records=batch,
                    min_idle_time=min_idle_time,
                    polling_interval=polling_interval,
                ),
                ack_policy=AckPolicy.MANUAL,
                parser=_parse,
                decoder=_decode,
                no_reply=True,
            )
            subscriber(receive)
            _create_group_from_start(subscriber)
            self._subscribers.append(subscriber)

    @property
    def consuming(self) -> bool:
        return all(_is_reading(subscriber) for subscriber in self._subscribers)

    async def revive(self) -> None:
        """FastStream stops a subscriber for good when a flush takes its group away."""
        for subscriber in self._subscribers:
            if not _is_reading(subscriber):
                ended = (task for task in subscriber.tasks if task.done() and not task.cancelled())
                for error in filter(None, (task.exception() for task in ended)):
                    log.warning("a subscriber stopped", extra={"cause": describe(error)})
                await subscriber.stop()
                await self.group.create()
                _create_group_from_start(subscriber)
                await subscriber.start()
                log.info("a subscriber was restarted")

    async def _receive(self, entries: Sequence[Entry]) -> None:
        ids = [entry.id for entry in entries]
        async with self._heartbeat(ids), self._one_at_a_time:
            await self._dispatcher.deliver(entries)
            await retry_outages(partial(self.group.acknowledge, ids), "acknowledge")

    async def _reclaim(self, entries: Sequence[Entry]) -> None:
        for entry in entries:
            deliveries = await self.group.deliveries(entry.id)
            if deliveries > MAX_DELIVERIES:
                cause = f"It was delivered {MAX_DELIVERIES} times, and never finished."
                await self._dispatcher.keep_dead_letter(entry, cause)
                await self.group.acknowledge([entry.id])
            else:
                await self._receive([entry])

    @asynccontextmanager
    async def _heartbeat(self, ids: Sequence[bytes]) -> AsyncIterator[None]:
        """Without this, work that outlasts the idle time would be reclaimed and done twice."""

        async def beat() -> None:
            while True:
                await asyncio.sleep(self._heartbeat_interval)
                with heeding_cancellation(), suppress(RedisError, OSError):
                    await self.group.hold(ids)

        beating = asyncio.create_task(beat())
        try:
            yield
        finally:
            beating.cancel()


def _create_group_from_start(subscriber: Any) -> None:
    """Should a flush take our group just before it starts, it would make its own, at the end.

    Given to `StreamSub`, this id would also be where it reads from, again and again.
    """
    subscriber.last_id = "0"


def _is_reading(subscriber: Any) -> bool:
    return bool(subscriber.running and any(not task.done() for task in subscriber.tasks))


async def _parse(raw: Any) -> StreamMessage[Any]:
    """FastStream's parser would rewrite the payload, and fail a whole batch for one entry."""
    return StreamMessage(raw, b"")


async def _decode(message: StreamMessage[Any]) -> Any:
    raw = message.raw_message
    return [Entry.read(*entry) for entry in zip(raw["message_ids"], raw["data"], strict=True)]
