"""Where a pass was cut off, so that a scraper that keeps being stopped still reaches every part."""

from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta

from redis.exceptions import RedisError

from kernelfeed.infra.bus import Bus
from kernelfeed.sources.items import Finding, Progress, Reading
from kernelfeed.sources.registry import live_reading
from kernelfeed.sources.settings import ScraperSettings

_KEPT_FOR = timedelta(days=1)


async def resumed_reading(bus: Bus, source: str, settings: ScraperSettings) -> Reading:
    """It still covers the whole source, so a lost or stale bookmark only changes the order."""
    key = f"kernelfeed:scraper:bookmark:{source}"
    start = int(await bus.redis.get(key) or 0)
    reading = live_reading(source, settings, start=start)

    async def mark(part: int) -> None:
        with suppress(RedisError, OSError):
            await (bus.redis.set(key, part, ex=_KEPT_FOR) if part else bus.redis.delete(key))

    async def marking() -> AsyncIterator[Finding]:
        reached: Progress | None = None
        async for finding in reading.findings:
            if isinstance(finding, Progress) and finding.total:
                reached = finding
                await mark((start + finding.done) % finding.total)
            yield finding
        if reached and reached.total:
            # A pass that gave up goes on after the part that failed, which may always fail.
            given_up = reached.done + 1 < reached.total
            await mark((start + reached.done + 1) % reached.total if given_up else 0)

    return replace(reading, findings=marking())
