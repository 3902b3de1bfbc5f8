"""Sending a stored result's runs through the normalizer. It is judged once they can be read."""

import logging
from datetime import UTC, datetime

from kernelfeed.infra.database import Row, load_queries
from kernelfeed.infra.retries import is_outage
from kernelfeed.infra.telemetry.tracing import span
from kernelfeed.reruns import results
from kernelfeed.reruns.publication import SOURCE
from kernelfeed.reruns.results import StoredResult
from kernelfeed.sources.imports.run_record import RUN_RECORD_FORMAT
from kernelfeed.sources.messages import RAW, RawPage, RawRecord
from kernelfeed_scheduler import judging
from kernelfeed_scheduler.context import Context

log = logging.getLogger(__name__)
SQL = load_queries(__file__)
_RESULTS_AT_ONCE = 50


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
            await judging.give_verdict(context, row["digest"])
    elif overdue and not progress["stored"] and not in_stream:
        with span("publish runs", [row["traceparent"]]):
            await _send_page(context, await results.read(pool, row["digest"]))


async def _send_page(context: Context, stored: StoredResult) -> None:
    page = RawPage(
        pass_id=stored.result.rerun_id,
        source=SOURCE,
        origin=f"rerun {stored.result.rerun_id}",
        fetched_at=datetime.now(UTC),
        format=RUN_RECORD_FORMAT,
        records=[RawRecord(text=case.record.model_dump_json()) for case in stored.published.cases],
    )
    # Waiting for room would hold up the rest of the sweep.
    if await context.bus.has_room(RAW.name, len(page.model_dump_json())):
        entry_id = await context.bus.publish(RAW, page)
        await context.database.pool.execute(SQL["page_sent"], stored.row["digest"], entry_id)
