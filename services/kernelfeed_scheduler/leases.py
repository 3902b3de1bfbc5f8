"""A job stays with its worker for as long as that worker's heartbeat names it, and no longer."""

from kernelfeed.infra.database import Connection, Row, load_queries
from kernelfeed.reruns import lifecycle, store, workers
from kernelfeed.reruns.messages import Release
from kernelfeed.text import clip, storable
from kernelfeed_scheduler.context import Context

SQL = load_queries(__file__)


async def check_leases(context: Context) -> bool:
    """True if any job is being measured."""
    pool, bus = context.database.pool, context.bus
    # Workers first: one that has a job was granted it before Postgres is read.
    busy = [worker for worker in await workers.live_workers(bus) if worker.attempt]
    measuring = await pool.fetch(SQL["measuring"])
    for lease in {worker.lease for worker in busy} - {row["lease"] for row in measuring}:
        if lease:
            await workers.send_reply(bus, lease, Release())
    alive = await workers.states_of(bus, [row["worker"] for row in measuring])
    heard = {worker.lease: worker for worker in alive}
    for row in measuring:
        if worker := heard.get(row["lease"]):
            progress = worker.progress and storable(clip(worker.progress))
            if row["missed_at"] or progress != row["progress"]:
                await pool.execute(SQL["heard"], row["id"], row["lease"], progress)
        else:
            await _miss(context, row)
    return bool(measuring)


async def lose(transaction: Connection, row: Row, cause: str) -> None:
    """Queue it again, or fail it if that was its last chance."""
    reason = f"Attempt {row['attempts']} was lost: {cause.rstrip('.')}."
    await store.advance(transaction, row, lifecycle.Lost(row["attempts"]), reason=reason)


async def _miss(context: Context, seen: Row) -> None:
    silence = await context.database.pool.fetchval(SQL["missed"], seen["id"], seen["lease"])
    if silence and silence >= context.settings.reclaim_after:
        async with context.changing() as transaction:
            row = await store.rerun_row(transaction, seen["id"])
            if row and row["lease"] == seen["lease"] and row["missed_at"]:
                await lose(transaction, row, "its worker stopped answering")
