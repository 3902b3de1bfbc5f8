"""Running a scrape from the command line, and waiting for what comes of it."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass
from functools import partial

from kernelfeed.catalog.ingest.stats import IngestTotals, totals_of
from kernelfeed.events import stream
from kernelfeed.infra import presence
from kernelfeed.infra.bus import Bus
from kernelfeed.infra.database import Database, load_queries
from kernelfeed.infra.retries import retry_outages
from kernelfeed.infra.settings import Settings
from kernelfeed.sources.items import Scrape
from kernelfeed.sources.messages import RAW
from kernelfeed_cli.connections import open_bus, open_database
from kernelfeed_cli.views.terminal import progress, warn
from kernelfeed_scraper.scrapes import ScrapePublisher, ScrapeSummary
from kernelfeed_scraper.source_lock import with_source_lock

SQL = load_queries(__file__)
_POLL = 0.04
_PATIENCE = 8


@dataclass(frozen=True)
class Outcome:
    summary: ScrapeSummary
    # What the normalizer made of it; None if that was not waited for.
    totals: IngestTotals | None


async def ingest(
    settings: Settings,
    scrape: Scrape,
    *,
    wait: bool,
    full: bool = False,
    accept_losses: bool = False,
    exclusive: bool = False,
    settled: Callable[[], Awaitable[bool]] | None = None,
) -> Outcome:
    """`exclusive` waits for any other scrape of the source to end first.

    `settled` is one more thing to wait for, once the normalizer is done.
    """
    async with AsyncExitStack() as stack:
        bus = await stack.enter_async_context(open_bus(settings))
        database = await stack.enter_async_context(open_database(settings)) if wait else None
        stack.callback(asyncio.create_task(_name_missing_services(bus)).cancel)
        publisher = ScrapePublisher(bus, scrape, full=full, accept_losses=accept_losses)
        with progress("Reading") as show:
            read = partial(publisher.run, lambda step: show(step.done, step.total))
            if exclusive:
                waiting = partial(warn, f"Waiting for another scrape of {scrape.source} to end.")
                lease = settings.reclaim_after
                summary = await with_source_lock(
                    bus, scrape.source, read, lease=lease, on_wait=waiting
                )
            else:
                summary = await read()
        if database is None:
            return Outcome(summary, None)
        with progress("Ranking and announcing"):
            await _until(partial(_normalized, bus, summary.last_entry_id))
            if settled:
                await _until(settled)
            await until_announced(database, bus)
        return Outcome(summary, await totals_of(database.pool, summary.id))


async def until_announced(database: Database, bus: Bus) -> None:
    """Wait for the changes that are stored now, but not for any that keep arriving."""
    pool = database.pool
    for stage in ("changes", "pending"):
        newest = await retry_outages(partial(pool.fetchval, SQL[f"newest_of_{stage}"]), "wait")
        await _until(partial(pool.fetchval, SQL[f"{stage}_done"], newest))
    sequence: int = await retry_outages(partial(pool.fetchval, SQL["last_sequence"]), "wait")

    async def streamed() -> bool:
        return await stream.head(bus) >= sequence

    await _until(streamed)


async def _normalized(bus: Bus, entry_id: bytes) -> bool:
    return not await bus.redis.xrange(RAW.name, max=entry_id, count=1)


async def _until(condition: Callable[[], Awaitable[bool]]) -> None:
    while not await retry_outages(condition, "wait"):  # noqa: ASYNC110
        await asyncio.sleep(_POLL)


async def _name_missing_services(bus: Bus) -> None:
    """Waiting is right while a service restarts, but it should never be a mystery."""
    said_at = -float("inf")
    while True:
        await asyncio.sleep(_PATIENCE)
        alive = await retry_outages(
            partial(presence.copies, bus, ("normalizer", "ranker", "notifier")), "wait"
        )
        missing = [service for service, count in alive.items() if not count]
        if missing and time.monotonic() - said_at > 60:
            said_at = time.monotonic()
            warn(f"No {' or '.join(missing)} is running. What was published waits in the queue.")
