"""Whether each source is failing, and the events when that changes."""

from collections.abc import Collection, Sequence

from kernelfeed.events.pending import PendingEvent, pending_event
from kernelfeed.infra.database import Connection, load_queries
from kernelfeed.models.events import EventType
from kernelfeed.sources.messages import ScrapeReport
from kernelfeed.text import storable

SQL = load_queries(__file__)


async def update_health(
    transaction: Connection, reports: Sequence[ScrapeReport], snapshotted: Collection[str]
) -> list[PendingEvent]:
    """From finished scrapes, and from the sources in `snapshotted`, which sent a snapshot."""
    reports = [report for report in reports if not report.partial]
    pending = []
    for source in sorted({*snapshotted, *(report.source for report in reports)}):
        await transaction.execute(SQL["lock_source"], source)
        for report in (report for report in reports if report.source == source):
            failure, notice = (text and storable(text) for text in (report.failure, report.notice))
            await transaction.execute(
                SQL["record_scrape"], source, report.fetched_at, failure, notice
            )
        (row,) = await transaction.fetch(SQL["failure_reasons"], source)
        was, now = row["announced"], row["current"]
        if was != now:
            await transaction.execute(SQL["announce_failure"], source, now)
        if bool(was) != bool(now):
            kind = EventType.SOURCE_FAILING if now else EventType.SOURCE_RECOVERED
            pending.append(pending_event(kind, source, {"source": source, "reason": now or was}))
    return pending
