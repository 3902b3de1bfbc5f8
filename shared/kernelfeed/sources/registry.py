"""The sources that can be read, by name."""

from pathlib import Path

from kernelfeed.errors import UsageError
from kernelfeed.sources.items import Reading
from kernelfeed.sources.requests import ScrapeRequest
from kernelfeed.sources.settings import ScraperSettings
from kernelfeed.sources.sol_execbench import fetch, responses, saved

LIVE_SOURCES = {responses.SOURCE: fetch.reading}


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
        return saved.reading(Path(request.location), request.scope)
    return LIVE_SOURCES[request.source](settings, request.location, request.scope)
