"""An erased person's name, code and logs are nowhere, and nothing brings them back."""

import pytest

from kernelfeed.events.stream import EVENTS_STREAM
from tests.support.commands import kernelfeed
from tests.support.imports import (
    DEFINITION,
    exported,
    imported,
    is_sound,
    ranked,
    save,
    trace_by,
)
from tests.support.reruns import HONEST, bundle_json
from tests.support.sol import board_row, row

NAME, CODE, LOG = "Zoë Quixote", "my_secret_kernel", "my secret log"


async def traces_left(system):
    """The tables and the Redis keys in which any of the three can still be found."""
    marks, found, pool = ("quixote", CODE, LOG), set(), system.database.pool
    query = "SELECT table_name, column_name, data_type FROM information_schema.columns"
    for table, column, kind in await pool.fetch(f"{query} WHERE table_schema = 'public'"):
        text = f"encode({column}, 'escape')" if kind == "bytea" else f'"{column}"::text'
        if await pool.fetchval(f"SELECT bool_or({text} ~* $1) FROM {table}", "|".join(marks)):
            found.add(f"{table}.{column}")
    streamed = str(await system.bus.redis.xrange(EVENTS_STREAM)).lower()
    return found | {EVENTS_STREAM for mark in marks if mark in streamed}


@pytest.fixture
async def known(system, leaderboard, tmp_path):
    leaderboard.show(row(1, 0.01, NAME), row(2, 0.02, "bo"), row(3, "unreadable", NAME))
    await system.scrape(leaderboard)
    leaderboard.close_list()
    leaderboard.show(row(1, 0.01, NAME), row(2, 0.02, "bo"))
    leaderboard.show_board(board_row(7, 0.005, NAME, sol_score=0.9), board_row(2, 0.02, "bo"))
    await system.scrape(leaderboard)
    solution, trace = trace_by(NAME.lower(), log=LOG)
    solution["sources"][0]["content"] += f"# {CODE}"
    file = save(tmp_path / "quixote.jsonl", DEFINITION, solution, trace, *trace_by("bo", 0.7))
    await imported(file, share_code=True)
    return file


async def test_nothing_is_left_and_nothing_brings_it_back(
    system, known, leaderboard, start_afresh, tmp_path
):
    await system.bus.redis.xgroup_create(EVENTS_STREAM, "theirs", "2-0")
    await exported(system.database, old := tmp_path / "old.jsonl")
    before = [(run["id"], run["rank"]) for run in await system.runs()]
    assert {"raw_contexts.body", "artifacts.body", EVENTS_STREAM} <= await traces_left(system)
    asked = await kernelfeed("erase", "--author", "zoe\u0308 QUIXOTE", expect=1)
    assert "3 runs" in asked.out
    assert "cannot reach" in asked.out
    assert await system.runs(author=NAME)

    await kernelfeed("erase", "--author", "zoe\u0308 QUIXOTE", "--yes")
    assert await traces_left(system) == set()
    assert [(run["id"], run["rank"]) for run in await system.runs()] == before
    assert [
        r["evidence"] for r in await system.runs(author="bo") if r["source"] != "sol-execbench"
    ] == ["reproducible"]
    assert (await system.bus.redis.xinfo_groups(EVENTS_STREAM))[0]["last-delivered-id"] == b"2-0"

    leaderboard.show_board(board_row(8, 0.004, NAME, sol_score=0.95), board_row(2, 0.02, "bo"))
    for _ in range(2):
        await system.scrape(leaderboard, full=True)
    await imported(known.rename(tmp_path / "again.jsonl"), full=True, share_code=True)
    await imported(old)
    assert await traces_left(system) == set()
    standings = await ranked(system, source="sol-execbench")
    assert [value for _, value in standings] == [4000, 5000, 10_000, 20_000]
    assert len({author for author, _ in standings}) == 2
    assert await is_sound(system)

    await exported(system.database, new := tmp_path / "new.jsonl")
    await start_afresh()
    assert (await imported(new))["faults"] == []
    await system.scrape(leaderboard)
    assert await traces_left(system) == set()
    assert await ranked(system, source="sol-execbench") == standings


async def test_another_account_of_the_same_name_is_spared(system, leaderboard):
    leaderboard.show(row(1, 0.01, "Bo"), row(2, 0.02, "bo"))
    await system.scrape(leaderboard)
    assert "exact spelling" in (await kernelfeed("erase", "--author", "BO", "--yes", expect=1)).err
    assert "No run" in (await kernelfeed("erase", "--author", "cy", "--yes", expect=1)).err
    await kernelfeed("erase", "--author", "bo", "--yes")
    await system.scrape(leaderboard, full=True)
    assert [author[:7] for author, _ in await ranked(system)] == ["Bo", "erased-"]


async def test_reruns_lose_their_code_and_keep_their_verdict(system, reruns, worker):
    bundle = bundle_json(f"{HONEST}  # {CODE}\nprint({LOG!r})")
    bundle["solution"] |= {"author": NAME, "name": "by_zoe_quixote"}
    await reruns.finish(bundle=bundle, private=True)
    rerun = await reruns.finish(bundle=bundle, shareCode=True)
    await system.idle()
    await kernelfeed("erase", "--author", NAME, "--yes")
    assert await traces_left(system) == set()
    assert (await system.get(f"/reruns/{rerun['id']}"))["verdict"] == rerun["verdict"]
    assert (await system.http.get(f"{system.url}/reruns/{rerun['id']}")).is_success
    for run in await system.runs():
        assert run["evidence"] == "verified"
        assert (await system.http.get(f"{system.url}/runs/{run['id']}")).is_success
    assert await is_sound(system)
