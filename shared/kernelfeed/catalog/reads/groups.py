"""Groups: their standings, their record history, and comparing runs."""

from collections.abc import Iterable, Sequence
from uuid import UUID

from pydantic import AwareDatetime

from kernelfeed.catalog.comparison import Conditions, first_mismatch
from kernelfeed.catalog.ranking import improvement
from kernelfeed.catalog.references import find_group_id, find_run_id
from kernelfeed.catalog.runs import run_from_row, runs_by_id
from kernelfeed.catalog.state import EVIDENCE_LEVELS
from kernelfeed.display.labels import as_digest, case_of
from kernelfeed.errors import InvalidError
from kernelfeed.infra.cursors import Int32, decode_cursor, encode_cursor, page_of
from kernelfeed.infra.database import Executor, load_queries
from kernelfeed.models.base import Page
from kernelfeed.models.groups import Group, Record, Standings
from kernelfeed.models.runs import Comparison, Run

SQL = load_queries(__file__)
_Place = tuple[Int32, Int32, AwareDatetime, UUID]

MAX_RUNS = 10


async def groups_by_id(database: Executor, ids: Sequence[int]) -> list[Group]:
    rows = await database.fetch(SQL["groups"], ids)
    leaders = await runs_by_id(database, [row["leader_id"] for row in rows if row["leader_id"]])
    return [Group.model_validate({**row, "leader": leaders.get(row["leader_id"])}) for row in rows]


async def get_group(database: Executor, key: str) -> Group:
    (group,) = await groups_by_id(database, [await find_group_id(database, key)])
    return group


async def groups_starting_with(database: Executor, prefix: str, limit: int) -> list[Group]:
    rows = await database.fetch(SQL["groups_starting_with"], as_digest(prefix), limit)
    return await groups_by_id(database, [row["id"] for row in rows])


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
        gain = improvement(before.value, run.primary.value) if before and run.primary else None
        items.append(Record(run=run, improvement=gain))
    return Page(items=items, next_cursor=encode_cursor(end) if end < len(ids) else None)


async def compare(database: Executor, references: Sequence[str]) -> Comparison:
    ids = list(dict.fromkeys([await find_run_id(database, r) for r in references[: MAX_RUNS + 1]]))
    if len(ids) < 2 or len(references) > MAX_RUNS:
        raise InvalidError("BAD_COMPARISON", f"Compare from 2 to {MAX_RUNS} different runs.")
    found = await runs_by_id(database, ids)
    runs = [found[run_id] for run_id in ids]
    rows = await database.fetch(SQL["conditions"], [run.comparison_key for run in runs])
    mismatch = first_mismatch([Conditions(*row[:-1]) for row in rows])
    # A reference, a flag or stored inputs, which the manifests leave out.
    mismatch = mismatch or ("work" if len(rows) > 1 else None)
    winner, summary = _outcome(runs, mismatch)
    return Comparison(
        runs=runs,
        comparable=mismatch is None,
        mismatch=mismatch,
        winner=winner.id if winner else None,
        summary=summary,
    )


def _outcome(runs: Sequence[Run], mismatch: str | None) -> tuple[Run | None, str]:
    if mismatch:
        return None, f"These runs differ in their {mismatch}, so their results cannot be compared."
    ranked = sorted((run for run in runs if run.rank), key=lambda run: run.rank or 0)
    if not ranked:
        return None, "None of these runs is ranked."
    if len(ranked) == 1:
        return ranked[0], f"Only the run by {ranked[0].author} is ranked."
    best, runner_up, *_ = ranked
    if best.rank == runner_up.rank:
        return None, f"The best of these runs tie at rank {best.rank}."
    margin = ""
    if best.primary and runner_up.primary and best.primary.value > 0:
        margin = f", by a factor of {runner_up.primary.value / best.primary.value:.3f}"
    return best, f"The run by {best.author} beats the run by {runner_up.author}{margin}."
