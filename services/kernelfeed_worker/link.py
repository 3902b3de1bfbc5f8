"""A worker's side of Redis: its heartbeat, its job notices, and the reports that it signs."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from pydantic import ValidationError
from redis.exceptions import ResponseError

from kernelfeed.infra.bus import Bus, entry_fields
from kernelfeed.infra.consumer_groups import ConsumerGroup, is_gone
from kernelfeed.infra.telemetry.tracing import current_traceparent
from kernelfeed.reruns import workers
from kernelfeed.reruns.messages import (
    RESULTS,
    JobNotice,
    LeaseReply,
    Report,
    Result,
    WorkerState,
    jobs_stream,
)
from kernelfeed.reruns.redaction import redacted
from kernelfeed.reruns.signing import sign


@dataclass(frozen=True, slots=True)
class NoticeEntry:
    stream: bytes
    entry_id: bytes
    rerun_id: UUID


class Link:
    def __init__(
        self, bus: Bus, key: Ed25519PrivateKey, state: WorkerState, lease_seconds: float
    ) -> None:
        self.state, self.lease_seconds = state, lease_seconds
        self._bus, self._key = bus, key
        # The scheduler fills one of the two: see `routing.stream_of`.
        own, shared = jobs_stream(state.machine.kind), jobs_stream(state.machine.slug)
        self._streams, self._group = {own.name: own, shared.name: shared}, shared.group
        self._changed = asyncio.Event()
        # A heartbeat that was read before a change must not be written after it.
        self._beating = asyncio.Lock()

    def update(self, **changes: Any) -> None:
        self.state = self.state.model_copy(update=changes)
        self._changed.set()

    async def beat(self) -> None:
        async with self._beating:
            self._changed.clear()
            await workers.beat(self._bus, self.state, lasts=self.lease_seconds)

    async def beat_and_rest(self) -> None:
        """Rest for a quarter of the lease, or until there is something new to say."""
        await self.beat()
        with suppress(TimeoutError):
            async with asyncio.timeout(self.lease_seconds / 4):
                await self._changed.wait()

    async def leave(self) -> None:
        await workers.leave(self._bus, self.state.name)

    async def take_notice(self) -> NoticeEntry | None:
        """None if none came soon.

        A FastStream subscriber would go on reading while a job runs, and hoard what idle workers
        could start.
        """
        streams, name = self._streams, self.state.name
        try:
            read = await self._bus.redis.xreadgroup(
                self._group,
                name,
                dict.fromkeys(streams, ">"),
                1,
                round(workers.LONGEST_WAIT * 1000),
            )
        except ResponseError as error:
            if not is_gone(error) and "UNBLOCKED" not in str(error):
                raise
            for stream in streams.values():
                await ConsumerGroup(self._bus, stream, name).create()
            return None
        entry = None
        for key, ((entry_id, fields),) in read or ():
            with suppress(ValidationError):
                notice = JobNotice.model_validate_json(fields.get(b"json", b""))
                if entry is None:
                    entry = NoticeEntry(key, entry_id, notice.rerun_id)
                    continue
            await self._drop(key, entry_id)
        return entry

    async def drop_notice(self, entry: NoticeEntry) -> None:
        await self._drop(entry.stream, entry.entry_id)

    async def _drop(self, stream: bytes, entry_id: bytes) -> None:
        await self._bus.redis.xdel(stream, entry_id)
        await self._bus.redis.xack(stream, self._group, entry_id)

    async def send(self, report: Report) -> bytes:
        """It never waits for room: a worker has one report at a time in the stream."""
        public = redacted(report) if isinstance(report, Result) else None
        body = sign(self._key, report, public).model_dump_json().encode()
        entry_id: bytes = await self._bus.redis.xadd(
            RESULTS.name, entry_fields(body, current_traceparent())
        )
        return entry_id

    async def is_unread(self, entry_id: bytes) -> bool:
        return bool(await self._bus.redis.xrange(RESULTS.name, entry_id, entry_id))

    async def next_reply(self, lease: UUID) -> LeaseReply | None:
        return await workers.next_reply(self._bus, lease, wait=self.lease_seconds)
