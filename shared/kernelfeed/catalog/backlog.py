"""Work that is under way, from the raw stream to the public one."""

from kernelfeed.events import stream
from kernelfeed.events.log import last_sequence
from kernelfeed.infra.bus import Bus
from kernelfeed.infra.consumer_groups import backlog
from kernelfeed.infra.database import Executor, load_queries
from kernelfeed.models.status import Queue
from kernelfeed.reruns.messages import RERUN_REQUESTS, RESTORED_RESULTS, RESULTS
from kernelfeed.sources.messages import RAW, SCRAPE_REQUESTS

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
            name=stream.EVENTS_STREAM,
            lag=max(0, await last_sequence(database) - await stream.head(bus)),
            oldest_seconds=None,
        ),
    ]


async def _table(database: Executor, name: str) -> Queue:
    (row,) = await database.fetch(SQL[f"{name}_backlog"])
    return Queue(name=name, lag=row["lag"], oldest_seconds=row["age"])
