"""Gathering records into pages, and leaving out those that the catalog has."""

from collections.abc import AsyncIterator
from dataclasses import replace

from kernelfeed.sources.imports.importer import Catalog, ImportContext, Outgoing, PageHeader
from kernelfeed.sources.imports.records import content_keys, import_keys
from kernelfeed.sources.items import PAGE_BYTES, PAGE_RECORDS, Records, ScrapeItem, Withheld
from kernelfeed.sources.messages import RawRecord

# Each record may become as large as the context: a bundle holds the solution's source.
_EXPANDED_BYTES = 16 * PAGE_BYTES


async def in_pages(
    items: AsyncIterator[Outgoing | ScrapeItem], ctx: ImportContext
) -> AsyncIterator[ScrapeItem]:
    header, page, size = None, None, 0
    async for item in items:
        if not isinstance(item, Outgoing):
            yield item
            continue
        if page is None or item.header != header or _is_full(page, size, item.record):
            if page:
                yield page
            header, page, size = item.header, _empty_page(item.header, ctx), 0
        page.records.append(item.record)
        page.kept.update([item.kept] if item.kept else [])
        size += len(item.record.text)
    if page:
        yield page


async def only_news(
    items: AsyncIterator[ScrapeItem], catalog: Catalog
) -> AsyncIterator[ScrapeItem]:
    """Most groups have a handful of runs, so several pages share one question to the catalog."""
    held: list[Records] = []
    size = 0
    async for item in items:
        if isinstance(item, Records):
            held.append(item)
            size += len(item.context) + sum(len(record.text) for record in item.records)
        if size >= PAGE_BYTES or not isinstance(item, Records):
            for news in await _news_in(held, catalog):
                yield news
            held, size = [], 0
        if not isinstance(item, Records):
            yield item
    for news in await _news_in(held, catalog):
        yield news


def _empty_page(header: PageHeader, ctx: ImportContext) -> Records:
    file = ctx.files[header.file]
    first, last = header.fetched or (None, file.read.started_at)
    return Records(
        header.format,
        header.listing,
        header.origin or file.origin,
        last,
        header.context,
        [],
        file=file.read,
        source=header.source,
        first_fetched_at=first,
        counted=header.counted,
        newest=header.newest,
        saved_at=header.saved_at if header.fetched else file.saved_at,
        authority=header.authority,
    )


def _is_full(page: Records, size: int, following: RawRecord) -> bool:
    count = len(page.records)
    if following.key and following.key == page.records[-1].key:
        count, size = count // 2, size // 2
    expanded = count * len(page.context)
    return count >= PAGE_RECORDS or size >= PAGE_BYTES or expanded >= _EXPANDED_BYTES


async def _news_in(pages: list[Records], catalog: Catalog) -> list[ScrapeItem]:
    if not pages:
        return []
    due = [import_keys(p.format, p.context, p.records, p.listing, p.fetched_at) for p in pages]
    known = await catalog.known_import_keys([import_key for some in due for import_key in some])
    items: list[ScrapeItem] = []
    withheld, repeated = 0, []
    for page, its_keys in zip(pages, due, strict=True):
        pairs = zip(page.records, its_keys, strict=True)
        news = [record for record, import_key in pairs if import_key not in known]
        if not page.listing and (keys := {record.key for record in news} - {None}):
            # Alone, a line would pass for a correction of those that the file gives beside it.
            news = [record for record in page.records if record.key in keys]
        if news:
            items.append(replace(page, records=news))
        withheld += (len(page.records) - len(news)) * page.counted
        if len(news) < len(page.records):
            repeated += content_keys(page, page.records)
    return [*items, Withheld(withheld, content_keys=repeated)]
