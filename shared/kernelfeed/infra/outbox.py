"""Messages that commit with the change that they announce, and go to Redis afterwards."""

from kernelfeed.infra.bus import Bus, entry_fields
from kernelfeed.infra.database import Connection, Database, load_queries
from kernelfeed.infra.streams import M, Stream
from kernelfeed.infra.telemetry.tracing import current_traceparent

SQL = load_queries(__file__)
_BATCH = 20


async def add(transaction: Connection, stream: Stream[M], message: M) -> None:
    await add_bytes(transaction, stream.name, message.model_dump_json().encode())


async def add_bytes(transaction: Connection, stream: str, body: bytes) -> None:
    await transaction.execute(SQL["add_to_outbox"], stream, body, current_traceparent())


async def relay(database: Database, bus: Bus) -> None:
    """Send what waits, at least once. Call it after a commit; the notifier's sweep does too.

    Messages for a full stream stay for a later call, and hold up no other stream.
    """
    full: list[str] = []
    while await database.pool.fetchval(SQL["any_in_outbox"], full):
        async with database.transaction() as transaction:
            rows = await transaction.fetch(SQL["take_from_outbox"], full, _BATCH)
            if not rows:
                return
            sent = []
            for row in rows:
                stream = row["stream"]
                if stream in full or not await bus.has_room(stream, len(row["body"])):
                    full.append(stream)
                    continue
                await bus.redis.xadd(stream, entry_fields(row["body"], row["traceparent"]))
                sent.append(row["id"])
            await transaction.execute(SQL["forget_from_outbox"], sent)
