"""Groups: their standings and their record history."""

from collections.abc import Iterable, Sequence
from uuid import UUID

from pydantic import AwareDatetime

from kernelfeed.catalog.ranking import improvement
from kernelfeed.catalog.reads.same_gpu import groups_on_the_same_gpu
from kernelfeed.catalog.references import find_group_id
from kernelfeed.catalog.runs import run_from_row, runs_by_id
from kernelfeed.catalog.state import EVIDENCE_LEVELS
from kernelfeed.display.labels import as_digest, case_of
from kernelfeed.infra.cursors import Int32, decode_cursor, encode_cursor, page_of
from kernelfeed.infra.database import Executor, load_queries
from kernelfeed.models.base import Page
from kernelfeed.models.groups import Group, Record, Standings
from kernelfeed.models.runs import Run

SQL = load_queries(__file__)
_Place = tuple[Int32, Int32, AwareDatetime, UUID]


async def groups_by_id(database: Executor, ids: Sequence[int]) -> list[Group]:
    rows = await database.fetch(SQL["groups"], ids)
    leaders = await runs_by_id(database, [row["leader_id"] for row in rows if row["leader_id"]])
    same_gpu = await groups_on_the_same_gpu(database, rows)
    return [
        Group.model_validate(
            {**row, "leader": leaders.get(row["leader_id"]), "same_gpu": same_gpu[row["key"]]}
        )
        for row in rows
    ]


async def get_group(database: Executor, key: str) -> Group:
    (group,) = await groups_by_id(database, [await find_group_id(database, key)])
    return group


async def groups_starting_with(database: Executor, prefix: str, limit: int) -> list[Group]:
    rows = await database.fetch(SQL["groups_starting_with"], as_digest(prefix), limit)
    return await groups_by_id(database, [row["id"] for row in rows])


async def keys_alike(database: Executor, key: str) -> list[str]:
    """Its own, and those of the other groups of its case and GPU."""
    return [row["key"] for row in await database.fetch(SQL["keys_alike"], key)]


async def case_sizes(database: Executor, runs: Iterable[Run]) -> dict[str, str]:
    """By comparison key, such as `rows=8`. Without them, one operation's cases look all alike."""
    rows = await database.fetch(SQL["workloads"], [run.comparison_key for run in runs])
    return {row["key"]: case for row in rows if (case := case_of(row["workload"]))}


async def last_records(database: Executor, key: str, limit: int) -> tuple[list[Run], int | None]:
    """Oldest first, and the hardware's bound as the newest of them has it."""
    rows = await database.fetch(SQL["last_records"], key, limit)
    return [run_from_row(row) for row in rows], rows[-1]["bound_ns"] if rows else None


async def standings(
    database: Executor, key: str, limit: int, cursor: str | None, *, best_by_author: bool = False
) -> Standings:
    """By rank; within a tie, higher evidence first, then the newer observation."""
    group_id = await find_group_id(database, key)
    after = decode_cursor(cursor, _Place) or (1, None, None, None)
    query = SQL["best_by_author" if best_by_author else "standings"]
    rows = await database.fetch(query, group_id, *after, EVIDENCE_LEVELS, limit + 1)
    page = page_of([run_from_row(row) for row in rows], limit, _place)
    (group,) = await groups_by_id(database, [group_id])
    return Standings(group=group, items=page.items, next_cursor=page.next_cursor)


def _place(run: Run) -> object:
    return run.rank, EVIDENCE_LEVELS.index(run.evidence) + 1, run.observed_at, run.id


async def history(database: Executor, key: str, limit: int, cursor: str | None) -> Page[Record]:
    """Oldest first."""
    ids = await database.fetchval(SQL["records"], await find_group_id(database, key))
    start = decode_cursor(cursor, Int32) or 0
    end = min(start + limit, len(ids))
    runs = await runs_by_id(database, ids[max(0, start - 1) : end])
    items = []
    for place in range(start, end):
        run, before = runs[ids[place]], runs[ids[place - 1]].primary if place else None
        gain = (
            improvement(before.value, run.primary.value, before.metric)
            if before and run.primary
            else None
        )
        items.append(Record(run=run, improvement=gain))
    return Page(items=items, next_cursor=encode_cursor(end) if end < len(ids) else None)
