"""The sources that can be read, by name."""

from pathlib import Path

from kernelfeed.errors import UsageError
from kernelfeed.messages.scrapes import ScrapeRequest
from kernelfeed_scraper.findings import Reading
from kernelfeed_scraper.settings import ScraperSettings
from kernelfeed_scraper.sources import sol_folder, sol_live, sol_responses

LIVE_SOURCES = {sol_responses.SOURCE: sol_live.reading}


def live_reading(
    source: str, settings: ScraperSettings, url: str | None = None, *, start: int = 0
) -> Reading:
    if source not in LIVE_SOURCES:
        known = ", ".join(LIVE_SOURCES)
        raise UsageError("UNKNOWN_SOURCE", f"There is no source {source!r}. Try: {known}.")
    return LIVE_SOURCES[source](settings, url, start=start)


def reading_again(request: ScrapeRequest, settings: ScraperSettings) -> Reading:
    """The place that a dead letter came from."""
    if not request.location.startswith(("http://", "https://")):
        return sol_folder.reading(Path(request.location), request.scope)
    return LIVE_SOURCES[request.source](settings, request.location, request.scope)
