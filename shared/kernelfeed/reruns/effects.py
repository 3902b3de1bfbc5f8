"""What verdicts do to runs, and how revoking a runner undoes it.

Notify `GROUPS_TOUCHED` after the commit.
"""

from collections.abc import Collection
from uuid import UUID

from kernelfeed.catalog import moderation
from kernelfeed.catalog.evidence import refresh_evidence
from kernelfeed.catalog.write import (
    Update,
    change_runs,
    lock_runs,
)
from kernelfeed.infra.database import Connection, load_queries
from kernelfeed.models.reruns import Rerun

SQL = load_queries(__file__)
NOT_REPRODUCED = "NOT_REPRODUCED"


async def vouch(
    transaction: Connection, run_digests: Collection[str], result_digest: str, operator: str
) -> None:
    await transaction.execute(SQL["vouch"], list(run_digests), result_digest, operator)


async def apply_verdict(
    transaction: Connection, rerun: Rerun, vouched: Collection[str], *, reviewed: bool
) -> None:
    """For a rerun that has just finished, whose result has vouched for the runs in `vouched`."""
    await refresh_evidence(transaction, vouched, rerun)
    if rerun.claim:
        dispute = True if rerun.verdict == "incorrect" and not reviewed else None
        await _mark(transaction, rerun.claim, dispute, f"A rerun disputes it. {rerun.reason}")


async def withdraw(transaction: Connection, runner_key: str) -> int:
    """Undo all that a revoked runner's results did. Gives the number of runs touched."""
    unvouched = {row["run_digest"] for row in await transaction.fetch(SQL["unvouch"], runner_key)}
    touched = await refresh_evidence(transaction, unvouched)
    touched |= await retract_unsupported(transaction, runner_key)
    for judged in await transaction.fetch(SQL["judged_by"], runner_key):
        lifted = judged["disputed"] and "incorrect" not in await _standing(
            transaction, judged["claim"]
        )
        reason = "The runner that disputed it was revoked."
        if await _mark(transaction, judged["claim"], False if lifted else None, reason):
            touched.add(judged["claim"])
    return len(touched)


async def retract_unsupported(
    transaction: Connection, runner_key: str, among: list[str] | None = None
) -> set[UUID]:
    """A stolen key's runs would otherwise go on leading their groups."""
    ids = [row["id"] for row in await transaction.fetch(SQL["unsupported_runs"], runner_key, among)]
    for run_id in ids:
        await moderation.retract(transaction, run_id, "The runner that measured it was revoked.")
    return set(ids)


async def _mark(transaction: Connection, run_id: UUID, disputed: bool | None, reason: str) -> bool:
    """Bring its flag up to date, and set `disputed` unless that is None. False if nothing moved."""
    (before,) = await lock_runs(transaction, [run_id])
    timed = (v for v in await _standing(transaction, run_id) if v in ("confirmed", "slower"))
    flags = [flag for flag in before["flags"] if flag != NOT_REPRODUCED]
    flags += [NOT_REPRODUCED] if next(timed, None) == "slower" else []
    marks = {"flags": flags, "disputed": before["disputed"] if disputed is None else disputed}
    return bool(await change_runs(transaction, [Update(before, marks, reason)]))


async def _standing(transaction: Connection, run_id: UUID) -> list[str]:
    return [row["verdict"] for row in await transaction.fetch(SQL["standing_verdicts"], run_id)]
