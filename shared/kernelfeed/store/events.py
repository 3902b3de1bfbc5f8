"""Reading the log of events, which the notifier writes."""

from kernelfeed.store.database import Executor


async def last_sequence(database: Executor) -> int:
    sequence: int = await database.fetchval("SELECT sequence FROM event_head")
    return sequence


async def events_after(database: Executor, sequence: int, limit: int) -> list[tuple[int, bytes]]:
    """Each event's sequence number and JSON, in order."""
    rows = await database.fetch(
        "SELECT sequence, body FROM events WHERE sequence > $1 ORDER BY sequence LIMIT $2",
        sequence,
        limit,
    )
    return [(row["sequence"], row["body"]) for row in rows]
