import pytest

from kernelfeed_cli.audit import audit
from tests.support.commands import kernelfeed
from tests.support.sol import row


@pytest.fixture
async def catalog(system, leaderboard):
    leaderboard.show(row(1, 0.03, "ada"), row(2, 0.02, "bob"), row(3, 0.0001, "eve"))
    await system.scrape(leaderboard)
    return system


async def test_reading_commands_print_tables_and_json(catalog):
    ada, bob = await catalog.run_of(1), await catalog.run_of(2)
    assert (await kernelfeed("runs", "--author", "ada", "--json")).json() == [ada]
    assert "30.0 µs (geometric mean" in (await kernelfeed("show", ada["digest"][7:17])).out
    lines = (await kernelfeed("group", ada["comparisonKey"])).out.splitlines()
    assert [line.split()[:4] for line in lines[-2:]] == [
        ["1", "20.0", "µs", "bob"],
        ["2", "30.0", "µs", "ada"],
    ]
    assert "33.3%" in (await kernelfeed("group", ada["comparisonKey"], "--history")).out
    assert "by bob beats" in (await kernelfeed("compare", ada["id"], bob["id"])).out
    assert "3 runs (2 ranked) in 1 group" in (await kernelfeed("status")).out


async def test_a_maintainers_retraction_outlasts_scrapes(catalog, leaderboard):
    bob = await catalog.run_of(2)
    await kernelfeed("retract", bob["id"], "--reason", "It replays outputs.")
    await catalog.scrape(leaderboard, full=True)
    (event,) = await catalog.events("run.retracted")
    assert (event["data"]["reason"], (await catalog.run_of(1))["rank"]) == (
        "It replays outputs.",
        1,
    )
    await kernelfeed("retract", bob["id"], "--undo")
    await catalog.idle()
    assert await catalog.run_of(2) == bob


async def test_an_implausible_run_waits_for_review(catalog):
    (held,) = (await kernelfeed("review", "--json")).json()["runs"]
    assert (held["author"], held["rank"], held["ineligible"]) == ("eve", None, ["IMPLAUSIBLE"])
    await kernelfeed("review", "accept", held["id"])
    await catalog.idle()
    assert (await catalog.run_of(3))["rank"] == 1
    assert (await catalog.get("/status"))["counts"]["awaitingReview"] == 0


async def test_check_exits_1_after_a_rank_is_altered(catalog):
    await kernelfeed("check")
    await catalog.database.pool.execute("UPDATE groups SET tie_floors = tie_floors[1:1]")
    assert "wrong ranks" in (await kernelfeed("check", expect=1)).err


@pytest.mark.parametrize(
    ("alteration", "difference"),
    [
        (
            "UPDATE manifests SET body = replace(encode(body, 'escape'), '30000', '3')::bytea",
            "wrong digest",
        ),
        (
            "UPDATE manifests SET body = 'x' WHERE kind = 'BenchmarkProtocol'",
            "not a valid manifest",
        ),
        ("DELETE FROM manifests WHERE kind = 'ImplementationRevision'", "no implementation"),
        ("UPDATE runs SET value = 1 WHERE author = 'ada'", "wrong value"),
        ("UPDATE groups SET records = records[2:]", "wrong records"),
        ("UPDATE groups SET key = 'sha256:0'", "wrong comparison_key"),
        ("DELETE FROM raw_records WHERE key = '1'", "no raw record"),
        ("DELETE FROM events WHERE sequence = 2", "have a gap"),
    ],
)
async def test_check_finds_each_alteration(catalog, alteration, difference):
    await catalog.database.pool.execute(alteration)
    found = await audit(catalog.database, lambda *_: None)
    assert difference in " ".join(found.differences)


@pytest.mark.parametrize(
    ("arguments", "env", "code", "sentence"),
    [
        (["runs"], {"KERNELFEED_URL": "http://127.0.0.1:1"}, 1, "Start it with `kernelfeed up`"),
        (["runs", "--since", "lately"], {}, 2, "since"),
        (["check"], {}, 2, "KERNELFEED_DATABASE_URL is not set"),
        (["check"], {"KERNELFEED_DATABASE_URL": "postgres://127.0.0.1:1/x"}, 1, "Postgres cannot"),
        (
            ["serve", "ranker"],
            {"KERNELFEED_REDIS_URL": "secret"},
            2,
            "KERNELFEED_REDIS_URL: expected",
        ),
        (["scrape", "elsewhere"], {}, 2, "There is no source 'elsewhere'"),
        (["scrape", "sol-execbench", "--url", "nowhere"], {}, 2, "Expected a base URL"),
        (["import", "no-such-folder"], {}, 1, "no-such-folder"),
        (["retract", "abcd"], {}, 2, "--reason"),
    ],
)
async def test_a_mistake_gets_a_sentence(arguments, env, code, sentence):
    done = await kernelfeed(*arguments, env=env, expect=code)
    assert sentence in done.err
    assert "secret" not in done.err
