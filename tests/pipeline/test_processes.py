"""Services as separate processes, which can be killed."""

import signal

import pytest

from kernelfeed.sources.messages import RAW
from tests.support.commands import kernelfeed
from tests.support.sol import row
from tests.support.waiting import until

BLOCKED = "SELECT count(*) FROM pg_locks WHERE relation = 'raw_records'::regclass AND NOT granted"


@pytest.mark.parametrize("copies", [1, 2])
async def test_a_normalizer_killed_mid_batch_loses_and_doubles_nothing(
    stopped_system, leaderboard, spawn, copies
):
    system = stopped_system
    for kernel in range(1, 31):
        leaderboard.show(*(row(n, 0.01 + n / 1000) for n in range(1, 21)), kernel=kernel)
    await system.scrape(leaderboard, wait=False)
    async with system.database.transaction() as holding:
        # It has inserted its runs, uncommitted, when it reaches this table.
        await holding.execute("LOCK raw_records")
        victim = spawn("serve", "normalizer")
        await until(lambda: system.database.pool.fetchval(BLOCKED))
        victim.send(signal.SIGKILL)
    assert (await system.bus.redis.xpending(RAW.name, RAW.group))["pending"] > 0

    running = [spawn("serve", name) for name in ("normalizer", "ranker", "notifier") * copies]
    await system.start("api")
    await system.idle()
    events = await system.events()
    published = [e["subject"] for e in events if e["type"] == "kernelfeed.run.published"]
    assert sorted(published) == sorted(run["id"] for run in await system.runs())
    assert len(published) == 600
    assert [int(event["sequence"]) for event in events] == list(range(1, len(events) + 1))
    await kernelfeed("check")
    for process in running:
        await until(lambda process=process: "started" in process.log_file.read_text())
        process.send(signal.SIGTERM)
    await until(lambda: not any(process.running for process in running))
    assert {process.child.returncode for process in running} == {0}


async def test_a_sweep_finds_work_whose_notifications_redis_lost(stopped_system, leaderboard):
    system = stopped_system
    leaderboard.show(row(1, 0.1))
    await system.start("normalizer", "api")
    await system.scrape(leaderboard, wait=False)
    await until(system.runs)
    await system.stop("normalizer")
    await system.bus.redis.flushall()
    await system.start("ranker", "notifier")
    await system.idle()
    assert len(await system.events("run.published")) == 1


async def test_a_dropped_database_connection_is_an_outage(system, leaderboard):
    leaderboard.show(row(1, 0.1))
    async with system.database.transaction() as holding:
        await holding.execute("LOCK raw_records")
        await system.scrape(leaderboard, wait=False)
        for _ in range(5):
            await until(lambda: holding.fetchval(BLOCKED))
            await holding.execute(BLOCKED.replace("count(*)", "pg_terminate_backend(pid, 5000)"))
    await system.idle()
    counts = (await system.get("/status"))["counts"]
    assert (counts["runs"], counts["deadLetters"]) == (1, 0)
