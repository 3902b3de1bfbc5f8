"""Opening a scrape of any source: live, from its saved files, or of its sample."""

from collections.abc import AsyncGenerator, AsyncIterator
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import urlsplit

from kernelfeed.errors import UsageError
from kernelfeed.infra.settings import is_url
from kernelfeed.sources.items import Complete, Failure, Records, Revision, Scrape, ScrapeItem
from kernelfeed.sources.messages import FileRead, Import, ScrapeRequest
from kernelfeed.sources.registry import SOURCES, source_named
from kernelfeed.sources.settings import ScraperSettings
from kernelfeed.sources.source import Fetch, GivingUpError, UnreadError
from kernelfeed.text import storable


def live_scrape(
    name: str,
    settings: ScraperSettings,
    url: str | None = None,
    *,
    only: str | None = None,
    start: int = 0,
) -> Scrape:
    """Nothing is contacted until its items are read."""
    source = source_named(name)
    own, real = source.settings.load(), source.settings.model_fields["url"].default
    base = (url or own.url).rstrip("/")
    valid = base.isprintable() and is_url(base, "http", "https")
    if not valid or (parts := urlsplit(base)).username or parts.query:
        raise UsageError("BAD_URL", f"Expected a base URL without a user or query, like {real}.")
    rest = source.rest if parts.hostname == urlsplit(real).hostname else 0
    revisions: dict[str, Revision] = {}

    async def items() -> AsyncGenerator[ScrapeItem, None]:
        # An import of saved files starts sooner without an HTTP client.
        from kernelfeed.sources.http import Fetcher

        async with Fetcher.open(settings, own, source.pace) as http:
            asked = Fetch(http, base, own, only, start, revisions)
            async for item in _to_the_first_unread(source.fetch(asked)):
                yield item

    return Scrape(
        source.slug, base, base, items(), partial=bool(only), revisions=revisions, rest=rest
    )


def saved_scrape(folder: Path) -> Scrape | None:
    """None unless it holds a source's own files."""
    found = (source for source in SOURCES if source.saved and source.saved.recognises(folder))
    return next((_saved(source.name, folder) for source in found), None)


def sample_scrapes() -> list[Scrape]:
    return [
        replace(
            source.sample(), imported=Import(kind="sample", what=f"the sample of {source.name}")
        )
        for source in SOURCES
        if source.sample
    ]


def scrape_again(request: ScrapeRequest, settings: ScraperSettings) -> Scrape:
    """Of the place that a dead letter came from."""
    if request.location.startswith(("http://", "https://")):
        return live_scrape(request.source, settings, request.location, only=request.scope)
    return _saved(request.source, Path(request.location), request.scope)


async def _to_the_first_unread(items: AsyncIterator[ScrapeItem]) -> AsyncIterator[ScrapeItem]:
    """What a source cannot do without ends its scrape."""
    try:
        async for item in items:
            yield item
    except (UnreadError, GivingUpError) as error:
        yield error.failure


def _saved(name: str, folder: Path, only: str | None = None) -> Scrape:
    source, folder = source_named(name), folder.resolve()
    assert source.saved is not None
    read = FileRead(path=storable(str(folder)), started_at=datetime.now(UTC))
    saved_at, read_files = last_written(folder), source.saved.read

    async def items() -> AsyncGenerator[ScrapeItem, None]:
        async for item in _to_the_first_unread(read_files(folder, only)):
            if isinstance(item, Failure):
                yield replace(item, file=read)
            elif isinstance(item, Records):
                yield replace(item, saved_at=saved_at)
            # Saved files may be old or partial, so a row's absence from them is no evidence.
            elif not isinstance(item, Complete):
                yield item

    imported = Import(kind="saved", what=storable(folder.name))
    whole = [] if only else [read]
    return Scrape(
        source.slug, str(folder), folder.name, items(), bool(only), whole, imported=imported
    )


def last_written(path: Path) -> datetime:
    """Of a file, or of the newest file in a folder. For a pipe, now."""
    files = (file for file in (path.rglob("*") if path.is_dir() else [path]) if file.is_file())
    now = datetime.now(UTC).timestamp()
    written = max((file.stat().st_mtime for file in files), default=now)
    return datetime.fromtimestamp(min(max(written, 0), now), UTC)
