"""Gathering records into pages, and leaving out those that the catalog has."""

from collections.abc import AsyncIterator

from kernelfeed.messages.imported import receipts
from kernelfeed.messages.raw import RawRecord
from kernelfeed_scraper.findings import Finding, Records, Withheld
from kernelfeed_scraper.imports.collecting import Heading, Intake, Outgoing
from kernelfeed_scraper.passes import PAGE_BYTES, PAGE_RECORDS

# Each record may become as large as the context: a bundle holds the solution's source.
_EXPANDED_BYTES = 16 * PAGE_BYTES


async def in_pages(
    items: AsyncIterator[Outgoing | Finding], intake: Intake, *, full: bool
) -> AsyncIterator[Finding]:
    heading, page, size = None, list[RawRecord](), 0
    async for item in items:
        if not isinstance(item, Outgoing):
            yield item
            continue
        if heading and (item.heading != heading or _is_full(heading, len(page), size)):
            for finding in await _news(heading, page, intake, full):
                yield finding
            page, size = [], 0
        heading, size = item.heading, size + len(item.record.text)
        page.append(item.record)
    for finding in await _news(heading, page, intake, full) if heading else ():
        yield finding


def _is_full(heading: Heading, count: int, size: int) -> bool:
    expanded = count * len(heading.context)
    return count >= PAGE_RECORDS or size >= PAGE_BYTES or expanded >= _EXPANDED_BYTES


async def _news(
    heading: Heading, page: list[RawRecord], intake: Intake, full: bool
) -> list[Finding]:
    file, news = intake.files[heading.file], page
    first, last = heading.fetched or (None, file.read.started_at)
    if not full:
        due = receipts(heading.format, heading.context, page, heading.listing, last)
        known = await intake.catalog.known_receipts(due)
        news = [record for record, receipt in zip(page, due, strict=True) if receipt not in known]
    findings: list[Finding] = [Withheld(len(page) - len(news))] if heading.counted else []
    if news:
        origin = heading.origin or file.origin
        shared = (heading.format, heading.listing, origin, last, heading.context)
        findings.append(Records(*shared, news, file.read, heading.source, first, heading.counted))
    return findings
