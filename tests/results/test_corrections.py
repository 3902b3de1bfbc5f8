"""One result is one run, and one name one author."""

import pytest

from tests.support.imports import (
    DEFINITION,
    SOLUTION,
    imported,
    is_sound,
    manifests,
    ranked,
    save,
    trace,
    trace_by,
    written,
)
from tests.support.sol import board_row, row

SPELLINGS = ["Zoë", "Zoe\u0308", "zoë"]


async def test_a_line_that_shows_a_files_harness_makes_no_second_result(system, tmp_path):
    file = save(tmp_path / "t.jsonl", DEFINITION, trace())
    await imported(file)
    await imported(save(file, DEFINITION, trace(), trace(status="REWARD_HACK") | {"solution": "x"}))
    assert [run["source"] for run in await system.runs() if run["rank"]] == ["sol-execbench-trace"]


async def test_a_corrected_trace_replaces_the_wrong_one_and_can_be_changed_back(system, tmp_path):
    stale = written(save(tmp_path / "old/t.jsonl", DEFINITION, SOLUTION, trace(0.1)), days_ago=1)
    await imported(stale)
    told = await imported(save(file := tmp_path / "new/t.jsonl", DEFINITION, SOLUTION, trace(0.5)))
    assert (told["new"], told["changed"], await ranked(system)) == (0, 1, [("Zoë", 500_000)])
    await imported(stale)
    assert await ranked(system) == [("Zoë", 500_000)]
    for latency in (0.7, 0.5):
        await imported(save(file, DEFINITION, SOLUTION, trace(latency)))
        assert await ranked(system) == [("Zoë", latency * 1e6)]
    assert await is_sound(system)


async def test_a_corrected_manifest_replaces_the_wrong_one(system, tmp_path):
    *others, run = manifests(1000)
    for nanoseconds in (1000, 5000):
        run["spec"]["timing"]["latencyNs"]["mean"] = nanoseconds
        await imported(save(tmp_path / "m.jsonl", *others, run))
    assert await ranked(system) == [("Zoë", 5000)]


async def test_lines_of_one_file_do_not_correct_each_other(system, tmp_path):
    for latencies in ([2], [1, 2], [1, 2, 2, 3]):
        await imported(save(tmp_path / "t.jsonl", DEFINITION, SOLUTION, *map(trace, latencies)))
    assert [value for _, value in await ranked(system)] == [1e6, 2e6, 3e6]


async def test_a_corrected_author_is_taken(system, tmp_path):
    await imported(save(tmp_path / "t.jsonl", DEFINITION, SOLUTION, trace()))
    for author in ("Ada", "ADA", "Zoë"):
        file = save(tmp_path / "t.jsonl", DEFINITION, SOLUTION | {"author": author}, trace())
        assert (await imported(file))["changed"] == 1
        assert [run["author"] for run in await system.runs()] == [author]
    assert len(await system.events("group.leader_changed")) == 1


@pytest.mark.parametrize("together", [True, False])
async def test_three_spellings_in_files_are_one_author(system, tmp_path, together):
    traces = [trace_by(name, n, own_name=True) for n, name in enumerate(SPELLINGS, start=1)]
    for number, some in enumerate([sum(traces, ())] if together else traces):
        await imported(save(tmp_path / str(number) / "t.jsonl", DEFINITION, *some))
    runs = await system.runs()
    assert [run["author"] for run in runs] == ["Zoë"] * 3
    for spelling in SPELLINGS:
        assert await system.runs(author=spelling) == runs
        assert (await system.http.get(f"{system.url}/authors/{spelling}")).is_success


async def test_two_accounts_at_a_source_stay_two(system, leaderboard):
    leaderboard.show(row(1, 0.01, "Zoë"), row(2, 0.02, "zoë"))
    await system.scrape(leaderboard)
    runs = await system.runs(author="ZOE\u0308")
    best = await system.items(f"/groups/{runs[0]['comparisonKey']}", best="author")
    assert [run["author"] for run in best] == ["Zoë", "zoë"]


@pytest.mark.parametrize("account", [{}, {"user_id": 7}])
async def test_a_boards_earlier_rows_follow_their_owners_new_name(system, leaderboard, account):
    """A board shows the best score, which need not be the shortest time."""
    leaderboard.close_list()
    for name, submission, latency in (
        ("ada", 1, 0.01),
        ("ada", 2, 0.02),
        *[("lovelace", 2, 0.02)] * 2,
    ):
        leaderboard.show_board(
            board_row(submission, latency, name, sol_score=submission / 4, **account)
        )
        await system.scrape(leaderboard)
    assert await ranked(system) == [("lovelace", 10_000), ("lovelace", 20_000)]
    assert await system.items("/events", dethroned="ada") == []
