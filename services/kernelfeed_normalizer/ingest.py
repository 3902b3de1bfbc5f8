"""One batch of raw messages: map, store, reconcile and tally, in one transaction."""

import base64
from collections import Counter
from collections.abc import Sequence
from uuid import UUID, uuid5

import asyncpg

from kernelfeed.bus import Bus
from kernelfeed.bus.delivery import Delivery
from kernelfeed.messages.nudges import EVENTS_DRAFTED, GROUPS_TOUCHED
from kernelfeed.messages.raw import (
    PassReport,
    RawMessage,
    RawPage,
    Roll,
    Unreadable,
    roll_field,
    sent_rolls_key,
)
from kernelfeed.messages.scrapes import SCRAPE_REQUESTS, ScrapeRequest
from kernelfeed.store import Database, dead_letters
from kernelfeed.store.changes import record_changes
from kernelfeed.store.database import lock
from kernelfeed.store.dead_letters import Undeliverable
from kernelfeed.store.drafts import add_drafts
from kernelfeed.store.evidence import refresh_evidence
from kernelfeed.store.tallies import Tally, add_tallies
from kernelfeed_normalizer.catalog import Stored, store_pages
from kernelfeed_normalizer.health import update_health
from kernelfeed_normalizer.mappers.outcomes import Skip
from kernelfeed_normalizer.pages import MappedPage, letter_for, map_page
from kernelfeed_normalizer.reconcile import reconcile

# A transaction of this many records is still short, and its manifests fit in a few tens of MB.
_RECORDS_PER_TRANSACTION = 1000
_REFUSED_VALUE = (asyncpg.DataError, asyncpg.ProgramLimitExceededError, OverflowError)


class Normalizer:
    def __init__(self, database: Database, bus: Bus) -> None:
        self._database, self._bus = database, bus

    async def handle(self, deliveries: Sequence[Delivery[RawMessage]]) -> None:
        batch: list[Delivery[RawMessage]] = []
        size = 0
        for delivery in deliveries:
            batch.append(delivery)
            size += len(delivery.message.records) if isinstance(delivery.message, RawPage) else 0
            if size >= _RECORDS_PER_TRANSACTION:
                await self._ingest_or_split(batch)
                batch, size = [], 0
        if batch:
            await self._ingest_or_split(batch)

    async def _ingest_or_split(self, batch: Sequence[Delivery[RawMessage]]) -> None:
        """If Postgres refuses a value that mapped well, halve the page to find its record."""
        try:
            await self._ingest(batch)
        except _REFUSED_VALUE as error:
            page = batch[0].message
            if len(batch) > 1 or not isinstance(page, RawPage) or not page.records:
                raise
            if len(page.records) == 1:
                letter = letter_for(page, page.records[0], f"It cannot be stored: {error}")
                async with self._database.transaction() as transaction:
                    await dead_letters.keep(transaction, [letter])
                    tally = Tally(page.pass_id, page.id, Counter(rejected=1), [_fault(letter)])
                    await add_tallies(transaction, [tally])
                return
            middle = len(page.records) // 2
            for name, records in (("a", page.records[:middle]), ("b", page.records[middle:])):
                half = page.model_copy(update={"id": uuid5(page.id, name), "records": records})
                await self._ingest_or_split([Delivery(half, batch[0].entry)])

    async def _ingest(self, batch: Sequence[Delivery[RawMessage]]) -> None:
        messages = [delivery.message for delivery in batch]
        pages = [
            map_page(d.message, d.entry.traceparent)
            for d in batch
            if isinstance(d.message, RawPage)
        ]
        rolls = [message for message in messages if isinstance(message, Roll)]
        reports = [message for message in messages if isinstance(message, PassReport)]
        letters = [letter for page in pages for letter in page.letters]
        letters += [_letter(message) for message in messages if isinstance(message, Unreadable)]
        scopes = [
            f"scope {message.source} {message.listing.scope}"
            for message in messages
            if isinstance(message, RawPage | Roll) and message.listing
        ]
        async with self._database.transaction() as transaction:
            await lock(transaction, *scopes)
            stored = await store_pages(transaction, pages)
            reconciled = await reconcile(transaction, pages, rolls, stored)
            await refresh_evidence(transaction, _ready_made(pages))
            changes = [*stored.published.values(), *reconciled.changes]
            await record_changes(transaction, changes)
            await dead_letters.keep(transaction, letters)
            drafts = await update_health(transaction, reports, {roll.source for roll in rolls})
            await add_drafts(transaction, drafts)
            tallies = {m.id: Tally(m.pass_id, m.id) for m in messages}
            _count(pages, stored, reconciled.changed, tallies)
            for message_id, fault in reconciled.faults.items():
                tallies[message_id].faults.append(fault)
            await add_tallies(transaction, tallies.values())
        for source, scope, listing in reconciled.unconfirmed:
            await self._bus.redis.hdel(sent_rolls_key(source), roll_field(scope, listing))
        if changes:
            await self._bus.nudge(GROUPS_TOUCHED)
        if drafts:
            await self._bus.nudge(EVENTS_DRAFTED)


def _count(
    pages: Sequence[MappedPage], stored: Stored, changed: set[UUID], tallies: dict[UUID, Tally]
) -> None:
    uncounted = set(stored.published)
    for page in {page.raw.id: page for page in pages}.values():
        tally = tallies[page.raw.id]
        tally.counts["rejected"] = len(page.raw.records) - len(page.records)
        tally.faults += [_fault(letter) for letter in page.letters]
        for record in page.records:
            outcome = record.mapped.outcome
            if isinstance(outcome, Skip):
                tally.counts[f"skipped:{outcome.reason}"] += 1
                continue
            run_id = stored.run_ids[outcome.run.digest]
            new = run_id in uncounted
            tally.counts["changed" if run_id in changed else "new" if new else "unchanged"] += 1
            uncounted.discard(run_id)


def _ready_made(pages: Sequence[MappedPage]) -> list[str]:
    """Only runs from outside a listing can have a bundle or a signed result waiting for them."""
    return [c.run.digest for page in pages if not page.raw.listing for _, c in page.candidates()]


def _fault(letter: Undeliverable) -> str:
    return f"{letter.origin}: {letter.cause}"


def _letter(message: Unreadable) -> Undeliverable:
    """Its bytes will never parse, so replaying it fetches it again."""
    request = ScrapeRequest(source=message.source, location=message.location, scope=message.scope)
    return Undeliverable(
        message.origin,
        message.cause,
        base64.b64decode(message.content_base64),
        SCRAPE_REQUESTS.name,
        request.model_dump_json().encode(),
        identity=f"{message.location} {message.origin}",
    )
