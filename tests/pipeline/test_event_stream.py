from kernelfeed.events import stream
from kernelfeed.events.stream import EVENTS_STREAM
from kernelfeed.infra.telemetry.tracing import span
from tests.support.sol import row
from tests.support.waiting import until


async def entry_ids(bus):
    return [entry_id.decode() for entry_id, _ in await bus.redis.xrange(EVENTS_STREAM)]


async def test_the_stream_keeps_its_stated_length_and_is_refilled(
    stopped_system, leaderboard, monkeypatch
):
    system = stopped_system
    monkeypatch.setenv("KERNELFEED_EVENT_STREAM_LENGTH", "3")
    await system.start("normalizer", "ranker", "notifier")
    leaderboard.show(*(row(n, 0.1) for n in range(1, 6)))
    await system.scrape(leaderboard)
    assert await entry_ids(system.bus) == ["5-0", "6-0", "7-0"]
    await system.bus.redis.flushall()
    assert await until(lambda: entry_ids(system.bus)) == ["5-0", "6-0", "7-0"]


async def test_events_are_appended_only_at_the_head(bus):
    assert await stream.append(bus, after=0, first=1, bodies=[b"a", b"b"], keep=9)
    assert not await stream.append(bus, after=0, first=1, bodies=[b"a"], keep=9)
    await bus.redis.flushall()
    assert not await stream.append(bus, after=2, first=3, bodies=[b"c"], keep=9)


async def test_an_event_carries_the_trace_of_the_scrape_that_caused_it(system, leaderboard):
    leaderboard.show(row(1, 0.1))
    with span("test", ["00-" + "ab" * 16 + "-" + "cd" * 8 + "-01"]):
        await system.scrape(leaderboard)
    assert [event["traceparent"].split("-")[1] for event in await system.events()] == [
        "ab" * 16
    ] * 3
