"""Giving each endpoint that has work a batch of its own, so that a slow one delays no other."""

import asyncio
import logging
import time
from contextlib import suppress
from datetime import UTC, datetime
from uuid import UUID

from kernelfeed.events.log import EventTail
from kernelfeed.infra.database import Database
from kernelfeed.infra.encryption import Encryption
from kernelfeed.infra.retries import describe, retry_outages
from kernelfeed_notifier.settings import NotifierSettings
from kernelfeed_notifier.webhooks import leases
from kernelfeed_notifier.webhooks.batch import BatchContext, DeliveryBatch
from kernelfeed_notifier.webhooks.sender import Sender

log = logging.getLogger(__name__)

_BATCHES_AT_ONCE = 500
# Batches that end closer together than this are stored together.
_PACE = 0.01
# For a longer wait, the sweep is punctual enough.
_LONGEST_ALARM = 60
_GRACE_SECONDS = 2


class Dispatcher:
    def __init__(self, settings: NotifierSettings, database: Database, sender: Sender) -> None:
        self._database, self._lease_seconds = database, settings.reclaim_after
        self._context = BatchContext(
            settings, database.pool, EventTail(database.pool), sender, Encryption(settings)
        )
        self._batches: dict[UUID, tuple[DeliveryBatch, asyncio.Task[None]]] = {}
        self._woken = asyncio.Event()
        self._renewed_at = 0.0

    def wake(self, _: object = None) -> None:
        self._woken.set()

    async def run(self) -> None:
        try:
            while True:
                self._woken.clear()
                await retry_outages(self._round, "dispatch webhooks")
                await asyncio.sleep(_PACE)
                with suppress(TimeoutError):
                    async with asyncio.timeout(self._lease_seconds / 4 if self._batches else None):
                        await self._woken.wait()
        finally:
            await self._finish()

    async def _round(self) -> None:
        await self._store_ended()
        pool = self._database.pool
        if self._batches and time.monotonic() - self._renewed_at > self._lease_seconds / 4:
            held = [batch.endpoint for batch, _ in self._batches.values()]
            await leases.renew(pool, held, self._lease_seconds)
            self._renewed_at = time.monotonic()
        room = _BATCHES_AT_ONCE - len(self._batches)
        if endpoints := await leases.lease_some(pool, self._lease_seconds, self._batches, room):
            await self._context.tail.refresh()
        for endpoint in endpoints:
            batch = DeliveryBatch(self._context, endpoint)
            task = asyncio.create_task(batch.take())
            task.add_done_callback(self.wake)
            self._batches[endpoint.id] = batch, task

    async def _store_ended(self) -> None:
        ended = [batch for batch, task in self._batches.values() if task.done()]
        if not ended:
            return
        attempts = [attempt for batch in ended for attempt in batch.attempts]
        await leases.release(self._database, [batch.endpoint for batch in ended], attempts)
        for batch in ended:
            del self._batches[batch.endpoint.id]
            self._wake_at(batch.endpoint.resume_at)
        for attempt in attempts:
            self._wake_at(attempt.next_attempt_at)

    def _wake_at(self, moment: datetime | None) -> None:
        if moment and 0 < (wait := (moment - datetime.now(UTC)).total_seconds()) < _LONGEST_ALARM:
            asyncio.get_running_loop().call_later(wait + _PACE, self.wake)

    async def _finish(self) -> None:
        """Let requests under way be answered, and store them, so that a restart repeats none."""
        if not self._batches:
            return
        for batch, _ in self._batches.values():
            batch.end()
        tasks = [task for _, task in self._batches.values()]
        _, unanswered = await asyncio.wait(tasks, timeout=_GRACE_SECONDS)
        for task in unanswered:
            task.cancel()
        await asyncio.wait(tasks)
        try:
            await asyncio.wait_for(self._store_ended(), _GRACE_SECONDS)
        except Exception as error:
            log.warning("the last deliveries will be repeated", extra={"cause": describe(error)})
        self._batches.clear()
