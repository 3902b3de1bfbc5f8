"""The end of a rerun: its verdict, and what that means for the run that it checked."""

from typing import Any

import orjson

from kernelfeed.catalog import artifacts
from kernelfeed.infra.database import Connection, load_queries
from kernelfeed.infra.nudges import GROUPS_TOUCHED
from kernelfeed.manifests.digests import digest_bytes
from kernelfeed.problems.mapping import operation_slug
from kernelfeed.reruns import effects, lifecycle, results, store
from kernelfeed.reruns.claims import ClaimedRun, claimed_run
from kernelfeed.reruns.results import StoredResult
from kernelfeed.reruns.verdicts import Claim, Judgement, judge
from kernelfeed.text import clip
from kernelfeed_scheduler.context import Context

SQL = load_queries(__file__)
_REVOKED = Judgement("inconclusive", "Its runner was revoked before it was published.", None)


async def give_verdict(context: Context, digest: str) -> None:
    async with context.changing() as transaction:
        stored = await results.read(transaction, digest)
        row, subject = stored.row, stored.result.subject
        if row["settled"]:
            return
        claim = await claimed_run(transaction, subject.claim) if subject.claim else None
        judgement = _judge(stored, claim, context.settings.rerun_tolerance)
        vouched = stored.published.runs
        if row["revoked_at"]:
            await effects.retract_unsupported(transaction, row["runner_key"], vouched)
        elif claim and judgement.verdict == "confirmed":
            vouched = [*vouched, claim.digest]
            await effects.vouch(transaction, [claim.digest], digest, row["operator"])
            await artifacts.link_bundles(transaction, {claim.digest: subject.bundle})
        await _finish(transaction, stored, claim, judgement)
        rerun = await store.get_rerun(transaction, row["rerun_id"])
        await effects.apply_verdict(transaction, rerun, vouched, reviewed=row["reviewed"])
        await transaction.execute(SQL["settle"], digest)
    await context.bus.nudge(GROUPS_TOUCHED)


def _judge(stored: StoredResult, run: ClaimedRun | None, tolerance: float) -> Judgement:
    if stored.row["revoked_at"]:
        return _REVOKED
    is_source, published = stored.result.subject.is_source, stored.published
    return judge(
        Claim(run.gpu, run.nanoseconds, run.high, is_source) if run else None,
        stored.result.measurement.cases,
        hardware=published.hardware,
        timer=published.timer,
        tolerance=tolerance,
    )


async def _finish(
    transaction: Connection, stored: StoredResult, claim: ClaimedRun | None, judgement: Judgement
) -> None:
    result, published = stored.result, stored.published
    # A suite's claim is one figure for all its cases.
    claimed = claim.nanoseconds if claim and len(published.cases) == 1 else None
    outcome: dict[str, Any] = judgement._asdict() | {
        "cases": orjson.dumps([case.as_case(claimed).as_json() for case in published.cases]),
        "runs": published.runs,
        "log": digest_bytes(published.log) if published.log else None,
        "hardware": published.hardware,
        "sandbox": result.measurement.sandbox,
    }
    if row := await store.rerun_row(transaction, result.rerun_id):
        await store.advance(transaction, row, lifecycle.Published(), **outcome)
        return
    # It ran, and was announced, at the installation that exported it.
    await store.insert(
        transaction,
        id=result.rerun_id,
        state="finished",
        attempts=result.attempt,
        measured=True,
        subject=result.subject.model_dump_json().encode(),
        claim=claim and claim.id,
        claimed_ns=claim and claim.nanoseconds,
        operation=operation_slug(stored.bundle.definition),
        author=clip(stored.bundle.solution.author),
        runner_key=stored.row["runner_key"],
        created_at=result.started_at,
        started_at=result.started_at,
        finished_at=result.observed_at,
        **outcome,
    )
