"""The judge can fail: break a guarantee in a real system, and it says so."""

import random

import pytest

from tests.chaos import judge, leftovers, users
from tests.chaos.source import RestlessSource


@pytest.fixture
async def source(system, leaderboard):
    made = RestlessSource(leaderboard, random.Random(1), 40)
    made.add(40)
    for _ in range(3):
        await system.scrape(leaderboard)
        for _ in range(5):
            made.stir()
    for _ in range(2):
        await system.scrape(leaderboard)
    return made


async def findings(system, source):
    runs, events = await system.runs(), await system.events()
    return [
        *judge.judge_catalog(source.rows, source.latencies, runs),
        *judge.judge_events(events, runs),
    ]


@pytest.mark.parametrize(
    ("sabotage", "finding"),
    [
        ("UPDATE tie_floors SET floors = floors[2:]", "should stand at"),
        ("UPDATE runs SET withdrawal = NULL, superseded_by = NULL", "but its events say"),
        ("DELETE FROM runs WHERE id IN (SELECT leader_id FROM groups)", "not in the catalog"),
        ("DELETE FROM events WHERE sequence = 5", "has a gap"),
        (
            "INSERT INTO run_changes (group_id, kind, run_ids)"
            " SELECT group_id, 'published', ARRAY[id] FROM runs LIMIT 1",
            "not published once",
        ),
    ],
)
async def test_a_broken_catalog_is_found(system, source, sabotage, finding):
    assert await findings(system, source) == []
    await system.database.pool.execute(sabotage)
    await system.idle()
    assert finding in " ".join(await findings(system, source))


async def test_a_subscriber_that_missed_or_repeated_an_event_is_found(system, source):
    events = await system.events()
    marks = [users.mark_of(event) for event in events]
    for received, finding in [(marks[1:], "missed 1"), (marks + marks[:1], "twice")]:
        (said,) = judge.judge_subscriber("it", received, events, once_and_in_order=True)
        assert finding in said


def test_a_rerun_that_is_lost_or_ends_twice_is_found():
    rerun = {"id": "a", "state": "finished", "runs": []}
    ending = {"type": "kernelfeed.rerun.finished", "data": {"rerun": rerun}}
    assert list(judge.judge_reruns({"a"}, [rerun], [ending], [])) == []
    assert list(judge.judge_reruns({"a", "b"}, [rerun], [ending] * 2, [])) == [
        "rerun a was announced as ended 2 times",
        "rerun b is lost",
    ]


async def test_a_stray_key_and_an_abandoned_entry_are_found(bus):
    await bus.redis.set("kernelfeed:stray", 1)
    entry = await bus.redis.xadd("kernelfeed:raw", {"json": "{}"})
    await bus.redis.xgroup_create("kernelfeed:raw", "normalizer", "0")
    await bus.redis.xclaim(
        "kernelfeed:raw", "normalizer", "dead", 0, [entry], idle=9000, force=True
    )
    assert sorted(await leftovers.judge_redis(bus.redis)) == [
        "kernelfeed:raw has an entry pending for normalizer",
        "the key kernelfeed:stray is left over",
    ]
