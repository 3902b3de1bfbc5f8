import json

import pytest

from kernelfeed.infra import dead_letters
from tests.support import sol
from tests.support.commands import kernelfeed
from tests.support.leaderboard import Reply, save_responses
from tests.support.sol import row
from tests.support.waiting import until

ROWS = [row(3, 0.03), row(2, 0.02), row(1, 0.01)]
LIST = {"submissions": ROWS, "total": 3}


async def letters(system):
    return await dead_letters.listed(system.database.pool, replayed=False, limit=100)


def renamed(rows, old, new):
    return [{new if name == old else name: value for name, value in r.items()} for r in rows]


async def test_a_malformed_record_costs_only_itself(system, leaderboard):
    bad = [row(4, float("nan")), row(5, 0.1, "\ud800"), {"id": 10**30}, "?"]
    leaderboard.show(*ROWS, *bad)
    done = await kernelfeed("scrape", "sol-execbench", "--url", leaderboard.url, "--wait", expect=1)
    assert "3 new" in done.out
    assert "4 rejected" in done.out
    assert "record 4: latency_ms" in done.err
    assert (await system.get("/status"))["counts"]["deadLetters"] == 4
    (letter,) = [letter for letter in await letters(system) if "record 4" in letter.origin]
    shown = await kernelfeed("dead-letters", "show", letter.id, "--raw")
    assert shown.out == json.dumps(bad[0], separators=(",", ":"))


async def test_a_record_that_turns_malformed_keeps_its_run(system, leaderboard):
    leaderboard.show(*ROWS)
    await system.scrape(leaderboard)
    leaderboard.show(
        *renamed(ROWS[:1], "latency_ms", "latency"), *renamed(ROWS[1:2], "id", "n"), ROWS[2]
    )
    for _ in range(3):
        await system.scrape(leaderboard)
    assert [run["ineligible"] for run in await system.runs()] == [[]] * 3
    assert len(await letters(system)) == 2


async def test_a_replayed_record_that_fails_again_is_the_same_letter(system, leaderboard):
    leaderboard.show(*ROWS, row(4, "fast"))
    await system.scrape(leaderboard)
    await kernelfeed("dead-letters", "replay", "--all")
    await system.idle()
    (letter,) = await letters(system)
    assert letter.occurrences == 2
    await kernelfeed("dead-letters", "discard", letter.id)
    assert await letters(system) == []


async def test_a_value_that_postgres_refuses_costs_one_record_which_can_be_replayed(
    system, leaderboard
):
    pool = system.database.pool
    await pool.execute(
        "ALTER TABLE raw_records"
        " ADD tripwire integer GENERATED ALWAYS AS (1 / (key::integer - 2)) STORED"
    )
    leaderboard.show(*ROWS)
    await system.scrape(leaderboard)
    assert {run["author"] for run in await system.runs()} == {"user-1", "user-3"}
    await pool.execute("ALTER TABLE raw_records DROP tripwire")
    await kernelfeed("dead-letters", "replay", (await letters(system))[0].id)
    await system.idle()
    assert (len(await system.runs()), await letters(system)) == (3, [])


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (Reply(json.dumps({"data": LIST}).encode(), cut_off=True), "cut off after"),
        (Reply(b"<html>Bad gateway</html>"), "not JSON"),
        (Reply(b" " * 50_001), "larger than 50,000 bytes"),
        (Reply(b"[" * 40_000), "nested too deeply"),
        (Reply.of({"rows": ROWS, "total": 3}), "data.submissions is missing"),
        (Reply.of(LIST | {"submissions": renamed(ROWS, "is_correct", "ok")}), '"is_correct"'),
    ],
)
async def test_an_unreadable_response_is_kept_and_retracts_nothing(
    system, leaderboard, monkeypatch, reply, cause
):
    monkeypatch.setenv("KERNELFEED_RESPONSE_MAX_BYTES", "50000")
    leaderboard.show(*ROWS)
    await system.scrape(leaderboard)
    leaderboard.show(row(7, 0.1), kernel=2)
    leaderboard.override("kernel_id=1&", reply)
    for _ in range(3):
        await system.scrape(leaderboard)
    assert [run["ineligible"] for run in await system.runs()] == [[]] * 4
    (letter,) = await letters(system)
    (failing,) = await system.events("source.failing")
    assert cause in letter.cause
    assert cause in failing["data"]["reason"]


async def test_replaying_a_response_fetches_it_again(system, leaderboard):
    leaderboard.show(*ROWS)
    leaderboard.override("/submissions", Reply(b"oops"), times=1)
    await system.scrape(leaderboard)
    await kernelfeed("dead-letters", "replay", "--all")
    await system.idle()
    assert (len(await system.runs()), await letters(system)) == (3, [])


async def test_an_unreadable_definition_costs_its_kernel(system, leaderboard):
    leaderboard.show(*ROWS)
    leaderboard.show(row(7, 0.1), kernel=2)
    leaderboard.kernels[2]["axes"]["width"] = {"type": "const"}
    await system.scrape(leaderboard)
    assert len(await system.runs()) == 3
    assert "a const axis needs a value" in (await letters(system))[0].cause


async def test_any_name_is_stored_and_stays_text(system, leaderboard):
    names = ["nul\0byte", "[red]x[/red] \x1b[2J", "'; DROP TABLE runs; --", "😀" * 300]
    leaderboard.show(*(row(n, n / 100, name) for n, name in enumerate(names, start=1)))
    await system.scrape(leaderboard)
    first = await system.get(f"/runs/{(await system.run_of(1))['id']}")
    assert first["manifest"]["run"]["metadata"]["title"].startswith("nul\0byte")
    assert len(await system.runs(author=names[2])) == 1
    table = (await kernelfeed("runs")).out
    assert "[red]x[/red] �[2J" in table
    await kernelfeed("check")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
async def test_a_saved_folder_is_read_however_it_was_saved(system, tmp_path, encoding):
    folder = save_responses(tmp_path / "saved", {1: sol.kernel()}, {})
    (folder / "submissions/1.json").unlink()
    text = json.dumps({"data": LIST}, indent=2).replace("\n", "\r\n")
    (folder / "submissions/1.JSON").write_bytes(text.encode(encoding))
    (folder / "submissions/.DS_Store").write_bytes(b"\0")
    await kernelfeed("import", folder)
    await until(lambda: system.runs(externalId="submission/1"))
    detail = await system.get(f"/runs/{(await system.run_of(1))['id']}")
    assert detail["provenance"][0]["origin"] == "saved/submissions/1.JSON"


async def test_an_old_folder_makes_nothing_vanish(system, leaderboard, tmp_path):
    leaderboard.show(*ROWS)
    await system.scrape(leaderboard)
    folder = save_responses(tmp_path / "old", {1: sol.kernel()}, {1: ROWS[1:]})
    for _ in range(2):
        await kernelfeed("import", folder, "--wait", "--full")
    assert await system.events("run.retracted") == []
