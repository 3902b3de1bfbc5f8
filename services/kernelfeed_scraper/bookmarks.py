"""Where a pass was cut off, so that a scraper that keeps being stopped still reaches every part."""

from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta

from redis.exceptions import RedisError

from kernelfeed.bus import Bus
from kernelfeed_scraper.findings import Finding, Progress, Reading
from kernelfeed_scraper.settings import ScraperSettings
from kernelfeed_scraper.sources import live_reading

_KEPT_FOR = timedelta(days=1)


async def resumed_reading(bus: Bus, source: str, settings: ScraperSettings) -> Reading:
    """It still covers the whole source, so a lost or stale bookmark only changes the order."""
    key = f"kernelfeed:scraper:bookmark:{source}"
    start = int(await bus.redis.get(key) or 0)
    reading = live_reading(source, settings, start=start)

    async def marking() -> AsyncIterator[Finding]:
        at_last_part = False
        async for finding in reading.findings:
            if isinstance(finding, Progress) and finding.total:
                at_last_part = finding.done + 1 == finding.total
                with suppress(RedisError, OSError):
                    await bus.redis.set(key, (start + finding.done) % finding.total, ex=_KEPT_FOR)
            yield finding
        if at_last_part:
            with suppress(RedisError, OSError):
                await bus.redis.delete(key)

    return replace(reading, findings=marking())
