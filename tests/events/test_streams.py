import asyncio
from contextlib import AsyncExitStack

import httpx
import pytest

from kernelfeed.events.pending import add_pending
from kernelfeed.infra.api_keys import create_key, revoke_key
from kernelfeed_notifier.sequencing import sequence_some
from tests.support.events import announce, numbers, published, restart, stream
from tests.support.waiting import until


async def test_a_stream_starts_from_now_and_says_where_that_is(announcing):
    await announce(announcing, published(), published())
    async with stream(announcing) as events:
        assert int((await events.frame())["id"]) == 2
        await announce(announcing, published())
        assert await events.until(3) == (await announcing.events())[2:]


async def test_last_event_id_wins_over_after(announcing):
    await announce(announcing, *(published() for _ in range(4)))
    async with stream(announcing, after=1) as events:
        assert numbers(await events.until(4)) == [2, 3, 4]
    async with stream(announcing, {"Last-Event-ID": "3".zfill(20)}, after=1) as events:
        assert numbers(await events.until(4)) == [4]


async def test_heartbeats_move_a_quiet_stream_past_what_it_did_not_ask_for(announcing):
    async with stream(announcing, author="nobody") as events:
        await announce(announcing, published(), published())
        assert await events.until(2) == []
        assert await events.frame() == {"": "heartbeat", "id": "2".zfill(20)}


async def test_a_stalled_reader_holds_up_nobody_and_then_misses_nothing(announcing):
    # More than the sockets' buffers take, and than the api holds in memory.
    many = [published(implementation="x" * 3000) for _ in range(5000)]
    async with stream(announcing) as stalled, stream(announcing) as reading:
        for start in range(0, 5000, 1000):
            await announce(announcing, *many[start : start + 1000])
            assert len(await reading.until(start + 1000)) == 1000
        assert numbers(await stalled.until(5000)) == list(range(1, 5001))


async def test_streams_outnumber_database_connections_up_to_their_limit(announcing, monkeypatch):
    await restart(announcing, monkeypatch, api_connections=1, max_streams=20)
    async with AsyncExitStack() as stack:
        streams = [await stack.enter_async_context(stream(announcing)) for _ in range(20)]
        await announce(announcing, published())
        assert [numbers(await each.until(1)) for each in streams] == [[1]] * 20
        refusal = await announcing.http.get("/events/stream")
        assert (refusal.status_code, refusal.json()["code"]) == (503, "TOO_MANY_STREAMS")

    async def has_room():
        async with announcing.http.stream("GET", "/events/stream") as response:
            return response.is_success

    await until(has_room)


async def test_a_stream_goes_on_when_redis_hears_of_nothing(announcing):
    await announcing.stop("notifier")
    async with stream(announcing) as events:
        await announcing.bus.redis.flushall()
        async with announcing.database.transaction() as transaction:
            await add_pending(transaction, [published()])
        await sequence_some(announcing.database)
        assert numbers(await events.until(1)) == [1]


async def test_stopping_the_api_ends_its_streams_and_not_those_of_the_next(announcing):
    async with stream(announcing) as events:
        stopping = asyncio.create_task(announcing.stop("api"))
        with pytest.raises((StopAsyncIteration, httpx.TransportError)):
            await events.until(1)
        await stopping
    await announcing.start("api")
    async with stream(announcing) as events:
        await announce(announcing, published())
        assert numbers(await events.until(1)) == [1]


async def test_only_the_sites_that_the_operator_names_may_read_a_stream(announcing, monkeypatch):
    await restart(announcing, monkeypatch, stream_origins="https://ours.example")
    for origin, allowed in (("https://ours.example",) * 2, ("https://other.example", None)):
        async with announcing.http.stream("GET", "/events/stream", headers={"Origin": origin}) as r:
            assert r.headers.get("Access-Control-Allow-Origin") == allowed


@pytest.mark.parametrize("public", [True, False], ids=["public", "private"])
async def test_revoking_a_key_ends_its_quiet_streams_and_no_others(announcing, monkeypatch, public):
    await restart(announcing, monkeypatch, public_reads=public)
    key, secret = await create_key(announcing.database.pool, "leaver", ["subscribe"])
    async with (
        stream(announcing, {"Authorization": f"Bearer {secret}"}) as by_header,
        stream(announcing, {"Cookie": f"kernelfeed_key={secret}"}) as by_cookie,
        stream(announcing, await announcing.key("subscribe")) as others,
    ):
        await revoke_key(announcing.database.pool, key.id)
        for events in (by_header, by_cookie):
            while "data" not in (frame := await events.frame()):
                pass
            assert frame["event"] == "problem"
            assert "INVALID_KEY" in frame["data"]
        await announce(announcing, published())
        assert numbers(await others.until(1)) == [1]
