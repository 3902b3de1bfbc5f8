"""The event log's upkeep: giving events their order, and dropping old ones."""

import logging
from datetime import datetime, timedelta
from itertools import chain

import orjson

from kernelfeed.events import stream
from kernelfeed.events.index import IndexUpdate, any_outdated, drop_from_index, index_again
from kernelfeed.events.log import events_after, last_sequence
from kernelfeed.events.pending import read_pending, stored_form
from kernelfeed.events.restores import restored_event, resumed_after
from kernelfeed.infra.bus import Bus
from kernelfeed.infra.database import Database, copy_in_order, load_queries, lock
from kernelfeed.infra.telemetry.tracing import span
from kernelfeed.models.events import format_sequence
from kernelfeed_notifier.settings import NotifierSettings

SQL = load_queries(__file__)
FORGET_EVERY = 60
_EVENTS_PER_TRANSACTION = _EVENTS_PER_WRITE = 2000
_ROWS_PER_TRANSACTION = 5000

log = logging.getLogger(__name__)


async def sequence_some(database: Database, streamed: int = 0) -> bool:
    """False if no event was waiting. `streamed` is a number that is known to have been given."""
    if not streamed and not await database.pool.fetchval(SQL["any_pending"]):
        return False
    async with database.transaction() as transaction:
        ((last, restored),) = await transaction.fetch(SQL["lock_head"])
        taken = await transaction.fetch(SQL["take_pending"], _EVENTS_PER_TRANSACTION)
        stored = [row["events"] for row in taken]
        if restored or streamed > last:
            log.warning("the database was restored from a backup", extra={"last_event": last})
            stored.insert(0, stored_form([restored_event(last)]))
            kept, last = last, resumed_after(max(last, streamed))
            await transaction.execute(SQL["add_gap"], kept, last)
        rows, causes, index = [], [], IndexUpdate()
        # In one pass, since thousands of parsed events at once would not stay in the CPU's cache.
        for sequence, event in enumerate(chain.from_iterable(map(read_pending, stored)), last + 1):
            event["sequence"] = format_sequence(sequence)
            time = datetime.fromisoformat(event["time"])
            rows.append((sequence, event["type"], time, orjson.dumps(event)))
            causes.append(event.get("traceparent"))
            index.add(sequence, event)
        with span("sequence", causes, events=len(rows)):
            await copy_in_order(transaction, "events", "sequence type time body", rows)
            await index.save(transaction)
            await transaction.execute(SQL["move_head"], last + len(rows))
    return True


async def stream_some(database: Database, bus: Bus, keep: int) -> bool:
    """False if the stream was up to date."""
    head = await stream.head(bus)
    last = await last_sequence(database.pool)
    if head > last:
        return await sequence_some(database, streamed=head)
    if head == last:
        return False
    # After a flush, refill no more than the stream would keep.
    events = await events_after(database.pool, head or max(0, last - keep), _EVENTS_PER_WRITE)
    if not events:
        return False
    first = events[0].sequence
    # Up to the numbers that a restore passed over, if any.
    bodies = [body for n, (sequence, body) in enumerate(events) if sequence == first + n]
    await stream.append(bus, after=head, first=first, bodies=bodies, keep=keep)
    return True


async def update_index(database: Database) -> None:
    while await any_outdated(database.pool):
        async with database.transaction() as transaction:
            await lock(transaction, "event retention")
            await transaction.execute(SQL["lock_head"])
            await index_again(transaction)


async def forget_expired(database: Database, settings: NotifierSettings) -> None:
    while await _forget_events(database, timedelta(days=settings.event_retention_days)):
        pass
    age = timedelta(days=settings.delivery_retention_days)
    while await database.pool.fetchval(SQL["forget_deliveries"], age, _ROWS_PER_TRANSACTION):
        pass


async def _forget_events(database: Database, age: timedelta) -> bool:
    async with database.transaction() as transaction:
        await lock(transaction, "event retention")
        forgotten = await transaction.fetchval(SQL["forget_events"], age, _ROWS_PER_TRANSACTION)
        if forgotten:
            await drop_from_index(transaction, forgotten + 1)
    return bool(forgotten)
