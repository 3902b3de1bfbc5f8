"""Telling history from news. Its events say `backfill`, and one summary stands for them in chat."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any
from uuid import UUID

from kernelfeed.catalog.ingest.pages import MappedPage
from kernelfeed.catalog.write import Added
from kernelfeed.events.pending import PendingEvent, pending_event
from kernelfeed.infra.database import Connection, load_queries, lock
from kernelfeed.models.events import EventType
from kernelfeed.sources.messages import RawPage, ScrapeReport

SQL = load_queries(__file__)
# Another catalog's copies of results are never news.
_COPIES = "kernelindex"


async def mark_backfill(
    transaction: Connection,
    pages: Sequence[MappedPage],
    reports: Sequence[ScrapeReport],
    added: Added,
    replaced: Mapping[UUID, UUID],
) -> list[PendingEvent]:
    """For the runs that this transaction has added. Gives the summaries that are now due."""
    history: dict[bool, set[UUID]] = defaultdict(set)
    counts: Counter[tuple[UUID, str]] = Counter()
    unmarked, firsts = set(added.new), dict[tuple[Any, ...], bool]()
    scraped = {row[0] for row in await transaction.fetch(SQL["scraped"])} if unmarked else set()
    for page in pages:
        raw, ids = page.raw, (added.ids.get(c.run.digest) for _, c in page.candidates())
        if new := unmarked.intersection(ids):
            unmarked -= new
            if (key := (raw.scrape_id, raw.source, raw.listing)) not in firsts:
                firsts[key] = await _is_first_scrape(transaction, raw, scraped)
            if (is_first := firsts[key]) or raw.history:
                history[is_first] |= new
                counts[raw.scrape_id, raw.source] += len(new)
    for is_first, runs in history.items():
        gave_way = [older for older, newer in replaced.items() if newer in runs]
        await transaction.execute(SQL["mark"], runs, gave_way, is_first)

    counts.update({(report.scrape_id, ""): 0 for report in reports})
    return await _summaries(transaction, counts, reports) if counts else []


async def _summaries(
    transaction: Connection, counts: Counter[tuple[UUID, str]], reports: Sequence[ScrapeReport]
) -> list[PendingEvent]:
    """Another normalizer may store a scrape's end before its pages. Whichever is last announces."""
    scrapes = {scrape for scrape, _ in counts}
    await lock(transaction, *(f"backfill {scrape}" for scrape in scrapes))
    await transaction.executemany(SQL["count"], [(*key, runs) for key, runs in counts.items()])
    for report in (report for report in reports if not report.partial):
        failed = report.failure is not None
        await transaction.execute(SQL["end_history"], report.source, report.scrape_id, failed)
    if reports:
        await transaction.execute(SQL["forget_old"])
    due = await transaction.fetch(SQL["take_due"], scrapes)
    return [pending_event(EventType.SOURCE_BACKFILLED, row["source"], dict(row)) for row in due]


async def _is_first_scrape(transaction: Connection, page: RawPage, scraped: set[str]) -> bool:
    if page.listing is None:
        return page.source == _COPIES
    if page.source not in scraped:
        return True
    place = (page.source, page.listing.scope, page.listing.name)
    return not await transaction.fetchval(
        SQL["is_followed"], *place, page.scrape_id, page.fetched_at
    )
