"""One batch of raw messages: map, store, reconcile and count, in one transaction."""

import asyncio
import base64
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from uuid import UUID, uuid5

import asyncpg
from tenacity import retry, retry_if_exception_type, stop_after_attempt

from kernelfeed.catalog.backfill.marking import mark_backfill
from kernelfeed.catalog.ingest.batch import Stored, import_in, store_batch
from kernelfeed.catalog.ingest.clock import by_our_clock
from kernelfeed.catalog.ingest.pages import MappedPage, dead_letter_for, map_page
from kernelfeed.catalog.ingest.stats import IngestStats, add_stats, count_for_import, update_health
from kernelfeed.events.pending import add_pending
from kernelfeed.infra import dead_letters
from kernelfeed.infra.bus import Bus
from kernelfeed.infra.database import Database
from kernelfeed.infra.dead_letters import Undeliverable
from kernelfeed.infra.delivery import Delivery
from kernelfeed.infra.streams import EVENTS_PENDING, GROUPS_TOUCHED
from kernelfeed.sources.messages import (
    RAW,
    SCRAPE_REQUESTS,
    ListingSnapshot,
    RawMessage,
    RawPage,
    ScrapeReport,
    ScrapeRequest,
    Unreadable,
    listing_field,
    sent_snapshots_key,
)

Batch = Sequence[Delivery[RawMessage]]

# A transaction of this many records is still short, and its manifests fit in a few tens of MB.
_RECORDS_PER_TRANSACTION = 1000
# A record may bring code or a log, and an imported one a bundle as large as its page's context.
_BYTES_PER_RECORD = 16 << 10
_RACES_LOST = 50
_REFUSED_VALUE = (asyncpg.DataError, asyncpg.ProgramLimitExceededError, OverflowError)


class Normalizer:
    def __init__(self, database: Database, bus: Bus) -> None:
        self._database, self._bus = database, bus

    async def handle(self, deliveries: Batch) -> None:
        """Each batch is mapped while Postgres stores the one before."""
        timed = [Delivery(by_our_clock(d.message, d.entry.id), d.entry) for d in deliveries]
        batches = list(_batches(timed))
        mapping = asyncio.create_task(_map(batches[0]))
        try:
            for batch, following in zip_longest(batches, batches[1:], fillvalue=()):
                pages = await mapping
                mapping = asyncio.create_task(_map(following))
                await self._store_or_split(batch, pages)
        finally:
            mapping.cancel()

    async def _store_or_split(self, batch: Batch, pages: Sequence[MappedPage]) -> None:
        """If Postgres refuses a value that mapped well, halve the page to find its record."""
        try:
            await self._store(batch, pages)
        except _REFUSED_VALUE as error:
            page = batch[0].message
            if len(batch) > 1 or not isinstance(page, RawPage) or not page.records:
                raise
            if len(page.records) == 1:
                dead_letter = dead_letter_for(
                    page, page.records[0], f"It cannot be stored: {error}"
                )
                async with self._database.transaction() as transaction:
                    await dead_letters.keep(transaction, [dead_letter])
                    counts = Counter(("rejected", "unstorable"))
                    stats = IngestStats(page.scrape_id, page.id, counts, [dead_letter.fault])
                    await add_stats(transaction, [stats])
                return
            middle = len(page.records) // 2
            for name, records in (("a", page.records[:middle]), ("b", page.records[middle:])):
                half = page.model_copy(update={"id": uuid5(page.id, name), "records": records})
                await self.handle([Delivery(half, batch[0].entry)])

    # Each lost race means that another normalizer has stored a part, which is then known.
    @retry(
        retry=retry_if_exception_type(asyncpg.UniqueViolationError),
        stop=stop_after_attempt(_RACES_LOST),
        reraise=True,
    )
    async def _store(self, batch: Batch, pages: Sequence[MappedPage]) -> None:
        messages = [delivery.message for delivery in batch]
        pages = list({page.raw.id: page for page in pages}.values())
        snapshots = [message for message in messages if isinstance(message, ListingSnapshot)]
        reports = [message for message in messages if isinstance(message, ScrapeReport)]
        undeliverable = [each for page in pages for each in page.undeliverable]
        undeliverable += [_dead_letter(m) for m in messages if isinstance(m, Unreadable)]
        all_stats = {m.id: IngestStats(m.scrape_id, m.id) for m in messages}
        async with self._database.transaction() as transaction:
            stored = await store_batch(transaction, messages, pages)
            added, reconciled = stored.added, stored.reconciled
            await dead_letters.keep(transaction, undeliverable)
            for report in reports:
                await dead_letters.close_mended(transaction, report.read_through)
            pending = await update_health(transaction, reports, {s.source for s in snapshots})
            pending += await mark_backfill(
                transaction, stored.pages, reports, added, reconciled.replaced
            )
            await add_pending(transaction, pending)
            _count(stored, all_stats)
            if stored.import_id and (added.new or reconciled.changed):
                await count_for_import(transaction, stored.import_id, all_stats.values())
            for message_id, fault in reconciled.faults.items():
                all_stats[message_id].faults.append(fault)
            await add_stats(transaction, all_stats.values())
        for source, scope, listing in reconciled.unconfirmed:
            await self._bus.redis.hdel(sent_snapshots_key(source), listing_field(scope, listing))
        if added.new or reconciled.changed:
            await self._bus.notify(GROUPS_TOUCHED)
        if pending:
            await self._bus.notify(EVENTS_PENDING)


def _batches(deliveries: Batch) -> Iterator[Batch]:
    start = size = 0
    for end, delivery in enumerate(deliveries, start=1):
        size += _weight(delivery.message)
        last = end == len(deliveries) or _import_id(deliveries[end]) != _import_id(delivery)
        if size >= _RECORDS_PER_TRANSACTION or last:
            yield deliveries[start:end]
            start, size = end, 0


def _import_id(delivery: Delivery[RawMessage]) -> UUID | None:
    """A transaction holds no more than one import, and nothing beside it."""
    return delivery.message.scrape_id if import_in(delivery.message) else None


async def _map(batch: Batch) -> list[MappedPage]:
    return [
        await map_page(delivery.message, delivery.entry.traceparent)
        for delivery in batch
        if isinstance(delivery.message, RawPage)
    ]


def _weight(message: RawMessage) -> int:
    if not isinstance(message, RawPage):
        return 0
    shared = len(message.context) if message.file else 0
    sizes = (shared + len(record.text) for record in message.records)
    return sum(1 + size // _BYTES_PER_RECORD for size in sizes)


def _count(stored: Stored, all_stats: dict[UUID, IngestStats]) -> None:
    added, changed = stored.added, stored.reconciled.changed
    uncounted = set(added.new)
    for page in stored.pages:
        stats = all_stats[page.raw.id]
        stats.counts.update(page.counts())
        stats.faults += [dead_letter.fault for dead_letter in page.undeliverable]
        for _, candidate in page.candidates():
            run_id = added.ids[candidate.run.digest]
            new = run_id in uncounted
            stats.counts["changed" if run_id in changed else "new" if new else "unchanged"] += 1
            stats.counts["held"] += new and (candidate.implausible or bool(candidate.doubt))
            uncounted.discard(run_id)
    # A correction counts once. Any other run that changed with no record of its own counts too.
    read, replaced = set(added.ids.values()), stored.reconciled.replaced
    others = sum(replaced.get(run_id) not in changed for run_id in changed - read)
    next(iter(all_stats.values())).counts.update(changed=others, refused=stored.refused)


def _dead_letter(message: Unreadable) -> Undeliverable:
    """Its bytes will never parse, so replaying it fetches it again, if a scraper can."""
    content = base64.b64decode(message.content_base64)
    if not message.refetch:
        body = message.model_dump_json().encode()
        return Undeliverable(
            message.origin, message.cause, content, RAW.name, body, file=message.file
        )
    request = ScrapeRequest(source=message.source, location=message.location, scope=message.scope)
    return Undeliverable(
        message.origin,
        message.cause,
        content,
        SCRAPE_REQUESTS.name,
        request.model_dump_json().encode(),
        identity=f"{message.location} {message.origin}",
        file=message.file,
    )
