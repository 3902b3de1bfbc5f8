"""The Redis way in. Each entry gets one answer, as an event, however often it is delivered."""

import asyncio
import logging
from collections.abc import Sequence

from kernelfeed.errors import KernelfeedError
from kernelfeed.infra.dead_letters import dead_letter_keeper
from kernelfeed.infra.delivery import Delivery, Entry
from kernelfeed.infra.retries import is_outage
from kernelfeed.manifests.digests import digest_bytes
from kernelfeed.models.events import EventType
from kernelfeed.models.reruns import RerunRequest
from kernelfeed.reruns import queue, store, submit
from kernelfeed.reruns.requests import read_request, request_id_in
from kernelfeed.reruns.submit import earlier_answer, keep_answer
from kernelfeed.reruns.workers import live_workers
from kernelfeed_scheduler.context import Context

log = logging.getLogger(__name__)

_REQUESTER = submit.Requester("redis")
_ENTRIES = "redis entry"


async def handle(context: Context, deliveries: Sequence[Delivery[RerunRequest]]) -> None:
    for delivery in deliveries:
        await _answer(context, delivery.entry)


async def handle_unread(context: Context, stream: str, entry: Entry, cause: str) -> None:
    """What the bus gave up on. It may be malformed, or only saved with a byte order mark."""
    try:
        await _answer(context, entry)
    except Exception as error:
        if is_outage(error):
            raise
        log.exception("a rerun request failed")
        await dead_letter_keeper(context.database)(stream, entry, cause)
        fault = KernelfeedError("INTERNAL_ERROR", "It could not be handled, and is a dead letter.")
        await _reject(context, entry, fault)


async def _answer(context: Context, entry: Entry) -> None:
    try:
        request = await asyncio.to_thread(read_request, entry.body)
        planned = await submit.plan(context.database.pool, request, _REQUESTER)
        await queue.note_workers(context.database.pool, await live_workers(context.bus))
        async with context.changing() as transaction:
            if await earlier_answer(transaction, _ENTRIES, _name(entry)):
                return
            rerun, new = await submit.admit(transaction, planned, context.settings)
            await keep_answer(transaction, _ENTRIES, _name(entry), rerun.id)
            if not new:
                shared = rerun.model_copy(update={"request_id": request.id})
                await store.announce(transaction, EventType.RERUN_QUEUED, shared)
    except KernelfeedError as refusal:
        await _reject(context, entry, refusal)


async def _reject(context: Context, entry: Entry, refusal: KernelfeedError) -> None:
    request_id = request_id_in(entry.body)
    async with context.changing() as transaction:
        if not await earlier_answer(transaction, _ENTRIES, _name(entry)):
            rerun_id = await submit.reject(transaction, request_id, refusal)
            await keep_answer(transaction, _ENTRIES, _name(entry), rerun_id)


def _name(entry: Entry) -> str:
    """A sender may choose an entry's id, and use it again after a flush."""
    return f"{entry.id.decode()} {digest_bytes(entry.body)}"
