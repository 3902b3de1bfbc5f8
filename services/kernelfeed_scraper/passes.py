"""One pass: turn a source's findings into messages on the raw stream."""

import base64
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from typing import Any
from uuid import UUID, uuid4

from kernelfeed.bus import Bus
from kernelfeed.messages.raw import RAW, PassReport, RawPage, RawRecord, Roll, Unreadable
from kernelfeed.outages import outlast
from kernelfeed.telemetry.tracing import span
from kernelfeed.text import clip, storable
from kernelfeed_scraper.findings import (
    Complete,
    Failure,
    Finding,
    Notice,
    Progress,
    Reading,
    Records,
)
from kernelfeed_scraper.memory import Memory

PAGE_RECORDS, PAGE_BYTES = 500, 1 << 20
# Of something unreadable, a dead letter keeps this much.
KEPT_BYTES = 1 << 20


@dataclass
class PassSummary:
    id: UUID = field(default_factory=uuid4)
    seen: int = 0
    published: int = 0
    messages: int = 0
    last_entry_id: bytes = b"0-0"
    failures: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    rest: float = 0


class Pass:
    def __init__(
        self, bus: Bus, reading: Reading, *, full: bool = False, accept_losses: bool = False
    ) -> None:
        self._bus, self._reading = bus, reading
        self._full, self._accept_losses = full, accept_losses
        self._memory = Memory(bus, reading.source)
        self._summary = PassSummary()

    async def run(self, on_progress: Callable[[Progress], None] = lambda _: None) -> PassSummary:
        with span("scrape", source=self._reading.source):
            async for finding in self._reading.findings:
                if isinstance(finding, Progress):
                    on_progress(finding)
                else:
                    await self._take(finding)
            await self._report()
        return self._summary

    async def _take(self, finding: Finding) -> None:
        match finding:
            case Records():
                await self._publish_news(finding)
            case Complete():
                roll = Roll(
                    **self._heading(finding.origin, finding.fetched_at),
                    listing=finding.listing,
                    seats=finding.seats,
                    accept_losses=self._accept_losses,
                )
                always = self._full or self._accept_losses
                await self._send(partial(self._memory.publish_roll, roll, finding, always=always))
            case Failure():
                await self._note_failure(finding)
            case Notice():
                self._summary.notices.append(finding.text)

    async def _publish_news(self, found: Records) -> None:
        self._summary.seen += len(found.records)
        news: list[RawRecord] | None = found.records
        if not self._full:
            news = await outlast(partial(self._memory.news_in, found), "recall records")
        if news is None:
            return
        for records in _pages(news):
            page = RawPage(
                **self._heading(found.origin, found.fetched_at),
                format=found.format,
                listing=found.listing,
                context=found.context,
                records=records,
            )
            await self._send(partial(self._memory.publish_page, page))
        self._summary.published += len(news)

    async def _note_failure(self, failure: Failure) -> None:
        cause = storable(clip(failure.cause, 1000))
        self._summary.failures.append(f"{storable(failure.origin)}: {cause}")
        self._summary.rest = max(self._summary.rest, failure.rest)
        if failure.content is not None:
            letter = Unreadable(
                **self._heading(failure.origin),
                cause=cause,
                content_base64=base64.b64encode(failure.content[:KEPT_BYTES]).decode(),
                location=storable(self._reading.location),
                scope=failure.scope,
            )
            await self._send(partial(self._bus.publish, RAW, letter))

    async def _report(self) -> None:
        failure = None
        if self._summary.failures:
            failure, *others = self._summary.failures
            failure += f" (and {len(others)} more)" if others else ""
        report = PassReport(
            **self._heading(self._reading.origin),
            failure=failure,
            notice=" ".join(self._summary.notices) or None,
            partial=self._reading.partial,
        )
        await self._send(partial(self._bus.publish, RAW, report))

    async def _send(self, publish: Callable[[], Awaitable[bytes | None]]) -> None:
        if entry_id := await outlast(publish, "publish raw records"):
            self._summary.messages += 1
            self._summary.last_entry_id = entry_id

    def _heading(self, origin: str, fetched_at: datetime | None = None) -> dict[str, Any]:
        return {
            "pass_id": self._summary.id,
            "source": self._reading.source,
            "origin": storable(origin),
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
