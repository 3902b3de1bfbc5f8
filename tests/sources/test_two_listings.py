"""One result in two places at its source: a board and an archive, or a board and a window."""

import pytest

from kernelfeed.catalog.check import check_catalog
from tests.support import sol
from tests.support.sites import dataset_row, show_gpu_mode, site_row


@pytest.fixture(autouse=True)
def _no_pause(monkeypatch):
    monkeypatch.setenv("KERNELFEED_REQUEST_INTERVAL", "0")


@pytest.fixture
def gpu_mode(system, mirror):
    async def show_and_scrape(shown, kept, times=1, **options):
        show_gpu_mode(mirror, shown, kept)
        for _ in range(times):
            assert (await system.scrape(mirror, name="gpu-mode", **options)).failures == []

    return show_and_scrape


async def retracted(system):
    runs = [run for run in await system.runs() if "RETRACTED" in run["ineligible"]]
    return sorted(int(run["externalId"].partition("/")[2]) for run in runs)


@pytest.mark.parametrize("first", ["site", "dataset"])
async def test_the_row_with_code_stands_and_is_no_second_record(system, gpu_mode, first):
    shown, kept = [site_row(1, 0.001)], [dataset_row(1, 0.001)]
    await gpu_mode([], [])
    await gpu_mode(shown if first == "site" else [], kept if first == "dataset" else [])
    await gpu_mode(shown, kept)
    run = await system.run_of(1)
    detail = await system.get(f"/runs/{run['id']}")
    assert "custom_kernel" in detail["provenance"][0]["record"]
    assert (run["rank"], run["groupSize"], run["sourceRank"]) == (1, 1, 1)
    changes = await system.events("group.leader_changed")
    assert len([e for e in changes if e["subject"] == run["comparisonKey"]]) == 1


async def test_an_entry_that_the_site_removes_is_retracted_whatever_the_dataset_holds(
    system, gpu_mode
):
    rows = {1: (0.005, "eve"), 2: (0.001, "eve"), 3: (0.004, "ada"), 4: (0.003, "ada")}
    kept = [dataset_row(n, *row) for n, row in rows.items()]

    def shown(*numbers):
        return [site_row(n, *rows[n]) for n in numbers]

    await gpu_mode(shown(2, 3), kept)
    await gpu_mode(shown(4, 1), kept, times=2)
    assert await retracted(system) == [2]
    await gpu_mode(shown(4, 1), kept, full=True)
    assert await retracted(system) == [2]

    # While the site shows an entry, the dataset cannot take it away, but by calling it a hack.
    hacked = dataset_row(1, None, "eve", status="hacked", passed=None, mode=None, runner=None)
    await gpu_mode(shown(4, 1), [hacked, *kept[1:3]], times=2)
    assert await retracted(system) == [1, 2]
    assert (await check_catalog(system.database, lambda done, total: None)).differences == []


async def test_a_user_who_takes_another_name_keeps_their_history(system, gpu_mode):
    await gpu_mode([site_row(1, 0.002, "ada")], [])
    await gpu_mode([site_row(2, 0.001, "ada")], [])
    await gpu_mode([site_row(2, 0.001, "lovelace")], [], times=2)
    assert await retracted(system) == []


@pytest.mark.parametrize("total_too", [False, True])
async def test_leaving_a_window_is_not_vanishing(system, leaderboard, total_too):
    leaderboard.page_cap = leaderboard.window = 50
    leaderboard.total_too = total_too

    async def show(newest, without=(), board=(3, 4, 5)):
        leaderboard.show(*(sol.row(n, n / 10) for n in range(newest, 0, -1) if n not in without))
        leaderboard.show_board(*(sol.board_row(n, n / 10) for n in board))
        for _ in range(2):
            assert (await system.scrape(leaderboard)).failures == []
        assert not (await system.get("/status"))["sources"][0]["failing"]
        return await retracted(system)

    assert await show(40) == []
    assert await show(85) == []
    assert await show(85, without=[60]) == [60]
    assert await show(130, without=[60]) == [60]
    assert await show(130, without=[60], board=(3, 5)) == [4, 60]
    assert await show(130, without=[60]) == [60]
