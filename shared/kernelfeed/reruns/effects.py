"""What verdicts do to runs, and how revoking a runner undoes it.

Notify `GROUPS_TOUCHED` after the commit.
"""

from collections.abc import Collection
from uuid import UUID

from kernelfeed.catalog import moderation
from kernelfeed.catalog.evidence import refresh_evidence
from kernelfeed.catalog.state import ChangeKind
from kernelfeed.catalog.write import (
    Update,
    announce_runs,
    change_runs,
    lock_runs,
)
from kernelfeed.infra.database import Connection, Row, load_queries
from kernelfeed.models.reruns import Rerun
from kernelfeed.reruns.audits import runs_of_the_same_code

SQL = load_queries(__file__)
NOT_REPRODUCED = "NOT_REPRODUCED"


async def vouch(
    transaction: Connection, run_digests: Collection[str], result_digest: str, operator: str
) -> None:
    await transaction.execute(SQL["vouch"], list(run_digests), result_digest, operator)


async def apply_verdict(
    transaction: Connection, rerun: Rerun, result_digest: str, *, reviewed: bool
) -> None:
    """For a rerun that has just finished, whose result's vouches and audits are stored."""
    touched = {*rerun.runs, *await runs_of_the_same_code(transaction, [result_digest])}
    if rerun.claim:
        (claim,) = await lock_runs(transaction, [rerun.claim])
        touched.add(claim["digest"])
        await _mark_claim(transaction, rerun, claim, reviewed=reviewed)
    await refresh_evidence(transaction, touched, rerun)
    if any(case.outcome == "fails_audit" for case in rerun.cases):
        ids = [row["id"] for row in await transaction.fetch(SQL["failed_by"], result_digest)]
        data = {"rerun": rerun.as_json(), "reason": rerun.reason}
        await announce_runs(
            transaction, await lock_runs(transaction, ids), ChangeKind.AUDIT_FAILED, data
        )


async def _mark_claim(transaction: Connection, rerun: Rerun, claim: Row, *, reviewed: bool) -> None:
    findings = {row["finding"] for row in await transaction.fetch(SQL["findings"], claim["id"])}
    # Only the older check, which also accused honest kernels, can have found this one incorrect.
    is_cleared = "passed" in findings and "wrong" not in findings
    dispute, reason = None, f"A rerun disputes it. {rerun.reason}"
    if rerun.verdict == "incorrect" and not (reviewed or is_cleared):
        dispute = True
    elif is_cleared and "incorrect" in await _verdicts(transaction, claim["id"]):
        dispute, reason = False, "It has passed a rerun with the audit."
    await _mark(transaction, claim["id"], dispute, reason)


async def withdraw(transaction: Connection, runner_key: str) -> int:
    """Undo all that a revoked runner's results did. Gives the number of runs touched."""
    unvouched = {row["run_digest"] for row in await transaction.fetch(SQL["unvouch"], runner_key)}
    results = [
        row["digest"] for row in await transaction.fetch(SQL["results_of_runner"], runner_key)
    ]
    unaudited = await runs_of_the_same_code(transaction, results)
    await transaction.execute(SQL["drop_audits"], results)
    touched = await refresh_evidence(transaction, {*unvouched, *unaudited})
    touched |= await retract_unsupported(transaction, runner_key)
    for judged in await transaction.fetch(SQL["judged_by"], runner_key):
        lifted = judged["disputed"] and "incorrect" not in await _verdicts(
            transaction, judged["claim"]
        )
        reason = "The runner that disputed it was revoked."
        if await _mark(transaction, judged["claim"], False if lifted else None, reason):
            touched.add(judged["claim"])
        (claim,) = await lock_runs(transaction, [judged["claim"]])
        touched |= await refresh_evidence(transaction, [claim["digest"]])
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
    timed = (v for v in await _verdicts(transaction, run_id) if v in ("confirmed", "slower"))
    flags = [flag for flag in before["flags"] if flag != NOT_REPRODUCED]
    flags += [NOT_REPRODUCED] if next(timed, None) == "slower" else []
    marks = {"flags": flags, "disputed": before["disputed"] if disputed is None else disputed}
    return bool(await change_runs(transaction, [Update(before, marks, reason)]))


async def _verdicts(transaction: Connection, run_id: UUID) -> list[str]:
    return [row["verdict"] for row in await transaction.fetch(SQL["verdicts_in_force"], run_id)]
