"""The catalog follows its source, with one copy of each service and with two."""

import asyncio
import importlib

import pytest

from kernelfeed.catalog.check import check_catalog
from tests.support.leaderboard import Reply
from tests.support.sol import board_row, row

FIRST, SECOND, THIRD = row(1, 0.030), row(2, 0.020), row(3, 0.025)


@pytest.fixture(params=["one copy", "two copies"], autouse=True)
async def _copies(request, system):
    names = ("scraper", "normalizer", "ranker", "notifier") if "two" in request.param else ()
    tasks = [
        asyncio.create_task(importlib.import_module(f"kernelfeed_{n}.app").run()) for n in names
    ]
    yield
    assert (await check_catalog(system.database, lambda *_: None)).differences == []
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


@pytest.fixture
async def step(system, leaderboard):
    """Scrapes, and gives the events that followed, as a type and a submission or a cause."""
    seen = 0

    async def scrape(**options):
        nonlocal seen
        await system.scrape(leaderboard, **options)
        events = (await system.events())[seen:]
        seen += len(events)
        return [summarise(event) for event in events]

    return scrape


@pytest.fixture
async def started(step, leaderboard):
    leaderboard.show(THIRD, SECOND, FIRST)
    await step()


def summarise(event):
    kind, data = event["type"].removeprefix("kernelfeed."), event["data"]
    if "run" in data:
        return kind, int(data["run"]["externalId"].removeprefix("submission/"))
    return kind, data.get("cause")


async def ranks(system):
    return [(await system.run_of(submission))["rank"] for submission in (1, 2, 3)]


async def test_a_faster_run_takes_the_lead(system, leaderboard, step, started):
    leaderboard.show(row(5, 0.015), row(4, 0.015), THIRD, SECOND, FIRST)
    assert (await step())[2:] == [("group.leader_changed", "new_run")]
    *published, lead = (await system.events())[-3:]
    assert [(e["data"]["run"]["rank"], e["data"]["run"]["groupSize"]) for e in published] == [
        (1, 5)
    ] * 2
    data = lead["data"]
    assert (data["leader"]["author"], data["previous"]["author"]) == ("user-4", "user-2")
    assert data["improvement"] == 0.25
    assert await ranks(system) == [4, 2, 3]


async def test_a_disqualification_and_its_reversal(system, leaderboard, step, started):
    leaderboard.show(
        THIRD, SECOND | {"is_disqualified": True, "disqualification_reason": "replay"}, FIRST
    )
    assert await step() == [("run.retracted", 2), ("group.leader_changed", "retraction")]
    assert await ranks(system) == [2, None, 1]
    run = await system.run_of(2)
    assert (run["ineligible"], run["retractionReason"]) == (
        ["RETRACTED"],
        "The source disqualified it: replay",
    )
    assert (await system.get("/status"))["counts"]["skipped"] == {"DISQUALIFIED": 1}

    leaderboard.show(THIRD, SECOND, FIRST)
    assert await step() == [("run.reinstated", 2), ("group.leader_changed", "reinstatement")]
    assert await ranks(system) == [3, 1, 2]
    assert (await system.get("/status"))["counts"]["skipped"] == {}


async def test_a_correction_and_its_undoing(system, leaderboard, step, started):
    a = await system.run_of(2)
    leaderboard.show(THIRD, SECOND | {"latency_ms": 0.040}, FIRST)
    assert await step() == [
        ("run.published", 2),
        ("run.superseded", 2),
        ("group.leader_changed", "supersession"),
    ]
    b = await system.run_of(2)
    assert (b["supersedes"], await ranks(system)) == (a["id"], [2, 3, 1])

    leaderboard.show(THIRD, SECOND, FIRST)
    assert sorted(await step()) == [
        ("group.leader_changed", "reinstatement"),
        ("run.reinstated", 2),
        ("run.superseded", 2),
    ]
    assert await system.run_of(2) == a | {"supersedes": b["id"]}
    assert (await system.get(f"/runs/{b['id']}"))["ineligible"] == ["SUPERSEDED"]


async def test_a_row_vanishes_after_two_complete_scrapes_and_comes_back(leaderboard, step, started):
    leaderboard.show(SECOND, FIRST)
    assert await step() == []
    assert await step() == [("run.retracted", 3)]
    assert await step() == []
    leaderboard.show(THIRD, SECOND, FIRST)
    assert await step() == [("run.reinstated", 3)]


async def test_a_row_that_flickers_is_never_retracted(leaderboard, step, started):
    for rows in [(SECOND, FIRST), (THIRD, SECOND, FIRST)] * 2:
        leaderboard.show(*rows)
        assert await step() == []


@pytest.mark.parametrize("redis_lost", [False, True])
async def test_a_suddenly_empty_list_is_the_sources_fault(
    system, leaderboard, step, started, redis_lost
):
    if redis_lost:
        await system.bus.redis.flushall()
    leaderboard.show()
    assert await step() == [("source.failing", None)]
    assert await step() + await step() == []
    (source,) = (await system.get("/status"))["sources"]
    assert "suddenly lost 3 of its 3 rows" in source["reason"]
    leaderboard.show(THIRD, SECOND, FIRST)
    assert await step() == [("source.recovered", None)]
    assert await ranks(system) == [3, 1, 2]


async def test_an_operator_can_accept_a_great_loss(system, leaderboard, step, started):
    leaderboard.show(SECOND)
    await step()
    await step(accept_losses=True)
    await step()
    assert await ranks(system) == [None, 1, None]


async def test_a_row_that_went_while_redis_was_lost_still_vanishes(
    system, leaderboard, step, started
):
    await system.bus.redis.flushall()
    leaderboard.show(SECOND, FIRST)
    assert await step() == []
    assert await step() == [("run.retracted", 3)]
    assert await system.bus.redis.xlen("kernelfeed:events") == len(await system.events())


async def test_429_and_503_are_retried_and_retract_nothing(system, leaderboard, step, started):
    leaderboard.show(row(4, 0.5), THIRD, SECOND, FIRST)
    leaderboard.override("/submissions", Reply(status=429), times=1)
    leaderboard.override("/submissions", Reply(status=503), times=2)
    assert await step() == [("run.published", 4)]
    leaderboard.override("/submissions", Reply(status=503))
    assert await step() + await step() + await step() == [("source.failing", None)]
    assert "HTTP 503" in (await system.events())[-1]["data"]["reason"]
    leaderboard.mend()
    assert await step() == [("source.recovered", None)]


async def test_a_held_back_result_is_published_when_it_appears(leaderboard, step, started):
    leaderboard.show(
        row(4, None, status="PENDING_RESULT"),
        row(5, 0.5, submission_mode="private"),
        *leaderboard.rows[1],
    )
    assert await step() == []
    leaderboard.show(row(4, 0.5), row(5, 0.5), THIRD, SECOND, FIRST)
    assert sorted(await step()) == [("run.published", 4), ("run.published", 5)]


async def test_a_renamed_user_keeps_the_run(system, leaderboard, step, started):
    before = await system.run_of(3)
    leaderboard.show(THIRD | {"username": "renamed"}, SECOND, FIRST)
    assert await step() == []
    assert await system.run_of(3) == before | {"author": "renamed"}


@pytest.mark.parametrize("board_first", [True, False])
@pytest.mark.parametrize("board_id", [1, 99])
async def test_the_lists_row_wins_over_the_boards(system, leaderboard, step, board_first, board_id):
    leaderboard.show(FIRST)
    leaderboard.show_board(board_row(board_id, 0.030, "user-1", rank=7))
    for closed in (board_first, not board_first):
        leaderboard.list_token = "needed" if closed else None
        await step()
    (live,) = [run for run in await system.runs() if run["rank"]]
    assert (live["externalId"], live["sourceRank"]) == ("submission/1", 7)
    assert live["observedAt"] == "2026-05-01T00:01:00Z"


async def test_a_board_row_that_gives_way_is_history_but_one_that_goes_is_not(
    system, leaderboard, step
):
    leaderboard.close_list()
    others = [board_row(8, 0.08, rank=3), board_row(9, 0.09, rank=4)]
    leaderboard.show_board(board_row(1, 0.03, "ada"), board_row(2, 0.04, "bob", rank=2), *others)
    await step()
    leaderboard.show_board(board_row(3, 0.02, "ada", sol_score=0.6), *others)
    await step()
    assert await step() == [("run.retracted", 2)]
    history = await system.run_of(1)
    assert (history["rank"], history["sourceRank"]) == (2, None)


async def test_a_result_held_back_on_a_list_that_closes_comes_from_the_board(
    system, leaderboard, step
):
    leaderboard.show(row(1, None, status="PENDING_RESULT"))
    await step()
    leaderboard.close_list()
    leaderboard.show_board(board_row(1, 0.03))
    await step()
    assert (await system.run_of(1))["rank"] == 1
