"""One job at a time: take a notice, ask for it, measure, and hold the result until it is stored."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from uuid import uuid4

from redis.exceptions import RedisError

from kernelfeed.harness.measurement import Measurement
from kernelfeed.infra.retries import retry_outages
from kernelfeed.infra.telemetry.tracing import span
from kernelfeed.manifests.digests import digest_bytes
from kernelfeed.problems.bundle import Bundle
from kernelfeed.reruns.messages import (
    GivingUp,
    Job,
    LeaseReply,
    LeaseRequest,
    Release,
    Report,
    Result,
)
from kernelfeed.text import clip, storable
from kernelfeed_worker.link import Link, NoticeEntry

log = logging.getLogger(__name__)

Measure = Callable[[Bundle, Callable[[str], None]], Awaitable[Measurement]]
# A report that is read this often and never answered is left to its lease.
_MOST_SENDINGS = 5
_HAND_BACK_SECONDS = 3


async def work(link: Link, measure: Measure) -> None:
    """Until cancelled, which hands back the job in hand."""
    while True:
        if notice := await retry_outages(link.take_notice, "wait for a job"):
            await _Attempt(link, measure, notice).run()


class _Attempt:
    def __init__(self, link: Link, measure: Measure, notice: NoticeEntry) -> None:
        self._link, self._measure, self._notice = link, measure, notice
        self._rerun_id, self._lease = notice.rerun_id, uuid4()
        # What to say if the worker is stopped now.
        self._report_on_stop: Report | None = self._giving_up(None)

    async def run(self) -> None:
        link = self._link
        link.update(rerun_id=self._rerun_id, lease=self._lease)
        try:
            await retry_outages(link.beat, "ask for a job")
            reply = await self._send_until_answered(
                LeaseRequest(rerun_id=self._rerun_id, lease=self._lease, worker=link.state.name)
            )
            if isinstance(reply, Job):
                with span("measure", [reply.traceparent], rerun=str(self._rerun_id)):
                    await self._carry_out(reply)
            await retry_outages(partial(link.drop_notice, self._notice), "end a job")
        except asyncio.CancelledError:
            await self._hand_back()
            raise
        finally:
            link.update(rerun_id=None, lease=None, attempt=None, progress=None)
        if isinstance(reply, Release) and reply.unregistered:
            log.error(
                "this runner is not registered, or was revoked; see `kernelfeed runners add`",
                extra={"public_key": link.state.public_key},
            )
            await asyncio.sleep(link.lease_seconds)

    async def _carry_out(self, job: Job) -> None:
        self._link.update(attempt=job.attempt)
        log.info("job started", extra={"rerun": str(self._rerun_id), "attempt": job.attempt})
        measuring = asyncio.create_task(self._report_on(job))
        released = asyncio.create_task(self._until_released())
        try:
            await asyncio.wait((measuring, released), return_when=asyncio.FIRST_COMPLETED)
        finally:
            # The next job must not start before this one's processes have ended.
            measuring.cancel()
            released.cancel()
            await asyncio.wait((measuring, released))
        if measuring.cancelled():
            released.result()
            log.info("job withdrawn", extra={"rerun": str(self._rerun_id)})
        elif isinstance(report := measuring.result(), Result):
            self._report_on_stop = report
            await self._send_until_answered(report)
            log.info("job finished", extra={"rerun": str(self._rerun_id)})
        else:
            await retry_outages(partial(self._link.drop_notice, self._notice), "give up a job")
            await retry_outages(partial(self._link.send, report), "give up a job")

    async def _report_on(self, job: Job) -> Result | GivingUp:
        started_at = datetime.now(UTC)
        try:
            if digest_bytes(job.bundle.encode()) != job.spec.bundle:
                raise ValueError("the bundle does not match its digest")
            bundle = Bundle.model_validate_json(job.bundle).model_copy(update={"files": job.files})
            measurement = await self._measure(bundle, self._progress)
            result = Result(
                rerun_id=self._rerun_id,
                lease=self._lease,
                attempt=job.attempt,
                spec=job.spec,
                measurement=measurement,
                started_at=started_at,
                observed_at=datetime.now(UTC),
            )
            # Better to find here than in `send` that it cannot be written.
            result.model_dump_json()
        except Exception as error:
            log.exception("a job failed", extra={"rerun": str(self._rerun_id)})
            return self._giving_up(storable(clip(f"{type(error).__name__}: {error}", 500)))
        return result

    def _progress(self, doing: str) -> None:
        self._link.update(progress=storable(clip(doing)))

    async def _until_released(self) -> None:
        while not isinstance(await self._next_reply(), Release):
            pass

    async def _send_until_answered(self, report: LeaseRequest | Result) -> LeaseReply | None:
        """Redis may lose a report, or its answer. While it only waits in the stream, so do we."""
        link = self._link
        for _ in range(_MOST_SENDINGS):
            entry_id = await retry_outages(partial(link.send, report), "send a report")
            if report is self._report_on_stop:
                self._report_on_stop = None
            unread = True
            while unread:
                # An answer is given before its report leaves the stream, hence this order.
                unread = await retry_outages(
                    partial(link.is_unread, entry_id), "wait for an answer"
                )
                reply = await self._next_reply()
                if isinstance(reply, Release) or (reply and isinstance(report, LeaseRequest)):
                    return reply
        return None

    async def _next_reply(self) -> LeaseReply | None:
        return await retry_outages(
            partial(self._link.next_reply, self._lease), "wait for a lease reply"
        )

    async def _hand_back(self) -> None:
        """If Redis does not take it in time, the lease runs out instead."""
        with suppress(RedisError, OSError):
            async with asyncio.timeout(_HAND_BACK_SECONDS):
                await self._link.drop_notice(self._notice)
                if self._report_on_stop:
                    await self._link.send(self._report_on_stop)

    def _giving_up(self, fault: str | None) -> GivingUp:
        return GivingUp(rerun_id=self._rerun_id, lease=self._lease, fault=fault)
