"""Numbering events.

A `bigserial` would leave gaps, and let a later number become visible before an earlier one. Here
numbers are given under one row's lock, and commit with the events that bear them.
"""

from datetime import datetime

import orjson

from kernelfeed.events.index import add_to_index
from kernelfeed.events.pending import read_drafts
from kernelfeed.infra.bulk import copy_in_order
from kernelfeed.infra.database import Database, load_queries
from kernelfeed.infra.telemetry.tracing import span
from kernelfeed.models.events import format_sequence

SQL = load_queries(__file__)
_EVENTS_PER_TRANSACTION = 2000


async def sequence_some(database: Database) -> bool:
    """False if no draft was waiting."""
    if not await database.pool.fetchval(SQL["any_drafts"]):
        return False
    async with database.transaction() as transaction:
        last = await transaction.fetchval(SQL["lock_head"])
        taken = await transaction.fetch(SQL["take_drafts"], _EVENTS_PER_TRANSACTION)
        events = [event for row in taken for event in read_drafts(row["drafts"])]
        with span("sequence", (event.get("traceparent") for event in events), events=len(events)):
            rows = []
            for sequence, event in enumerate(events, start=last + 1):
                event["sequence"] = format_sequence(sequence)
                time = datetime.fromisoformat(event["time"])
                rows.append((sequence, event["type"], time, orjson.dumps(event)))
            await copy_in_order(transaction, "events", "sequence type time body", rows)
            await add_to_index(transaction, last + 1, events)
            await transaction.execute(SQL["move_head"], last + len(rows))
    return True
