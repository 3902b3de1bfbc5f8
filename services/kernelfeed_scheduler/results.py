"""A stored result's way to its verdict: its runs are published and ranked, then it is judged."""

import logging
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

import orjson

from kernelfeed.catalog import artifacts, code_access
from kernelfeed.catalog.state import RERUNS
from kernelfeed.infra.database import Connection, Row, load_queries
from kernelfeed.infra.retries import is_outage
from kernelfeed.infra.streams import GROUPS_TOUCHED
from kernelfeed.infra.telemetry.tracing import span
from kernelfeed.manifests.digests import digest_bytes
from kernelfeed.reruns import audits, effects, lifecycle, results, store
from kernelfeed.reruns.claims import ClaimedRun, claimed_run
from kernelfeed.reruns.conditions import differences, timer_of
from kernelfeed.reruns.messages import Result
from kernelfeed.reruns.publication import Publication, publication_of
from kernelfeed.reruns.redaction import redacted
from kernelfeed.reruns.results import StoredResult
from kernelfeed.reruns.verdicts import Claim, Judgement, judge
from kernelfeed.reruns.visibility import restricting
from kernelfeed.sources.imports.records import RUN_RECORD_FORMAT
from kernelfeed.sources.messages import RAW, RawPage, RawRecord
from kernelfeed.text import clip
from kernelfeed_scheduler.context import Context

log = logging.getLogger(__name__)
SQL = load_queries(__file__)
_RESULTS_AT_ONCE = 50

_REVOKED = Judgement("inconclusive", "Its runner was revoked before it was published.", None)


async def settle(context: Context) -> bool:
    """True if any result was on its way. One that cannot be settled holds up no other."""
    under_way = False
    for row in await context.database.pool.fetch(SQL["unsettled"], _RESULTS_AT_ONCE):
        try:
            await _move_on(context, row)
            under_way = True
        except Exception as error:
            if is_outage(error):
                raise
            log.exception("a result could not be settled", extra={"result": row["digest"]})
    return under_way


async def _move_on(context: Context, row: Row) -> None:
    pool, entry = context.database.pool, row["page_entry_id"]
    # The stream first: a page that has left it is in the catalog by now, or was lost.
    in_stream = entry and await context.bus.redis.xrange(RAW.name, entry, entry)
    (progress,) = await pool.fetch(SQL["progress"], row["digest"])
    overdue = row["page_age"] is None or row["page_age"] > context.settings.reclaim_after
    if progress["stored"] and progress["ranked"]:
        with span("give verdict", [row["traceparent"]]):
            await give_verdict(context, row["digest"])
    elif overdue and not progress["stored"] and not in_stream:
        with span("publish runs", [row["traceparent"]]):
            await _send_page(context, await results.read(pool, row["digest"]))


async def _send_page(context: Context, stored: StoredResult) -> None:
    page = RawPage(
        scrape_id=stored.result.rerun_id,
        source=RERUNS,
        origin=f"rerun {stored.result.rerun_id}",
        fetched_at=datetime.now(UTC),
        format=RUN_RECORD_FORMAT,
        records=[RawRecord(text=case.record.model_dump_json()) for case in stored.published.cases],
    )
    # Waiting for room would hold up the rest of the sweep.
    if await context.bus.has_room(RAW.name, len(page.model_dump_json())):
        entry_id = await context.bus.publish(RAW, page)
        await context.database.pool.execute(SQL["page_sent"], stored.row["digest"], entry_id)


async def give_verdict(context: Context, digest: str) -> None:
    async with context.changing() as transaction:
        stored = await results.read(transaction, digest)
        row, spec = stored.row, stored.result.spec
        if row["settled"]:
            return
        claim = await claimed_run(transaction, spec.claim) if spec.claim else None
        outcome = await _columns(transaction, stored, claim, context.settings.rerun_tolerance)
        if row["revoked_at"]:
            await effects.retract_unsupported(transaction, row["runner_key"], stored.published.runs)
        elif claim:
            await audits.record_claim(transaction, digest, stored.result, stored.published, claim)
        if claim and outcome["verdict"] == "confirmed":
            await effects.vouch(transaction, [claim.digest], digest, row["operator"])
            if row["bundle_digest"] == spec.bundle:
                await artifacts.link_bundles(transaction, {claim.digest: spec.bundle})
        await _finish(transaction, stored, claim, outcome)
        rerun = await store.get_rerun(transaction, row["rerun_id"])
        await effects.apply_verdict(transaction, rerun, digest, reviewed=row["reviewed"])
        await transaction.execute(SQL["settle"], digest)
    await context.bus.notify(GROUPS_TOUCHED)


def outcome_of(
    result: Result, published: Publication, run: ClaimedRun | None, tolerance: float
) -> dict[str, Any]:
    """The fields of its rerun that a result decides."""
    cases, source = result.measurement.cases, result.measurement.conditions
    claim = Claim(run.gpu, run.nanoseconds, run.high, result.spec.is_source) if run else None
    unlike = []
    if run and claim and source:
        claim = replace(claim, timer=timer_of(run.setting, source))
        is_own = run.source == source.source
        unlike = differences(run.setting, published.setting, source, cases, is_sources_own=is_own)
    judgement = judge(
        claim,
        cases,
        hardware=published.hardware,
        timer=published.setting.protocol.measurement.timer,
        suite=source.suite if source else "geom",
        differences=unlike,
        tolerance=tolerance,
    )
    # A suite's claim is one figure for all its cases.
    claimed = run.nanoseconds if run and len(published.cases) == 1 else None
    return judgement._asdict() | {
        "cases": [case.as_case(claimed).as_json() for case in published.cases],
        "runs": published.runs,
        "log": digest_bytes(published.log) if published.log else None,
        "hardware": published.hardware,
        "sandbox": result.measurement.sandbox,
    }


async def _columns(
    transaction: Connection, stored: StoredResult, claim: ClaimedRun | None, tolerance: float
) -> dict[str, Any]:
    """Where the code is private, so are the reasons that may quote it."""
    result = stored.result
    whole = outcome_of(result, stored.published, claim, tolerance)
    whole |= _REVOKED._asdict() if stored.row["revoked_at"] else {}
    if await code_access.readable(transaction, [result.spec.bundle], None):
        return whole | {"cases": orjson.dumps(whole["cases"])}
    result = redacted(result)
    public = outcome_of(result, publication_of(result, stored.outline), claim, tolerance)
    return whole | {
        "reason": whole["reason"] if stored.row["revoked_at"] else public["reason"],
        "cases": orjson.dumps(public["cases"]),
        "restricted": restricting(None, reason=whole["reason"], cases=whole["cases"]),
    }


async def _finish(
    transaction: Connection, stored: StoredResult, claim: ClaimedRun | None, outcome: dict[str, Any]
) -> None:
    result = stored.result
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
        spec=result.spec.model_dump_json().encode(),
        claim=claim and claim.id,
        claimed_ns=claim and claim.nanoseconds,
        operation=stored.outline.slug,
        author=clip(stored.outline.author),
        solution=clip(stored.outline.solution),
        runner_key=stored.row["runner_key"],
        created_at=result.started_at,
        started_at=result.started_at,
        finished_at=result.observed_at,
        **outcome,
    )
