"""Where a scrape was cut off, so that a scraper that is often stopped still reaches every part."""

from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta

from redis.exceptions import RedisError

from kernelfeed.infra.bus import Bus
from kernelfeed.sources.items import Progress, Scrape, ScrapeItem
from kernelfeed.sources.scrapes import live_scrape
from kernelfeed.sources.settings import ScraperSettings

_KEPT_FOR = timedelta(days=1)


async def resumed_scrape(bus: Bus, source: str, settings: ScraperSettings) -> Scrape:
    """It still covers the whole source, so a lost or stale bookmark only changes the order."""
    key = f"kernelfeed:scraper:bookmark:{source}"
    start = int(await bus.redis.get(key) or 0)
    scrape = live_scrape(source, settings, start=start)

    async def mark(part: int) -> None:
        with suppress(RedisError, OSError):
            await (bus.redis.set(key, part, ex=_KEPT_FOR) if part else bus.redis.delete(key))

    async def marking() -> AsyncIterator[ScrapeItem]:
        reached: Progress | None = None
        async for item in scrape.items:
            if isinstance(item, Progress) and item.total:
                reached = item
                await mark((start + item.done) % item.total)
            yield item
        if reached and reached.total:
            # A scrape that gave up goes on after the part that failed, which may always fail.
            given_up = reached.done + 1 < reached.total
            await mark((start + reached.done + 1) % reached.total if given_up else 0)

    return replace(scrape, items=marking())
