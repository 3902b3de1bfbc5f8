import re

import pytest
from typer.main import get_command

from kernelfeed.catalog.check import check_catalog
from kernelfeed.errors import NotFoundError
from kernelfeed.infra.api_keys import create_key, key_known_as, list_keys, revoke_key
from kernelfeed_cli.main import app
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
    shown = (await kernelfeed("show", ada["digest"][7:17])).out
    assert "30.0 µs (geometric mean" in shown
    assert "reported: A source published it" in shown
    assert shown.endswith(f"/runs/{ada['id']}\n")
    assert " \n" not in shown
    lines = (await kernelfeed("group", ada["comparisonKey"])).out.splitlines()
    assert [line.split()[:4] for line in lines[-2:]] == [
        ["1", "20.0", "µs", "bob"],
        ["2", "30.0", "µs", "ada"],
    ]
    assert "33.3%" in (await kernelfeed("group", ada["comparisonKey"], "--history")).out
    assert "by bob beats" in (await kernelfeed("compare", ada["id"], bob["id"])).out
    listed = (await kernelfeed("operations", "rmsnorm")).out.splitlines()[-1]
    assert listed.split() == ["001-scaled-rmsnorm", "normalization", "3", "1"]
    assert "3 runs (2 ranked) in 1 group" in (await kernelfeed("status")).out


async def test_help_lists_every_command_once_and_whole():
    text = (await kernelfeed("--help")).out.partition("Options:")[2]
    listed = re.findall(r"^  (\w[\w-]*)  ", text, re.MULTILINE)
    assert sorted(listed) == sorted(get_command(app).commands)
    assert "..." not in text


async def test_a_key_is_revoked_by_a_name_that_only_it_has(system):
    first, second = [(await create_key(system.database.pool, "ci", ["rerun"]))[0] for _ in "12"]
    assert str(second.id) in (await kernelfeed("keys", "revoke", "ci", expect=1)).err
    await revoke_key(system.database.pool, first.id)
    await kernelfeed("keys", "revoke", "ci")
    with pytest.raises(NotFoundError):
        key_known_as("ci", await list_keys(system.database.pool))


async def test_status_names_the_service_for_which_work_waits(stopped_system):
    await stopped_system.start("api", "scraper", "ranker", "notifier", "scheduler")
    await stopped_system.bus.redis.xadd("kernelfeed:raw", {"json": "{}"})
    assert "work is waiting, and no normalizer" in (await kernelfeed("status")).out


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
    await catalog.database.pool.execute("UPDATE tie_floors SET floors = floors[1:1]")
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
        ("DELETE FROM authors WHERE author = 'ada'", "cannot be found"),
        ("UPDATE partitions SET source = 'other'", "cannot be found"),
        ("DELETE FROM raw_records WHERE key = '1'", "no raw record"),
        ("DELETE FROM events WHERE sequence = 2", "have a gap"),
    ],
)
async def test_check_finds_each_alteration(catalog, alteration, difference):
    await catalog.database.pool.execute(alteration)
    found = await check_catalog(catalog.database, lambda *_: None)
    assert difference in " ".join(found.differences)


@pytest.mark.parametrize(
    ("arguments", "env", "code", "sentence"),
    [
        (["runs"], {"KERNELFEED_URL": "http://127.0.0.1:1"}, 1, "Start it with `kernelfeed up`"),
        (["runs", "--since", "lately"], {}, 2, "since"),
        (["check"], {}, 2, "KERNELFEED_DATABASE_URL is not set"),
        (["imports"], {"KERNELFEED_API_KEY": "kf_1"}, 2, "run this where Kernelfeed is deployed"),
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
