"""The list of imports, and taking one back.

Its raw records stay, with no authority, and every run that they bore on is worked out again
without them. What a later import repeated becomes that one's. So the result is as if it had never
come, whatever has come since.
"""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

from pydantic import Field

from kernelfeed.catalog.evidence import refresh_evidence
from kernelfeed.catalog.failures import apply_failures
from kernelfeed.catalog.ingest.annotations import take_back
from kernelfeed.catalog.ingest.batch import lock_catalog
from kernelfeed.catalog.ingest.reconcile import reconcile_stored
from kernelfeed.catalog.runs import runs_by_id
from kernelfeed.errors import ConflictError, NotFoundError
from kernelfeed.infra.database import Connection, Executor, load_queries
from kernelfeed.models.base import Model
from kernelfeed.models.runs import Run

SQL = load_queries(__file__)
_AT_ONCE = 1000
LEADERS_SHOWN = 20


class ListedImport(Model):
    id: int
    who: str | None
    started_at: datetime
    what: str
    added: int = Field(serialization_alias="new")
    changed: int
    override: bool
    undone_at: datetime | None


@dataclass(frozen=True)
class Undoing:
    undone: ListedImport
    # Runs, by the event that each gets.
    standings: Counter[str]
    # Runs that change in some other way, such as their author or their evidence.
    amended: int
    leaders_changed: int
    # The first few, as the leader before and after.
    leaders: list[tuple[Run | None, Run | None]]
    # By a later import that gave them too, how many of its runs stay.
    repeated: dict[int, int]


async def list_imports(database: Executor, limit: int) -> list[ListedImport]:
    """Newest first."""
    rows = await database.fetch(SQL["imports"], limit)
    return [ListedImport.model_validate(dict(row)) for row in rows]


async def undo_import(transaction: Connection, import_id: int) -> Undoing:
    """Roll the transaction back for a preview. Otherwise, notify `GROUPS_TOUCHED` after it."""
    await lock_catalog(transaction, alone=True)
    undone = await _mark_undone(transaction, import_id)
    last_change = await transaction.fetchval(SQL["last_change"])
    reason = f"Import {import_id} was undone."

    repeated = dict(map(tuple, await transaction.fetch(SQL["hand_over"], import_id)))
    records = await transaction.fetch(SQL["disown_records"], import_id)
    annotations = await transaction.fetch(SQL["drop_annotations"], import_id)
    rows = {tuple(row) for row in await transaction.fetch(SQL["drop_snapshots"], import_id)}
    rows |= {(r["source"], r["scope"], r["key"]) for r in records if r["run_id"] is None}
    named = [each[name] for each in annotations for name in ("run_digest", "superseded_by")]
    run_ids = {record["run_id"] for record in records if record["run_id"]}
    run_ids |= {row["id"] for row in await transaction.fetch(SQL["run_ids"], named)}

    changed = await take_back(transaction, annotations, reason)
    ordered, places = sorted(run_ids), sorted(rows)
    for start in range(0, max(len(ordered), len(places)), _AT_ONCE):
        some = slice(start, start + _AT_ONCE)
        done = await reconcile_stored(transaction, ordered[some], places[some], reason=reason)
        changed |= done.changed
    changed |= await apply_failures(transaction, changed | run_ids)
    unlinked = await transaction.fetch(SQL["drop_what_came_along"], import_id)
    changed |= await refresh_evidence(transaction, [row["run_digest"] for row in unlinked])
    return await _account(transaction, undone, last_change, changed, repeated)


async def _mark_undone(transaction: Connection, import_id: int) -> ListedImport:
    row = await transaction.fetchrow(SQL["import"], import_id)
    if row is None:
        raise NotFoundError(
            "IMPORT_NOT_FOUND", f"There is no import {import_id}. `kernelfeed imports` lists them."
        )
    if row["undone_at"]:
        raise ConflictError("ALREADY_UNDONE", f"Import {import_id} has been undone already.")
    await transaction.execute(SQL["mark_undone"], import_id)
    return ListedImport.model_validate(dict(row))


async def _account(
    transaction: Connection,
    undone: ListedImport,
    last_change: int,
    changed: set[UUID],
    repeated: dict[int, int],
) -> Undoing:
    announced = dict(map(tuple, await transaction.fetch(SQL["announced"], last_change)))
    pairs = await transaction.fetch(SQL["leaders"], last_change)
    shown = pairs[:LEADERS_SHOWN]
    runs = await runs_by_id(transaction, [run_id for pair in shown for run_id in pair if run_id])
    return Undoing(
        undone,
        Counter(announced.values()),
        len(changed - announced.keys()),
        len(pairs),
        [(runs.get(before), runs.get(after)) for before, after in shown],
        repeated,
    )
