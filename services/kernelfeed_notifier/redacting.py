"""What the migration to private code cannot reach: events that are compressed, or in Redis."""

import orjson

from kernelfeed.events import stream
from kernelfeed.events.pending import read_pending, stored_form
from kernelfeed.infra.bus import Bus
from kernelfeed.infra.database import Database, load_queries

SQL = load_queries(__file__)


async def redact_earlier_events(database: Database, bus: Bus) -> None:
    """Call it before any event is sequenced. Only its first call after the migration does work."""
    async with database.transaction() as transaction:
        last_pending = await transaction.fetchval(SQL["take_events_to_redact"])
        if last_pending is None:
            return
        for row_id, stored in await transaction.fetch(SQL["pending_until"], last_pending):
            whole = orjson.dumps(read_pending(stored))
            public = await transaction.fetchval("SELECT redact_reasons($1)", whole)
            await transaction.execute(
                SQL["rewrite_pending"], row_id, stored_form(orjson.loads(public))
            )
        changed: dict[str, bytes] = {}
        async for bodies in stream.entries(bus):
            rows = await transaction.fetch(SQL["redacted"], list(bodies), list(bodies.values()))
            changed |= {row[0]: row[1] for row in rows}
        await stream.rewrite(bus, changed)
