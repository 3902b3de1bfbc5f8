"""The judge can fail: break a guarantee in a real system, and it says so."""

import random

import pytest

from tests.chaos import judge, leftovers, sources, users
from tests.chaos.importer import Importer
from tests.chaos.leaderboard import RestlessLeaderboard
from tests.support.commands import kernelfeed


@pytest.fixture
async def source(system, leaderboard):
    made = RestlessLeaderboard(leaderboard, random.Random(1), 40)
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
        *judge.judge_catalog([source], runs),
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


async def test_the_other_sources_and_an_undo_are_judged(system, mirror, tmp_path, monkeypatch):
    monkeypatch.setenv("KERNELFEED_REQUEST_INTERVAL", "0")
    made = [kind(mirror, random.Random(1)) for kind in sources.KINDS]
    importer = Importer(tmp_path, env=None)

    async def scrape():
        for source in made:
            assert (await system.scrape(mirror, name=source.name)).failures == []

    async def found():
        runs = await system.runs()
        return [
            *judge.judge_catalog([*made, importer], runs),
            *judge.judge_undone(importer.undone, runs),
        ]

    await scrape()
    await importer.import_two_and_undo_one()
    for source in made * 6:
        source.stir()
    behind = " ".join(await found())
    assert all(f"'{source.slug}'" in behind for source in made)
    await scrape()
    await scrape()
    assert await found() == []

    ranked = (run for run in await system.runs(source=made[0].slug) if run["rank"])
    details = [await system.get(f"/runs/{run['id']}") for run in ranked]
    assert list(judge.judge_code(made[0].with_code, details)) == []
    assert len(list(judge.judge_code(set(), details))) == len(made[0].with_code) > 0

    await kernelfeed("import", tmp_path / "wrong-1", "--source", importer.slug, "--wait")
    said = " ".join(await found())
    assert "was imported and undone, and is []" in said
    assert f"('{sources.FlashInfer.slug}', 'solution_1') should stand at" in said


def test_a_key_that_is_served_twice_while_others_wait_is_found():
    keys = {"a1": "ada", "a2": "ada", "a3": "ada", "b1": "bo", "c1": "cy"}

    def found(started):
        story = [*(("queued", each) for each in keys), *(("started", e) for e in started.split())]
        events = [{"type": f"kernelfeed.rerun.{k}", "data": {"rerun": {"id": e}}} for k, e in story]
        return list(judge.judge_turns(keys, events, workers=2))

    assert found("a1 b1 c1 a2 a3") == found("a1 a1 c1 a2 b1 a3") == []
    assert found("a1 a2 b1 c1 a3") == ["ada had a second turn while ['bo', 'cy'] waited for one"]


def test_a_new_leader_that_is_queued_never_or_twice_is_found():
    data = {"leader": {"id": "x", "source": "s"}}
    events = [{"type": "kernelfeed.group.leader_changed", "subject": "g", "data": data}]
    said = [list(judge.judge_automatic("s", [{"claim": "x"}] * n, events)) for n in range(3)]
    assert said == [["the new leader x was never queued"], [], ["the leader x was queued 2 times"]]


async def test_a_subscriber_that_missed_or_repeated_an_event_is_found(system, source):
    events = await system.events()
    marks = [users.mark_of(event) for event in events]
    for received, finding in [(marks[1:], "missed 1"), (marks + marks[:1], "twice")]:
        (said,) = judge.judge_subscriber("it", received, events, once_and_in_order=True)
        assert finding in said


@pytest.mark.parametrize(("value", "is_found"), [(8, False), (7, True)])
def test_only_an_equal_successor_of_a_leader_may_go_unannounced(value, is_found):
    old, heir, new = runs = [
        {"id": name, "comparisonKey": "k", "primary": {"value": its}, "rank": None}
        for name, its in (("old", 8), ("heir", value), ("new", 6))
    ]
    changed = {"type": "kernelfeed.group.leader_changed", "subject": "k", "sequence": "1"}
    events = [
        changed | {"data": {"previous": None, "leader": old}},
        {"type": "kernelfeed.run.superseded", "data": {"run": old | {"supersededBy": "heir"}}},
        changed | {"data": {"previous": heir, "leader": new}},
    ]
    assert any(judge.judge_leaders(events, runs)) == is_found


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
