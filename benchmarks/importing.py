"""Timing an import of saved submissions, and making sure of what came of it."""

import asyncio
import json
import sys
import time
from collections import defaultdict

from kernelfeed.problems.mapping import nanoseconds

_KERNELS_CHECKED = 5


async def timed_import(system, folder, count, outcome="new"):
    seconds, done = await system.timed("import", folder, "--wait", "--json")
    assert done.json()[outcome] == count
    counts = (await system.status())["counts"]
    assert counts["events"] > counts["rankedRuns"] >= count
    assert not counts["deadLetters"]
    async with system.connection() as database:
        for file in sorted((folder / "submissions").iterdir())[-_KERNELS_CHECKED:]:
            expected = _ranks(json.loads(file.read_bytes())["data"]["submissions"])
            query = (
                "SELECT external_id, rank FROM ranked_runs"
                " WHERE lower(split_part(external_id, '/', -1)) = ANY($1)"
            )
            stored = await database.fetch(query, [name.partition("/")[2] for name in expected])
            assert dict(stored) == expected
    return seconds


async def timed_bare_insert(system, folder, count):
    """Into a table of its own, beside a catalog that holds the same manifests."""
    script = (sys.executable, "-m", "benchmarks.baselines.bare_insert")
    async with system.connection() as database:
        # So that it does not pay for the import's writes.
        await database.execute("VACUUM")
        await database.execute("CHECKPOINT")
        started = time.perf_counter()
        child = await asyncio.create_subprocess_exec(*script, system.database_url, folder)
        assert await child.wait() == 0
        seconds = time.perf_counter() - started
        same = "SELECT count(*) FROM bare JOIN manifests USING (digest, kind, body)"
        assert await database.fetchval(same) > 2 * count
        await database.execute("DROP TABLE bare")
    return seconds


def _ranks(rows):
    groups, ranks = defaultdict(list), {}
    for row in rows:
        groups[row["evaluation_stack_version"]].append((row["id"], nanoseconds(row["latency_ms"])))
    for members in groups.values():
        places = {value: n for n, value in enumerate(sorted({v for _, v in members}), start=1)}
        ranks |= {f"submission/{number}": places[value] for number, value in members}
    return ranks
