"""Gathering records into pages, and leaving out those that the catalog has."""

from collections.abc import AsyncIterator
from dataclasses import replace

from kernelfeed.sources.imports.importer import Catalog, Heading, Intake, Outgoing
from kernelfeed.sources.imports.records import receipts
from kernelfeed.sources.items import Finding, Records, Withheld
from kernelfeed_scraper.scrapes import PAGE_BYTES, PAGE_RECORDS

# Each record may become as large as the context: a bundle holds the solution's source.
_EXPANDED_BYTES = 16 * PAGE_BYTES


async def in_pages(
    items: AsyncIterator[Outgoing | Finding], intake: Intake
) -> AsyncIterator[Finding]:
    heading, page, size = None, None, 0
    async for item in items:
        if not isinstance(item, Outgoing):
            yield item
            continue
        if page is None or item.heading != heading or _is_full(page, size):
            if page:
                yield page
            heading, page, size = item.heading, _empty_page(item.heading, intake), 0
        page.records.append(item.record)
        size += len(item.record.text)
    if page:
        yield page


async def only_news(findings: AsyncIterator[Finding], catalog: Catalog) -> AsyncIterator[Finding]:
    """Most groups have a handful of runs, so several pages share one question to the catalog."""
    held: list[Records] = []
    size = 0
    async for finding in findings:
        if isinstance(finding, Records):
            held.append(finding)
            size += len(finding.context) + sum(len(record.text) for record in finding.records)
        if size >= PAGE_BYTES or not isinstance(finding, Records):
            for news in await _news_in(held, catalog):
                yield news
            held, size = [], 0
        if not isinstance(finding, Records):
            yield finding
    for news in await _news_in(held, catalog):
        yield news


def _empty_page(heading: Heading, intake: Intake) -> Records:
    file = intake.files[heading.file]
    first, last = heading.fetched or (None, file.read.started_at)
    return Records(
        heading.format,
        heading.listing,
        heading.origin or file.origin,
        last,
        heading.context,
        [],
        file=file.read,
        source=heading.source,
        first_fetched_at=first,
        counted=heading.counted,
    )


def _is_full(page: Records, size: int) -> bool:
    count = len(page.records)
    expanded = count * len(page.context)
    return count >= PAGE_RECORDS or size >= PAGE_BYTES or expanded >= _EXPANDED_BYTES


async def _news_in(pages: list[Records], catalog: Catalog) -> list[Finding]:
    if not pages:
        return []
    due = [receipts(p.format, p.context, p.records, p.listing, p.fetched_at) for p in pages]
    known = await catalog.known_receipts([receipt for some in due for receipt in some])
    findings: list[Finding] = []
    withheld = 0
    for page, its_receipts in zip(pages, due, strict=True):
        pairs = zip(page.records, its_receipts, strict=True)
        if news := [record for record, receipt in pairs if receipt not in known]:
            findings.append(replace(page, records=news))
        withheld += (len(page.records) - len(news)) * page.counted
    return [*findings, Withheld(withheld)]
