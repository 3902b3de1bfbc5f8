"""Stored reruns: reading them, and moving them through their lifecycle."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any
from uuid import UUID

from kernelfeed.errors import ConflictError, ForbiddenError, NotFoundError
from kernelfeed.events.pending import add_pending, pending_event
from kernelfeed.infra.bus import Bus
from kernelfeed.infra.cursors import DEFAULT_LIMIT, decode_cursor, page_of
from kernelfeed.infra.database import Connection, Database, Executor, Row, load_queries, lock
from kernelfeed.infra.streams import EVENTS_PENDING
from kernelfeed.models.base import Page
from kernelfeed.models.events import EventType
from kernelfeed.models.keys import ApiKey
from kernelfeed.models.reruns import Rerun, RerunState
from kernelfeed.models.status import RerunQueue
from kernelfeed.reruns import lifecycle, queue, visibility
from kernelfeed.reruns.messages import RERUNS_CHANGED
from kernelfeed.reruns.routing import Machine, serves
from kernelfeed.text import clip, storable

SQL = load_queries(__file__)
_SHOWN_WITH_A_RUN = 100


async def get_rerun(
    database: Executor, rerun_id: UUID | str, reader: ApiKey | None = None
) -> Rerun:
    """Here and below, as `reader` may see it: by default, as anybody may."""
    found = await _select(database, reader, "reruns.id = $3", 1, _parsed_id(rerun_id))
    if not found:
        raise _unknown(rerun_id)
    return found[0]


async def list_reruns(
    database: Executor,
    *,
    state: RerunState | None = None,
    limit: int = DEFAULT_LIMIT,
    cursor: str | None = None,
    reader: ApiKey | None = None,
) -> Page[Rerun]:
    """Newest first."""
    where = "($3::text IS NULL OR state = $3) AND ($4::uuid IS NULL OR reruns.id < $4)"
    found = await _select(database, reader, where, limit + 1, state, decode_cursor(cursor, UUID))
    return page_of(found, limit, lambda rerun: rerun.id)


async def reruns_of_run(
    database: Executor, run_id: UUID, reader: ApiKey | None = None
) -> list[Rerun]:
    """The newest of those that were asked to judge it, or that produced it."""
    # The collation is that of the index.
    its_digest = 'ARRAY(SELECT digest COLLATE "default" FROM runs WHERE id = $3)'
    where = f"claim = $3 OR reruns.runs && {its_digest}"
    return await _select(database, reader, where, _SHOWN_WITH_A_RUN, run_id)


async def rerun_queues(database: Executor, machines: Sequence[Machine]) -> list[RerunQueue]:
    return [
        RerunQueue(
            **row, hardware=row["route"], workers=sum(serves(m, row["route"]) for m in machines)
        )
        for row in map(dict, await database.fetch(SQL["queues"]))
    ]


@asynccontextmanager
async def changing_reruns(database: Database, bus: Bus) -> AsyncIterator[Connection]:
    """The transaction for any change. Changes are few, so one lock orders them all."""
    async with database.transaction() as transaction:
        await lock(transaction, "reruns")
        yield transaction
    await bus.notify(RERUNS_CHANGED)
    await bus.notify(EVENTS_PENDING)


async def rerun_row(database: Executor, rerun_id: UUID) -> Row | None:
    return await database.fetchrow(SQL["rerun_row"], rerun_id)


async def insert(transaction: Connection, **columns: Any) -> None:
    await transaction.execute(_filled(SQL["insert_rerun"], columns, first=1), *_storable(columns))


async def amend(database: Executor, rerun_id: UUID, **columns: Any) -> None:
    """For columns that `advance` does not own."""
    await database.execute(
        _filled(SQL["update_rerun"], columns, first=2), rerun_id, *_storable(columns)
    )


async def advance(
    transaction: Connection, row: Row, transition: lifecycle.Transition, **columns: Any
) -> bool:
    """Apply a transition with the columns that go with it, and announce it. False if it is void."""
    before = lifecycle.Status(row["state"], row["attempts"], row["losses"], row["measured"])
    now = lifecycle.after(before, transition)
    if now == before:
        return False
    event = lifecycle.announcement(before, now)
    if now.state != "running":
        columns["progress"] = None
    if now.state == "queued":
        columns |= {"runner_key": None, "started_at": None}
    if event == EventType.RERUN_FINISHED:
        columns.setdefault("finished_at", datetime.now(UTC))
    await amend(transaction, row["id"], **asdict(now), **columns)
    if event and not row["private"]:
        await announce(transaction, event, await get_rerun(transaction, row["id"]))
    return True


async def announce(transaction: Connection, event: EventType, rerun: Rerun) -> None:
    if rerun.private:
        return
    row = await rerun_row(transaction, rerun.id)
    data, traceparent = {"rerun": rerun.as_json()}, row["traceparent"] if row else None
    await add_pending(transaction, [pending_event(event, str(rerun.id), data, traceparent)])


def _is_theirs(row: Row, key: ApiKey) -> bool:
    return row["requester"] == str(key.id) or key.allows("admin")


async def can_be_cancelled_by(database: Executor, rerun: Rerun, key: ApiKey | None) -> bool:
    if rerun.ended or key is None or not key.allows("rerun"):
        return False
    row = await rerun_row(database, rerun.id)
    return row is not None and not row["measured"] and _is_theirs(row, key)


async def withdrawn_among(database: Executor, rerun_ids: Sequence[UUID]) -> set[UUID]:
    rows = await database.fetch(SQL["withdrawn_among"], rerun_ids) if rerun_ids else []
    return {row["id"] for row in rows}


async def cancel(transaction: Connection, reference: str, key: ApiKey) -> Rerun:
    row = await rerun_row(transaction, _parsed_id(reference))
    if row is None:
        raise _unknown(reference)
    if not _is_theirs(row, key):
        # One that this key cannot see is unknown to it.
        await get_rerun(transaction, row["id"], key)
        raise ForbiddenError(
            "NOT_OWNER", "Only the key that asked for it, or an admin, may cancel."
        )
    stopped = await advance(transaction, row, lifecycle.Cancelled(), reason="It was cancelled.")
    if not stopped and row["state"] != "cancelled":
        how = "been measured" if row["measured"] else "ended"
        raise ConflictError("RERUN_ENDED", f"It has already {how}, and cannot be cancelled.")
    return await get_rerun(transaction, row["id"], key)


async def of_revoked_keys(database: Executor) -> list[Row]:
    return await database.fetch(SQL["of_revoked_keys"])


async def cancel_revoked(transaction: Connection) -> int:
    """Cancel what revoked keys asked for, unless it has been measured. Gives how many."""
    await lock(transaction, "reruns")
    rows = await of_revoked_keys(transaction)
    for row in rows:
        await advance(transaction, row, lifecycle.Cancelled(), reason="Its key was revoked.")
    return len(rows)


async def _select(
    database: Executor, reader: ApiKey | None, where: str, limit: int, *values: object
) -> list[Rerun]:
    query = SQL["select_reruns"].format(where=f"{visibility.VISIBLE} AND ({where})")
    rows = await database.fetch(query, limit, visibility.reader_name(reader), *values)
    positions = await queue.positions(database, rows)
    return [
        Rerun.model_validate(
            {
                **seen,
                "queue_position": None,
                **(positions[seen["id"]]._asdict() if seen["id"] in positions else {}),
            }
        )
        for seen in await visibility.as_seen(database, rows, reader)
    ]


def _filled(query: str, columns: dict[str, Any], *, first: int) -> str:
    """Names come from our own keyword arguments. Values never enter the text of a query."""
    values = ", ".join(f"${n}" for n in range(first, first + len(columns)))
    return query.format(columns=", ".join(columns), values=values)


def _storable(columns: dict[str, Any]) -> list[Any]:
    return [storable(clip(v, 2000)) if isinstance(v, str) else v for v in columns.values()]


def _parsed_id(reference: UUID | str) -> UUID:
    try:
        return UUID(str(reference))
    except ValueError:
        raise _unknown(reference) from None


def _unknown(reference: UUID | str) -> NotFoundError:
    return NotFoundError("RERUN_NOT_FOUND", f"There is no rerun {clip(str(reference), 80)!r}.")
