"""Subscribers of each kind, while the services that feed them are killed."""

import asyncio
import json
import signal
import threading
from itertools import islice

from kernelfeed import AsyncClient, Client
from kernelfeed.events.stream import EVENTS_STREAM
from kernelfeed.infra.api_keys import create_key
from tests.support.sol import row
from tests.support.waiting import until

KERNELS, RUNS_EACH, WAVES = 20, 500, 2
# Each run, each leader, and the summary of the first scrape.
EVENTS = KERNELS * (RUNS_EACH + 1) + 1


async def read_as_a_group(redis, seen):
    await redis.xgroup_create(EVENTS_STREAM, "ours", "0", mkstream=True)
    while len(seen) < EVENTS:
        for _, entries in await redis.xreadgroup("ours", "me", {EVENTS_STREAM: ">"}, 500, 500):
            seen += [json.loads(fields[b"json"])["id"] for _, fields in entries]
            await redis.xack(EVENTS_STREAM, "ours", *(entry_id for entry_id, _ in entries))


def follow(seen):
    with Client() as client:
        for event in islice(client.events(after=0), EVENTS):
            seen.append(str(event.id))


async def test_nobody_misses_an_event_of_10_000_runs(
    stopped_system, leaderboard, receiver, spawn, monkeypatch
):
    system = stopped_system
    monkeypatch.setenv("KERNELFEED_WEBHOOK_ALLOW", "127.0.0.1")
    await system.start("normalizer", "ranker")
    victims = [spawn("serve", name) for name in ("api", "notifier")]
    await until(system.answers)
    _, secret = await create_key(system.database.pool, "test", ["subscribe"])
    async with AsyncClient(system.url, secret) as client:
        await client.subscribe(f"{receiver.url}/hook")
    followed, grouped, posted = [], [], set()
    receiver.answer("hook", lambda got: posted.add(got.headers["webhook-id"]) or 204)
    threading.Thread(target=follow, args=(followed,), daemon=True).start()
    group = asyncio.create_task(read_as_a_group(system.bus.redis, grouped))

    leaderboard.page_cap = RUNS_EACH
    for wave in range(WAVES):
        announced = wave * EVENTS // WAVES
        for kernel in range(wave * KERNELS // WAVES + 1, (wave + 1) * KERNELS // WAVES + 1):
            # The first to arrive is the best, so that a group changes its leader once.
            rows = [row(kernel * 1000 + n, 0.01 + n / 1000) for n in range(RUNS_EACH)]
            leaderboard.show(*rows, kernel=kernel)
        scraping = asyncio.create_task(system.scrape(leaderboard, wait=False))
        await until(lambda past=announced: min(len(followed), len(posted)) > past)
        for victim in victims:
            victim.send(signal.SIGKILL)
        await until(lambda killed=victims: not any(victim.running for victim in killed))
        victims = [spawn("serve", name) for name in ("api", "notifier")]
        await scraping

    await until(lambda: len(followed) == len(posted) == EVENTS, patience=200)
    await group
    events = await system.events()
    assert len(events) == EVENTS
    ids = [event["id"] for event in events]
    assert followed == grouped == list(dict.fromkeys(receiver.ids())) == ids
    assert all(got.json()["id"] == got.headers["webhook-id"] for got in receiver.received["hook"])
