"""One scrape: turn a source's items into messages on the raw stream."""

import base64
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator
from contextlib import aclosing
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from typing import Any
from uuid import UUID, uuid4

from kernelfeed.infra.bus import Bus
from kernelfeed.infra.retries import retry_outages
from kernelfeed.infra.telemetry.tracing import span
from kernelfeed.sources.imports.records import content_keys
from kernelfeed.sources.items import (
    KEPT_BYTES,
    PAGE_BYTES,
    PAGE_RECORDS,
    Changed,
    Complete,
    ExportedSnapshot,
    Failure,
    Notice,
    Progress,
    Records,
    Revision,
    Scrape,
    ScrapeItem,
    Withheld,
)
from kernelfeed.sources.messages import (
    RAW,
    ListingSnapshot,
    RawPage,
    RawRecord,
    Repeats,
    ScrapeReport,
    Unreadable,
)
from kernelfeed.text import clip, storable
from kernelfeed_scraper.fingerprints import FingerprintCache, saved_cache

_FAILURES_KEPT = 1000
_REPEATS_AT_ONCE = 20_000


@dataclass
class ScrapeSummary:
    id: UUID = field(default_factory=uuid4)
    seen: int = 0
    published: int = 0
    messages: int = 0
    last_entry_id: bytes = b"0-0"
    failures: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    rest: float = 0
    # Records that the source itself set aside, by reason. The normalizer never counts these.
    skipped: Counter[str] = field(default_factory=Counter)
    rejected: Counter[str] = field(default_factory=Counter)

    def add_withheld(self, withheld: Withheld) -> None:
        self.seen += withheld.count
        if withheld.reason:
            self.skipped[withheld.reason] += withheld.count

    def add_failure(self, failure: Failure) -> None:
        self.rest = max(self.rest, failure.rest)
        if len(self.failures) < _FAILURES_KEPT:
            self.failures.append(storable(f"{failure.origin}: {clip(failure.cause, 1000)}"))
        if failure.reason:
            self.seen += 1
            self.rejected[failure.reason] += 1


class ScrapePublisher:
    def __init__(
        self, bus: Bus, scrape: Scrape, *, full: bool = False, accept_losses: bool = False
    ) -> None:
        self._bus, self._scrape = bus, scrape
        self._full, self._accept_losses = full, accept_losses
        self._summary = ScrapeSummary(rest=scrape.rest)
        # What saved files gave, a scrape must still confirm.
        cache = saved_cache(scrape.source) if scrape.imported else scrape.source
        self._fingerprints = FingerprintCache(bus, cache)
        self._repeats: list[int] = []

    async def run(self, on_progress: Callable[[Progress], None] = lambda _: None) -> ScrapeSummary:
        with span("scrape", source=self._scrape.source):
            if not (self._full or self._accept_losses):
                known = await retry_outages(self._fingerprints.revisions, "recall revisions")
                self._scrape.revisions.update(known)
            async with aclosing(self._scrape.items) as items:
                async for item in items:
                    if isinstance(item, Progress):
                        on_progress(item)
                    else:
                        await self._take(item)
                    await self._publish_repeats(_REPEATS_AT_ONCE)
            await self._publish_repeats(1)
            await self._report()
        return self._summary

    async def _take(self, item: ScrapeItem) -> None:
        match item:
            case Records():
                await self._publish_news(item)
            case Complete():
                snapshot = ListingSnapshot(
                    **self._header(item.origin, item.fetched_at),
                    listing=item.listing,
                    entries=item.entries,
                    accept_losses=self._accept_losses,
                )
                always = self._full or self._accept_losses
                await self._send(
                    partial(self._fingerprints.publish_snapshot, snapshot, item, always=always)
                )
            case Revision():
                await retry_outages(partial(self._fingerprints.remember, item), "keep a revision")
            case Changed():
                forget = partial(self._fingerprints.forget_revision, item.part)
                await retry_outages(forget, "forget a revision")
            case ExportedSnapshot():
                await self._publish_exported(item)
            case Withheld():
                self._summary.add_withheld(item)
                self._repeats += item.content_keys
            case Failure():
                await self._note_failure(item)
            case Notice():
                self._summary.notices.append(item.text)

    async def _publish_news(self, found: Records) -> None:
        self._summary.seen += len(found.records) * found.counted
        news: list[RawRecord] | None = found.records
        if not (self._full or found.file):
            news = await retry_outages(partial(self._fingerprints.news_in, found), "recall records")
        if self._scrape.imported and len(news or ()) < len(found.records):
            self._repeats += content_keys(found, found.records)
        if news is None:
            return
        for records in _pages(news):
            page = RawPage(
                **self._header(found.origin, found.fetched_at, found.source),
                format=found.format,
                listing=found.listing,
                context=found.context,
                records=records,
                file=found.file,
                first_fetched_at=found.first_fetched_at,
                saved_at=found.saved_at,
                newest=found.newest,
                authority=found.authority,
                kept=found.kept,
                history=found.history,
            )
            publish = self._publish_imported if found.file else self._fingerprints.publish_page
            await self._send(partial(publish, page))
        if found.listing and self._scrape.imported and not found.file:
            overridden = news if self._scrape.imported.override else []
            live = FingerprintCache(self._bus, self._scrape.source)
            await retry_outages(partial(live.forget, found.listing, overridden), "forget records")
        self._summary.published += len(news) * found.counted

    async def _publish_repeats(self, at_least: int) -> None:
        if len(self._repeats) >= at_least:
            repeats = Repeats(**self._header(self._scrape.origin), content_keys=self._repeats)
            await self._send(partial(self._bus.publish, RAW, repeats))
            self._repeats = []

    async def _publish_exported(self, found: ExportedSnapshot) -> None:
        snapshot = ListingSnapshot(
            **self._header(found.origin, found.fetched_at, found.source),
            listing=found.listing,
            entries=found.entries,
            accept_losses=True,
        )
        await self._send(partial(self._publish_imported, snapshot))

    async def _publish_imported(self, message: RawPage | ListingSnapshot) -> bytes:
        if message.listing:
            records = message.records if isinstance(message, RawPage) else []
            await FingerprintCache(self._bus, message.source).forget(message.listing, records)
        return await self._bus.publish(RAW, message)

    async def _note_failure(self, failure: Failure) -> None:
        self._summary.add_failure(failure)
        if failure.content is not None:
            dead_letter = Unreadable(
                **self._header(failure.origin),
                cause=storable(clip(failure.cause, 1000)),
                content_base64=base64.b64encode(failure.content[:KEPT_BYTES]).decode(),
                location=storable(self._scrape.location),
                scope=failure.scope,
                file=failure.file,
                refetch=failure.reason is None,
            )
            await self._send(partial(self._bus.publish, RAW, dead_letter))

    async def _report(self) -> None:
        failure = None
        if self._summary.failures:
            failure, *others = self._summary.failures
            failure += f" (and {len(others)} more)" if others else ""
        report = ScrapeReport(
            **self._header(self._scrape.origin),
            failure=failure,
            notice=" ".join(self._summary.notices) or None,
            partial=self._scrape.partial,
            read_through=self._scrape.read_through,
        )
        await self._send(partial(self._bus.publish, RAW, report))

    async def _send(self, publish: Callable[[], Awaitable[bytes | None]]) -> None:
        if entry_id := await retry_outages(publish, "publish raw records"):
            self._summary.messages += 1
            self._summary.last_entry_id = entry_id

    def _header(
        self, origin: str, fetched_at: datetime | None = None, source: str | None = None
    ) -> dict[str, Any]:
        return {
            "scrape_id": self._summary.id,
            "source": source or self._scrape.source,
            "origin": storable(origin),
            "imported": self._scrape.imported,
            "fetched_at": fetched_at or datetime.now(UTC),
        }


def _pages(records: list[RawRecord]) -> Iterator[list[RawRecord]]:
    """At least one page, since a context is worth publishing by itself."""
    page: list[RawRecord] = []
    size = 0
    for record in records:
        if page and (len(page) == PAGE_RECORDS or size + len(record.text) > PAGE_BYTES):
            yield page
            page, size = [], 0
        page.append(record)
        size += len(record.text)
    yield page
