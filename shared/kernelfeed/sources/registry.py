"""The sources that can be read, by name."""

from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

from kernelfeed.errors import UsageError
from kernelfeed.sources.imports import mappers, records
from kernelfeed.sources.imports.records import RUN_RECORD_FORMAT
from kernelfeed.sources.imports.traces.mapper import TraceMapper
from kernelfeed.sources.items import Scrape
from kernelfeed.sources.mapped import Mapper
from kernelfeed.sources.messages import ScrapeRequest
from kernelfeed.sources.settings import ScraperSettings
from kernelfeed.sources.sol_execbench import fetch, responses, saved
from kernelfeed.sources.sol_execbench.mappers import BoardMapper, ListMapper

LIVE_SOURCES = {responses.SOURCE: fetch.scrape}

MAPPERS: dict[str, Callable[[str], Mapper]] = {
    RUN_RECORD_FORMAT: mappers.RunRecordMapper,
    records.ANNOTATION_FORMAT: mappers.AnnotationMapper,
    records.CREDIT_FORMAT: mappers.CreditMapper,
    records.MANIFEST_FORMAT: mappers.ManifestMapper,
    records.TOMBSTONE_FORMAT: mappers.TombstoneMapper,
    records.TRACE_FORMAT: TraceMapper,
    "sol-execbench/list": ListMapper,
    "sol-execbench/board": BoardMapper,
}
# A context may hold a solution's whole source.
_LONGEST_CACHED = 256 << 10


def live_scrape(
    source: str, settings: ScraperSettings, url: str | None = None, *, start: int = 0
) -> Scrape:
    if source not in LIVE_SOURCES:
        known = ", ".join(LIVE_SOURCES)
        raise UsageError("UNKNOWN_SOURCE", f"There is no source {source!r}. Try: {known}.")
    return LIVE_SOURCES[source](settings, url, start=start)


def scrape_again(request: ScrapeRequest, settings: ScraperSettings) -> Scrape:
    """The place that a dead letter came from."""
    if not request.location.startswith(("http://", "https://")):
        return saved.scrape(Path(request.location), request.scope)
    return LIVE_SOURCES[request.source](settings, request.location, request.scope)


def mapper_for(format_name: str, context: str) -> Mapper:
    make = _mapper if len(context) <= _LONGEST_CACHED else _mapper.__wrapped__
    return make(format_name, context)


@lru_cache(maxsize=64)
def _mapper(format_name: str, context: str) -> Mapper:
    if format_name not in MAPPERS:
        raise ValueError(f"this release has no mapper for {format_name!r}")
    return MAPPERS[format_name](context)
