from kernelfeed.bus import Bus, presence
from kernelfeed.models.status import Counts, SourceStatus, Status
from kernelfeed.store import Executor, load_queries
from kernelfeed.store.backlog import queues

SQL = load_queries(__file__)


async def status(database: Executor, bus: Bus) -> Status:
    # Queues first: if they are empty, the counts that follow are final.
    waiting = await queues(database, bus)
    (counts,) = await database.fetch(SQL["counts"])
    skipped = {row["skip_reason"]: row["count"] for row in await database.fetch(SQL["skipped"])}
    return Status(
        idle=not any(queue.lag for queue in waiting),
        counts=Counts.model_validate({**counts, "skipped": skipped}),
        queues=waiting,
        sources=[
            SourceStatus.model_validate(dict(r)) for r in await database.fetch(SQL["sources"])
        ],
        services=await presence.copies(bus),
    )
