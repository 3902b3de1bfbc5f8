"""Work that is under way, from the raw stream to the public one."""

from kernelfeed.bus import Bus, public_events
from kernelfeed.bus.groups import backlog
from kernelfeed.messages.raw import RAW
from kernelfeed.messages.reruns import RERUN_REQUESTS, RESTORED_RESULTS, RESULTS
from kernelfeed.messages.scrapes import SCRAPE_REQUESTS
from kernelfeed.models.status import Queue
from kernelfeed.store.database import Executor, load_queries
from kernelfeed.store.events import last_sequence

SQL = load_queries(__file__)


async def queues(database: Executor, bus: Bus) -> list[Queue]:
    """Read in the order that work moves, so that none can slip from one reading to the next."""
    return [
        await _table(database, "outbox"),
        await backlog(bus, RERUN_REQUESTS),
        await backlog(bus, RESULTS),
        await backlog(bus, RESTORED_RESULTS),
        await _table(database, "verdicts"),
        await backlog(bus, SCRAPE_REQUESTS),
        await backlog(bus, RAW),
        await _table(database, "ranking"),
        await _table(database, "ordering"),
        Queue(
            name=public_events.EVENTS_STREAM,
            lag=max(0, await last_sequence(database) - await public_events.head(bus)),
            oldest_seconds=None,
        ),
    ]


async def _table(database: Executor, name: str) -> Queue:
    (row,) = await database.fetch(SQL[name])
    return Queue(name=name, lag=row["lag"], oldest_seconds=row["age"])
