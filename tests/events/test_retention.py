import json

import pytest

from kernelfeed.errors import KernelfeedError
from kernelfeed.events.pending import add_pending
from kernelfeed_notifier.sequencing import forget_expired, sequence_some
from kernelfeed_notifier.settings import NotifierSettings
from tests.support.events import announce, numbers, published, restart, settled, stream
from tests.support.waiting import until


async def age(system, days, where="true"):
    await system.database.pool.execute(
        f"UPDATE events SET time = now() - make_interval(days => $1) WHERE {where}", days
    )


async def test_old_events_go_from_the_start_with_their_index(announcing, monkeypatch):
    monkeypatch.setattr("kernelfeed_notifier.sequencing._ROWS_PER_TRANSACTION", 400)
    await announce(announcing, *(published() for _ in range(1100)))
    await age(announcing, 3, "sequence <= 1050 OR sequence = 1070")
    await restart(announcing, monkeypatch, event_retention_days=2)
    pool = announcing.database.pool
    await until(lambda: pool.fetchval("SELECT min(sequence) > 1050 FROM events"))
    assert numbers(await announcing.items("/events", author="ada")) == list(range(1051, 1101))
    assert await pool.fetchval("SELECT min(block) FROM event_index") == 1


async def test_a_catalog_whose_events_are_all_old_is_still_whole_after_a_flush(announcing):
    await announce(announcing, published(), published())
    await age(announcing, 91)
    await forget_expired(announcing.database, NotifierSettings())
    await announcing.bus.redis.flushall()
    await announce(announcing)
    assert numbers(await announcing.events()) == [2]


async def test_old_deliveries_go_unless_they_are_pending(announcing, subscriber, receiver):
    receiver.answer("hook", 204, 204, 410)
    hook = await subscriber.subscribe(f"{receiver.url}/hook")
    await announce(announcing, published(), published(), published())
    await settled(subscriber, hook)
    await announcing.database.pool.execute(
        "UPDATE deliveries SET attempted_at = now() - interval '8 days' WHERE sequence <> 2"
    )
    await forget_expired(announcing.database, NotifierSettings())
    assert [each.sequence async for each in subscriber.deliveries(hook.id)] == [3, 2]


async def test_readers_that_retention_overtakes_are_told(announcing, subscriber, receiver):
    hook = await subscriber.subscribe(f"{receiver.url}/hook")
    await announcing.stop("notifier")
    async with stream(announcing) as events:
        async with announcing.database.transaction() as transaction:
            await add_pending(transaction, [published() for _ in range(3)])
        # Forgotten as they are numbered, so that no reader can be quick enough.
        await announcing.database.pool.execute(
            "CREATE RULE forget AS ON UPDATE TO event_head DO DELETE FROM events WHERE sequence < 3"
        )
        await sequence_some(announcing.database)
        while "data" not in (frame := await events.frame()):
            pass
    assert (frame["event"], json.loads(frame["data"])["code"]) == ("problem", "POSITION_GONE")

    await announcing.start("notifier")
    assert "no longer all kept" in (await settled(subscriber, hook)).disabled_reason
    with pytest.raises(KernelfeedError, match="earliest position is 2"):
        await subscriber.enable(hook.id)
    await subscriber.replay(hook.id, after=2)
    assert numbers(got.json() for got in await receiver.got(1)) == [3]
