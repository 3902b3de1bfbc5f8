"""Taking changes, ranking their groups and writing their events, in one transaction."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any
from uuid import UUID

import orjson

from kernelfeed.catalog.ranking import (
    Comparison,
    Interval,
    improvement,
    native_floors,
    rank_of,
    record_history,
    strict_floors,
)
from kernelfeed.catalog.runs import run_from_row
from kernelfeed.catalog.state import Authority, ChangeKind
from kernelfeed.events.pending import PendingEvent, add_pending, pending_event
from kernelfeed.infra.bus import Bus
from kernelfeed.infra.database import Connection, Database, Row, load_queries
from kernelfeed.infra.streams import EVENTS_PENDING
from kernelfeed.infra.telemetry.tracing import span
from kernelfeed.models.events import EventType
from kernelfeed.models.runs import Run

SQL = load_queries(__file__)
_CHANGES_LOOKED_AT, _RUNS_PER_TRANSACTION = 100, 3000
_BACKFILL = {"backfill": True}


class Ranker:
    def __init__(self, database: Database, bus: Bus) -> None:
        self._database, self._bus = database, bus

    async def rank_some(self) -> bool:
        """False when nothing is left that another ranker is not working on."""
        async with self._database.transaction() as transaction:
            locked = await transaction.fetch(SQL["lock_groups"], _CHANGES_LOOKED_AT)
            if not locked:
                return False
            groups = {group["id"]: group for group in locked}
            taken = await transaction.fetch(
                SQL["take_changes"], list(groups), _RUNS_PER_TRANSACTION
            )
            changes: dict[int, list[Row]] = defaultdict(list)
            for change in taken:
                changes[change["group_id"]].append(change)
            with span("rank", (change["traceparent"] for change in taken), groups=len(changes)):
                pending = []
                for group_id, its_changes in changes.items():
                    pending += await _rank_group(transaction, groups[group_id], its_changes)
                await add_pending(transaction, pending)
        if pending:
            await self._bus.notify(EVENTS_PENDING)
        return True


async def _standings(
    transaction: Connection, group_id: int, comparison: Comparison
) -> tuple[int, list[float], list[UUID]]:
    """The number of ranked runs, the floors of their ranks, and the records, oldest first."""
    if comparison == "source_native":
        ((values, times),) = await transaction.fetch(SQL["values"], group_id)
        floors = native_floors(values)
    else:
        ((values, times, lows, highs),) = await transaction.fetch(SQL["intervals"], group_id)
        floors = strict_floors(map(Interval, values, lows, highs))
    records = record_history(zip(values, times, strict=True))
    ids = await transaction.fetchval(
        SQL["record_ids"], group_id, [value for value, _ in records], [at for _, at in records]
    )
    if len(ids) < len(records):
        # One of them lost its rank between the two reads.
        return await _standings(transaction, group_id, comparison)
    return len(values), floors, ids


async def _rank_group(
    transaction: Connection, group: Row, changes: Sequence[Row]
) -> list[PendingEvent]:
    changed = [run_id for change in changes for run_id in change["run_ids"]]
    rows = {row["id"]: row for row in await transaction.fetch(SQL["runs"], changed)}
    native = group["comparison"] == "source_native" or any(
        r["source_native"] for r in rows.values()
    )
    if native and any(r["authority"] == Authority.UNDONE for r in rows.values()):
        native = await transaction.fetchval(SQL["has_native_run"], group["id"])
    comparison: Comparison = "source_native" if native else "strict_exact"
    size, floors, records = await _standings(transaction, group["id"], comparison)
    await transaction.execute(SQL["save_floors"], group["id"], floors)
    leader_id: UUID | None = await transaction.fetchval(
        SQL["save_group"],
        group["id"],
        comparison,
        sum(len(c["run_ids"]) for c in changes if c["kind"] == ChangeKind.PUBLISHED),
        size,
        records,
        records[-1] if records else None,
    )
    announced = group["announced_id"] or group["leader_id"]
    leaders = (leader_id, announced) if leader_id != announced else ()
    if unread := [run_id for run_id in leaders if run_id and run_id not in rows]:
        rows |= {row["id"]: row for row in await transaction.fetch(SQL["runs"], unread)}
    shares_first_place = None
    if leaders and leader_id and announced and _is_no_news(rows[leader_id], rows[announced]):
        leaders, shares_first_place = (), announced if rows[announced]["eligible"] else None
    if shares_first_place != group["announced_id"]:
        await transaction.execute(SQL["save_announced"], group["id"], shares_first_place)

    shared = {"comparison_key": group["key"], "gpu": group["gpu"], "metric": group["metric"]}

    def ranked(run_id: UUID) -> Run:
        row = rows[run_id]
        rank = rank_of(row["value"], floors) if row["eligible"] else None
        return run_from_row({**row, **shared, "group_size": size, "rank": rank})

    pending = []
    for change in changes:
        kind, data = ChangeKind(change["kind"]), orjson.loads(change["data"] or b"{}")
        if kind != ChangeKind.AMENDED:
            history = set(change["backfill"] or ())
            pending += [
                run_changed(kind, ranked(run_id), data, change["traceparent"])
                | (_BACKFILL if run_id in history else {})
                for run_id in change["run_ids"]
            ]
    if leaders:
        leader, previous = (ranked(run_id) if run_id else None for run_id in leaders)
        cause = next((c for c in reversed(changes) if leader_id in c["run_ids"]), None)
        pending.append(
            leader_changed(
                group["key"],
                leader,
                previous,
                reinstated=cause is not None and cause["kind"] == ChangeKind.REINSTATED,
                traceparent=(cause or changes[-1])["traceparent"],
            )
            # Later, a new leader is news wherever it comes from.
            | (_BACKFILL if (cause or changes[-1])["is_first_scrape"] else {})
        )
    return pending


def _is_no_news(leader: Row, announced: Row) -> bool:
    """An equal value dethrones nobody: not an earlier-dated one, nor another copy of the result."""
    still_first = announced["eligible"] or announced["superseded_by"] == leader["id"]
    return bool(still_first and leader["value"] == announced["value"])


def run_changed(
    kind: ChangeKind, run: Run, data: dict[str, Any], traceparent: str | None
) -> PendingEvent:
    event = EventType(f"kernelfeed.run.{kind}")
    return pending_event(event, str(run.id), {"run": run.as_json(), **data}, traceparent)


def leader_changed(
    key: str, leader: Run | None, previous: Run | None, *, reinstated: bool, traceparent: str | None
) -> PendingEvent:
    """`leader` is None when a group loses its last ranked run, `previous` when it gains a first."""
    gain = None
    if leader and leader.primary and previous and previous.primary:
        gain = improvement(previous.primary.value, leader.primary.value, leader.primary.metric)
    cause = "reinstatement" if reinstated else "new_run"
    if previous and previous.ineligible and not reinstated:
        cause = "supersession" if "SUPERSEDED" in previous.ineligible else "retraction"
    data = {
        "leader": leader and leader.as_json(),
        "previous": previous and previous.as_json(),
        "improvement": gain,
        "cause": cause,
    }
    return pending_event(EventType.LEADER_CHANGED, key, data, traceparent)
