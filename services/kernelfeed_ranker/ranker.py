"""Taking changes, ranking their groups and writing their events, in one transaction."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any
from uuid import UUID

import orjson

from kernelfeed.catalog.ranking import Comparison, improvement, rank_of
from kernelfeed.catalog.runs import run_from_row
from kernelfeed.catalog.state import Authority, ChangeKind
from kernelfeed.events.pending import PendingEvent, add_pending, pending_event
from kernelfeed.infra.bus import Bus
from kernelfeed.infra.database import Connection, Database, Row, load_queries
from kernelfeed.infra.streams import EVENTS_PENDING
from kernelfeed.infra.telemetry.tracing import span
from kernelfeed.models.events import EventType
from kernelfeed.models.runs import Run
from kernelfeed_ranker.standings import Standings, read_standings, save_standings

SQL = load_queries(__file__)
_CHANGES_LOOKED_AT, _RUNS_PER_TRANSACTION = 100, 3000
_VALUES_AT_ONCE = 50_000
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
                for some in _by_size([groups[group_id] for group_id in changes]):
                    pending += await _rank_groups(transaction, some, changes)
                await add_pending(transaction, pending)
        if pending:
            await self._bus.notify(EVENTS_PENDING)
        return True


def _by_size(groups: Sequence[Row]) -> Iterator[Sequence[Row]]:
    """As many at a time as have values that fit in a few tens of MB."""
    start = size = 0
    for end, group in enumerate(groups, start=1):
        size += group["size"]
        if size >= _VALUES_AT_ONCE or end == len(groups):
            yield groups[start:end]
            start, size = end, 0


async def _rank_groups(
    transaction: Connection, groups: Sequence[Row], changes: Mapping[int, Sequence[Row]]
) -> list[PendingEvent]:
    changed = {g["id"]: [run for c in changes[g["id"]] for run in c["run_ids"]] for g in groups}
    wanted = [run for runs in changed.values() for run in runs]
    wanted += [run for group in groups if (run := group["announced_id"] or group["leader_id"])]
    rows = {row["id"]: row for row in await transaction.fetch(SQL["runs"], wanted)}
    comparisons = {
        group["id"]: await _comparison(transaction, group, [rows[r] for r in changed[group["id"]]])
        for group in groups
    }
    standings = await read_standings(transaction, comparisons)
    added = {
        group: sum(len(c["run_ids"]) for c in changes[group] if c["kind"] == ChangeKind.PUBLISHED)
        for group in standings
    }
    leaders = await save_standings(transaction, standings, added)
    if unread := [run for run in leaders.values() if run and run not in rows]:
        rows |= {row["id"]: row for row in await transaction.fetch(SQL["runs"], unread)}
    pending = []
    for group in groups:
        key = group["id"]
        pending += await _announce(
            transaction, group, changes[key], standings[key], leaders[key], rows
        )
    return pending


async def _comparison(transaction: Connection, group: Row, changed: Sequence[Row]) -> Comparison:
    native = group["comparison"] == "source_native" or any(r["source_native"] for r in changed)
    if native and any(run["authority"] == Authority.UNDONE for run in changed):
        native = await transaction.fetchval(SQL["has_native_run"], group["id"])
    return "source_native" if native else "strict_exact"


async def _announce(
    transaction: Connection,
    group: Row,
    changes: Sequence[Row],
    standings: Standings,
    leader_id: UUID | None,
    rows: Mapping[UUID, Row],
) -> list[PendingEvent]:
    announced = group["announced_id"] or group["leader_id"]
    leaders = (leader_id, announced) if leader_id != announced else ()
    shares_first_place = None
    if leaders and leader_id and announced and _is_no_news(rows[leader_id], rows[announced]):
        leaders, shares_first_place = (), announced if rows[announced]["eligible"] else None
    if shares_first_place != group["announced_id"]:
        await transaction.execute(SQL["save_announced"], group["id"], shares_first_place)

    shared = {"comparison_key": group["key"], "gpu": group["gpu"], "metric": group["metric"]}

    def ranked(run_id: UUID) -> Run:
        row = rows[run_id]
        rank = rank_of(row["value"], standings.floors) if row["eligible"] else None
        return run_from_row(row, **shared, group_size=standings.size, rank=rank)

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
    written = orjson.Fragment(run.model_dump_json())
    return pending_event(event, str(run.id), {"run": written, **data}, traceparent)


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
