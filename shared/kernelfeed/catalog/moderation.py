"""A maintainer's decisions about runs. No scrape overrides them."""

from typing import Any
from uuid import UUID

from kernelfeed.catalog.failures import apply_failures
from kernelfeed.catalog.runs import run_from_row
from kernelfeed.catalog.write import (
    Update,
    change_runs,
    lock_runs,
)
from kernelfeed.infra.database import Connection, Executor, load_queries
from kernelfeed.models.runs import Run
from kernelfeed.text import storable

SQL = load_queries(__file__)


async def retract(transaction: Connection, run_id: UUID, reason: str) -> bool:
    reason = storable(reason)
    return await _decide(transaction, run_id, reason, retraction=reason)


async def undo_retraction(transaction: Connection, run_id: UUID) -> bool:
    return await _decide(transaction, run_id, "A maintainer undid its retraction.", retraction=None)


async def accept(transaction: Connection, run_id: UUID) -> bool:
    """Rank a run that was held as implausible or disputed."""
    reason = "A maintainer reviewed and accepted it."
    return await _decide(transaction, run_id, reason, accepted=True, disputed=False)


async def awaiting_review(database: Executor, limit: int) -> list[Run]:
    return [run_from_row(row) for row in await database.fetch(SQL["awaiting_review"], limit)]


async def _decide(transaction: Connection, run_id: UUID, reason: str, **decided: Any) -> bool:
    """False if that was already so."""
    (run,) = await lock_runs(transaction, [run_id])
    changed = await change_runs(transaction, [Update(run, decided, reason)])
    await transaction.execute(SQL["adopt_decisions"], run["digest"], list(decided))
    await apply_failures(transaction, [run["id"]], [run["group_id"]])
    return bool(changed)
