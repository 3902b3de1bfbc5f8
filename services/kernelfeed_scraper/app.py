"""The scraper as a service: a scrape of each named source when one is due, and on request."""

import logging
from collections.abc import Sequence
from functools import partial

from kernelfeed.infra.bus import Bus
from kernelfeed.infra.delivery import Delivery, Entry
from kernelfeed.infra.service import Service
from kernelfeed.sources.messages import SCRAPE_REQUESTS, ScrapeRequest
from kernelfeed.sources.registry import SOURCES, source_named
from kernelfeed.sources.scrapes import scrape_again
from kernelfeed.sources.settings import ScraperSettings
from kernelfeed_scraper.fingerprints import resumed_scrape
from kernelfeed_scraper.scrapes import ScrapePublisher, ScrapeSummary
from kernelfeed_scraper.source_lock import SourceLockLostError, with_source_lock

log = logging.getLogger(__name__)
_LOOK_EVERY = 5


async def run(settings: ScraperSettings | None = None) -> None:
    settings = settings or ScraperSettings.load()
    # A wrong one stops it now, and not at each scrape.
    for known in SOURCES:
        known.settings.load()
    async with Bus.open(settings) as bus:
        scraper = Scraper(bus, settings)
        service = Service("scraper", settings, bus)
        service.consume(SCRAPE_REQUESTS, scraper.fetch_again, keep_dead_letter=_log_only, batch=1)
        for source in (source_named(name).slug for name in settings.sources):
            look_every = min(_LOOK_EVERY, settings.scrape_every)
            service.every(look_every, partial(scraper.scrape_if_due, source))
        await service.run()


class Scraper:
    def __init__(self, bus: Bus, settings: ScraperSettings) -> None:
        self._bus, self._settings = bus, settings

    async def scrape_if_due(self, source: str) -> None:
        """The clock is a key that expires, so copies share it, and a flush makes a scrape due."""
        redis, resting = self._bus.redis, f"kernelfeed:scraper:resting:{source}"

        async def scrape_and_rest() -> None:
            if await redis.exists(resting):
                return
            scrape = await resumed_scrape(self._bus, source, self._settings)
            summary = await ScrapePublisher(self._bus, scrape).run()
            rest = max(self._settings.scrape_every, summary.rest)
            await redis.set(resting, 1, px=max(1, round(rest * 1000)))
            _log_scrape(source, summary)

        try:
            if not await redis.exists(resting):
                await with_source_lock(
                    self._bus, source, scrape_and_rest, lease=self._settings.reclaim_after
                )
        except SourceLockLostError as error:
            log.warning("a scrape was left to another copy", extra={"cause": str(error)})

    async def fetch_again(self, requests: Sequence[Delivery[ScrapeRequest]]) -> None:
        for request in (delivery.message for delivery in requests):
            again = ScrapePublisher(self._bus, scrape_again(request, self._settings), full=True)
            lease = self._settings.reclaim_after
            _log_scrape(
                request.source,
                await with_source_lock(self._bus, request.source, again.run, lease=lease),
            )


def _log_scrape(source: str, summary: ScrapeSummary) -> None:
    log.log(
        logging.WARNING if summary.failures else logging.INFO,
        "scraped a source",
        extra={
            "source": source,
            "seen": summary.seen,
            "published": summary.published,
            "failures": summary.failures[:5],
            "notices": summary.notices,
        },
    )


async def _log_only(stream: str, entry: Entry, cause: str) -> None:
    """A request comes from a dead letter, which is still in Postgres."""
    log.error("a scrape request was dropped", extra={"cause": cause})
