"""What came of each scrape: its counts, and its source's health."""

import json
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from uuid import UUID

from kernelfeed.events.pending import PendingEvent, pending_event
from kernelfeed.infra.database import Connection, Executor, load_queries
from kernelfeed.models.events import EventType
from kernelfeed.sources.messages import ScrapeReport
from kernelfeed.text import clip, storable

SQL = load_queries(__file__)
FAULTS_SHOWN = 20


@dataclass
class IngestStats:
    scrape_id: UUID
    message_id: UUID
    # `new`, `changed`, `unchanged`, `rejected`, `skipped:<reason>`, and what a mapper notes.
    counts: Counter[str] = field(default_factory=Counter)
    faults: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class IngestTotals:
    messages: int
    counts: Counter[str]
    faults: list[str]


async def add_stats(database: Executor, all_stats: Iterable[IngestStats]) -> None:
    """The first stats of a message stand: a redelivery finds its records unchanged."""
    rows = [
        (
            stats.scrape_id,
            stats.message_id,
            json.dumps(stats.counts),
            [storable(clip(fault, 1000)) for fault in stats.faults[:FAULTS_SHOWN]],
        )
        for stats in all_stats
    ]
    await database.executemany(SQL["add_stats"], rows)


async def count_for_import(
    transaction: Connection, import_id: int, all_stats: Iterable[IngestStats]
) -> None:
    counts = sum((stats.counts for stats in all_stats), Counter())
    await transaction.execute(SQL["count_for_import"], import_id, counts["new"], counts["changed"])


async def totals_of(database: Executor, scrape_id: UUID) -> IngestTotals:
    rows = await database.fetch(SQL["stats_of_scrape"], scrape_id)
    counts: Counter[str] = sum((Counter(json.loads(row["counts"])) for row in rows), Counter())
    return IngestTotals(len(rows), counts, [fault for row in rows for fault in row["faults"]])


async def forget_old_stats(database: Executor) -> None:
    await database.execute(SQL["forget_old_stats"])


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
