"""Copying numbered events to the public Redis stream, whose own head says where to go on from."""

import logging

from kernelfeed.events import stream
from kernelfeed.events.log import events_after, last_sequence
from kernelfeed.infra.bus import Bus
from kernelfeed.infra.database import Database

log = logging.getLogger(__name__)
_EVENTS_PER_WRITE = 2000


async def stream_some(database: Database, bus: Bus, keep: int) -> bool:
    """False if the stream was up to date."""
    head = await stream.head(bus)
    last = await last_sequence(database.pool)
    if head > last:
        # Postgres was restored from a backup. Left alone, the stream would refuse new events.
        log.warning("the stream is ahead of the database, and is rebuilt", extra={"head": head})
        await bus.redis.delete(stream.EVENTS_STREAM)
        return True
    if head == last:
        return False
    # After a flush, refill no more than the stream would keep.
    events = await events_after(database.pool, head or max(0, last - keep), _EVENTS_PER_WRITE)
    if not events:
        return False
    bodies = [body for _, body in events]
    await stream.append(bus, after=head, first=events[0][0], bodies=bodies, keep=keep)
    return True
