from contextlib import suppress

from kernelfeed.infra import outbox
from kernelfeed.infra.telemetry.tracing import span
from kernelfeed.sources.messages import SCRAPE_REQUESTS, ScrapeRequest

REQUEST = ScrapeRequest(source="a", location="b")
PARENT = "00-" + "ab" * 16 + "-" + "cd" * 8 + "-01"


async def test_a_message_is_sent_once_with_its_trace_if_its_transaction_commits(database, bus):
    with suppress(RuntimeError):
        async with database.transaction() as transaction:
            await outbox.add(transaction, SCRAPE_REQUESTS, ScrapeRequest(source="x", location="y"))
            raise RuntimeError
    with span("test", [PARENT]):
        async with database.transaction() as transaction:
            await outbox.add(transaction, SCRAPE_REQUESTS, REQUEST)
    await outbox.relay(database, bus)
    await outbox.relay(database, bus)
    ((_, fields),) = await bus.redis.xrange(SCRAPE_REQUESTS.name)
    assert ScrapeRequest.model_validate_json(fields[b"json"]) == REQUEST
    assert b"ab" * 16 in fields[b"traceparent"]


async def test_a_full_stream_keeps_its_messages_and_holds_up_no_other(database, bus, settings):
    await bus.redis.xadd("full", {"json": b"x" * settings.stream_max_bytes * 2})
    async with database.transaction() as transaction:
        for _ in range(30):
            await outbox.add_bytes(transaction, "full", b"{}")
        await outbox.add(transaction, SCRAPE_REQUESTS, REQUEST)
    await outbox.relay(database, bus)
    assert await bus.redis.xlen(SCRAPE_REQUESTS.name) == 1
    assert await database.pool.fetchval("SELECT count(*) FROM outbox") == 30
