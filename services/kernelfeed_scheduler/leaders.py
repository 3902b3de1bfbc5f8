"""Rerunning new leaders unasked, for the sources that an operator has named."""

import logging
from typing import Any
from uuid import UUID

import orjson

from kernelfeed.errors import KernelfeedError, RateLimitedError
from kernelfeed.infra.database import load_queries
from kernelfeed.models.events import EventType
from kernelfeed.models.reruns import RerunRequest
from kernelfeed.reruns import submit
from kernelfeed.sources.registry import slug_of
from kernelfeed_scheduler.context import Context

log = logging.getLogger(__name__)
SQL = load_queries(__file__)

PRIORITY = -10
_REQUESTER = submit.Requester("new leader", automatic=True)
_EVENTS_AT_ONCE = 20_000
_WATCHED = [EventType.LEADER_CHANGED, EventType.RUN_SUPERSEDED]


async def rerun_new_leaders(context: Context) -> None:
    pool = context.database.pool
    ((seen, head),) = await pool.fetch(SQL["leader_position"])
    while seen < head and context.settings.rerun_leaders:
        # A restore passes over many numbers.
        until = min(head, (await pool.fetchval(SQL["next_event"], seen) or head) + _EVENTS_AT_ONCE)
        for sequence, body in await pool.fetch(SQL["leader_changes"], seen, until, _WATCHED):
            leader = _new_leader_in(orjson.loads(body))
            if leader and not await _consider(context, UUID(leader)):
                await pool.execute(SQL["move_leader_position"], sequence - 1)
                return
        await pool.execute(SQL["move_leader_position"], seen := until)
    if seen < head:
        await pool.execute(SQL["move_leader_position"], head)


def _new_leader_in(event: dict[str, Any]) -> str | None:
    """A leader's code may arrive later, as a run that supersedes it and is no new record."""
    if event["type"] == EventType.RUN_SUPERSEDED:
        successor: str | None = event["data"]["run"]["supersededBy"]
        return successor
    leader = event["data"]["leader"]
    return leader["id"] if leader and not event.get("backfill") else None


async def _consider(context: Context, run_id: UUID) -> bool:
    """False if it has to wait."""
    pool, settings = context.database.pool, context.settings
    names = settings.rerun_leaders
    if not await pool.fetchval(SQL["leader_is_due"], run_id, names, list(map(slug_of, names))):
        return True
    try:
        request = RerunRequest(run=str(run_id), priority=PRIORITY)
        await submit.enqueue(context.database, context.bus, request, _REQUESTER, settings)
    except RateLimitedError:
        return False
    except KernelfeedError as refusal:
        log.warning("a leader cannot be rerun", extra={"run": str(run_id), "cause": str(refusal)})
    return True
