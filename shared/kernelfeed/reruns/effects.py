"""What verdicts do to runs, and how revoking a runner undoes it.

Notify `GROUPS_TOUCHED` after the commit.
"""

from collections.abc import Collection
from uuid import UUID

from kernelfeed.catalog import moderation
from kernelfeed.catalog.evidence import refresh_evidence
from kernelfeed.catalog.runs import reasons_unranked
from kernelfeed.catalog.state import EVIDENCE_LEVELS
from kernelfeed.catalog.write import ChangeKind, RunChange, change_between, record_changes
from kernelfeed.infra.database import Connection, load_queries
from kernelfeed.infra.telemetry.tracing import current_traceparent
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
    changes = []
    for moved in await refresh_evidence(transaction, vouched):
        if EVIDENCE_LEVELS.index(moved.after) > max(EVIDENCE_LEVELS.index(moved.before), 1):
            data, trace = {"rerun": rerun.as_json()}, current_traceparent()
            changes.append(
                RunChange(moved.group_id, moved.run_id, ChangeKind.VERIFIED, data, trace)
            )
    await record_changes(transaction, changes)
    if rerun.claim:
        dispute = True if rerun.verdict == "incorrect" and not reviewed else None
        await _mark(transaction, rerun.claim, dispute, f"A rerun disputes it. {rerun.reason}")


async def withdraw(transaction: Connection, runner_key: str) -> int:
    """Undo all that a revoked runner's results did. Gives the number of runs touched."""
    unvouched = {row["run_digest"] for row in await transaction.fetch(SQL["unvouch"], runner_key)}
    touched = {moved.run_id for moved in await refresh_evidence(transaction, unvouched)}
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
    (before,) = await transaction.fetch(SQL["lock_run"], run_id)
    timed = (v for v in await _standing(transaction, run_id) if v in ("confirmed", "slower"))
    flags = [flag for flag in before["flags"] if flag != NOT_REPRODUCED]
    flags += [NOT_REPRODUCED] if next(timed, None) == "slower" else []
    disputed = before["disputed"] if disputed is None else disputed
    if (flags, disputed) == (before["flags"], before["disputed"]):
        return False
    await transaction.execute(SQL["mark_run"], run_id, flags, disputed)
    after = {**before, "disputed": disputed}
    kind = change_between(reasons_unranked(before), reasons_unranked(after))
    change = RunChange(before["group_id"], run_id, kind, {"reason": reason}, current_traceparent())
    await record_changes(transaction, [change])
    return True


async def _standing(transaction: Connection, run_id: UUID) -> list[str]:
    return [row["verdict"] for row in await transaction.fetch(SQL["standing_verdicts"], run_id)]
