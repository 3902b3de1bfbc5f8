"""A group's ranks are stored in several rows once it has more than 200."""

import random

from kernelfeed.catalog.check import check_catalog
from tests.support import sol


def dense_ranks(rows):
    latencies = sorted({row["latency_ms"] for row in rows})
    return {f"submission/{row['id']}": latencies.index(row["latency_ms"]) + 1 for row in rows}


async def test_ranks_hold_across_rows_as_a_group_grows_and_shrinks(system, leaderboard):
    chance = random.Random(0)
    rows = [
        sol.row(number, chance.randrange(100, 900) / 10_000, f"user-{number % 150}")
        for number in range(1, 701)
    ]
    leaderboard.kernels[1] = sol.kernel()
    for kept in (650, 700, 230, 200):
        leaderboard.rows[1] = rows[:kept] + [row | {"is_correct": False} for row in rows[kept:700]]
        await system.scrape(leaderboard)
        expected, (any_run,) = (
            dense_ranks(rows[:kept]),
            (await system.get("/runs", limit=1))["items"],
        )
        path = f"/groups/{any_run['comparisonKey']}"
        standings = await system.items(path, limit=99)
        assert {run["externalId"]: run["rank"] for run in standings} == expected
        assert [run["rank"] for run in standings] == sorted(expected.values())
        firsts = {}
        for run in sorted(standings, key=lambda run: (run["rank"], run["observedAt"])):
            firsts.setdefault(run["author"], run)
        best = [run for run in standings if firsts[run["author"]] is run]
        assert await system.items(path, best="author", limit=20) == best
        for most in (199, 200, 201):
            within = {run["externalId"] for run in await system.runs(maxRank=most)}
            assert within == {name for name, rank in expected.items() if rank <= most}
        assert (await check_catalog(system.database, lambda *_: None)).differences == []
