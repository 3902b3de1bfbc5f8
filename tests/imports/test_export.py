import csv
import io
import random

import pytest

from kernelfeed.catalog import artifacts, moderation
from kernelfeed.catalog.export.spreadsheets import inert
from kernelfeed.catalog.ingest.lookups import Lookups
from kernelfeed.sources.imports.reader import scrape
from kernelfeed.sources.items import Scrape
from kernelfeed.sources.messages import RAW
from kernelfeed_scraper.scrapes import ScrapePublisher
from tests.support import imports, sol
from tests.support.commands import kernelfeed
from tests.support.imports import (
    DEFINITION,
    SOLUTION,
    catalog_as_seen,
    exported,
    has_scheduler,
    imported,
    save,
    trace,
)
from tests.support.reruns import HONEST, bundle_json, register
from tests.support.waiting import until


@pytest.fixture
async def eventful(system, leaderboard, tmp_path):
    """A catalog in which each thing that can befall a run has befallen one."""
    rows = {n: sol.row(n, n / 100) for n in range(1, 11)}
    rows[9] = sol.row(9, 0.0001)
    rows[10] = sol.row(10, 0.0002)
    rows[7777777] = sol.row(7777777, 0.5, "secretive", submission_mode="private")
    leaderboard.show(*rows.values())
    await system.scrape(leaderboard)
    rows[1] = sol.row(1, 0.015)
    rows[2] = sol.row(2, 0.02, is_disqualified=True, disqualification_reason="It cheats.")
    del rows[3]
    leaderboard.show(*rows.values())
    for _ in range(2):
        await system.scrape(leaderboard)
    failed = trace(status="COMPILE_ERROR", correctness=None, performance=None)
    await imported(save(tmp_path / "a/t.jsonl", DEFINITION, trace()))
    await imported(save(tmp_path / "b/t.jsonl", DEFINITION, SOLUTION, trace(), failed))
    await imported(
        save(tmp_path / "c.jsonl", *imports.catalog(100, 200, r100={"retractedAt": "x"}))
    )
    async with system.database.transaction() as transaction:
        await moderation.retract(transaction, (await system.run_of(4))["id"], "Ours.")
        await moderation.accept(transaction, (await system.run_of(9))["id"])
        await moderation.undo_retraction(
            transaction, (await system.get(f"/runs/{imports.run_manifest(100).digest}"))["id"]
        )
    await system.idle()
    return rows


async def test_an_export_gives_the_same_catalog_and_a_scrape_goes_on_from_it(
    system, eventful, leaderboard, start_afresh, tmp_path
):
    before, file = await catalog_as_seen(system), tmp_path / "all.jsonl.zst"
    reasons = {r for run in await system.runs() for r in run["ineligible"]}
    assert reasons >= {"RETRACTED", "SUPERSEDED", "IMPLAUSIBLE", "STATUS_COMPILE_ERROR"}
    await kernelfeed("export", file)
    await start_afresh()
    assert (await imported(file))["faults"] == []
    assert await catalog_as_seen(system) == before
    events = await system.events()
    assert (await imported(file))["published"] == 0
    await system.scrape(leaderboard)
    assert await system.events() == events

    eventful |= {3: sol.row(3, 0.03), 5: sol.row(5, 0.055)}
    del eventful[6]
    leaderboard.show(*eventful.values())
    for _ in range(2):
        await system.scrape(leaderboard)
    await imported(file, full=True)
    assert (await system.run_of(3))["rank"]
    assert (await system.run_of(5))["supersedes"]
    assert (await system.run_of(6))["ineligible"] == ["RETRACTED"]


async def test_an_exports_messages_may_come_in_any_order_and_twice(
    system, eventful, start_afresh, tmp_path
):
    before, file = await catalog_as_seen(system), tmp_path / "all.jsonl"
    rows = await exported(system.database, file)
    text = file.read_text()
    assert not [
        secret for secret in ("not ours to pass on", "secretive", "7777777") if secret in text
    ]
    save(file, *random.Random(0).sample(rows, len(rows)))
    items = [each async for each in scrape([str(file)], Lookups(None)).items]
    for order in (items[::-1], random.Random(1).sample(items * 2, len(items) * 2)):
        await start_afresh()

        async def one_by_one(order=order):
            for item in order:
                yield item
                await until(lambda: is_empty(system))

        await ScrapePublisher(
            system.bus, Scrape("import", "", "", one_by_one(), partial=True)
        ).run()
        await system.idle()
        assert await catalog_as_seen(system) == before


async def is_empty(system):
    return not await system.bus.redis.xlen(RAW.name)


async def test_an_edited_export_grants_nothing(system, start_afresh, tmp_path):
    await system.start("scheduler")
    file = save(tmp_path / "t.jsonl", DEFINITION, SOLUTION, trace(), *imports.manifests(100))
    await imported(file, share_code=True)
    rows = await exported(system.database, file)
    runs = [row["row"] for row in rows if row["table"] == "kernelfeed.runs"]
    (bundle,) = [run["bundle"] for run in runs if "bundle" in run]
    for run in runs:
        run["run"]["evidence"], run["bundle"] = "replicated", bundle
    await start_afresh()
    told = await imported(save(file, *rows[:-1]))
    assert told["faults"] == ["t.jsonl: it is cut off: it has no last row"]
    assert sorted(run["evidence"] for run in await system.runs()) == ["reported", "reproducible"]
    other = imports.run_manifest(100).digest
    assert await artifacts.bundle_digest_of(system.database.pool, other) is None


async def test_signed_results_verify_only_where_their_runner_is_registered(
    system, reruns, worker, cpu_harness, start_afresh, tmp_path
):
    bundle = bundle_json(HONEST)
    claim = trace(2000, environment={"hardware": cpu_harness.hardware}) | {
        "definition": bundle["definition"]["name"],
        "solution": bundle["solution"]["name"],
        "workload": bundle["workloads"][0],
    }
    traces = save(tmp_path / "t.jsonl", bundle["definition"], bundle["solution"], claim)
    await imported(traces, share_code=True)
    await reruns.finish(run=(await system.runs())[0]["id"])
    before, file = await catalog_as_seen(system), tmp_path / "all.jsonl"
    assert [run["evidence"] for run in await system.runs()] == ["verified"] * 2
    await exported(system.database, file)
    await worker.stop()

    await start_afresh()
    await until(lambda: has_scheduler(system))
    (notice,) = (await imported(file))["notices"]
    assert worker.public_key in notice
    assert [run["evidence"] for run in await system.runs()] == ["reproducible"] * 2
    await register(system.database, worker.name, worker.operator, worker.key)
    assert (await imported(file))["notices"] == []
    assert await catalog_as_seen(system) == before


@pytest.mark.parametrize(
    ("text", "cell"),
    [
        ("=1+1", "'=1+1"),
        ("+1", "'+1"),
        ("-1", "'-1"),
        ("@SUM(A1)", "'@SUM(A1)"),
        ("  =1", "'  =1"),
        ("\t=1\r\n=2", "\ufffd=1\ufffd\ufffd=2"),
        ("a;=1", "a;'=1"),
        ("a-b, c=d", "a-b, c=d"),
    ],
)
def test_no_cell_becomes_a_formula(text, cell):
    assert inert(text) == cell


async def test_csv_holds_every_run_or_a_groups_standings(system, tmp_path):
    solution = SOLUTION | {"author": '=HYPERLINK("x"), 张'}
    failed = trace(status="TIMEOUT", performance=None)
    await imported(save(tmp_path / "t.jsonl", DEFINITION, solution, trace(2), trace(1), failed))
    await kernelfeed("export", tmp_path / "runs.CSV")
    rows = list(csv.DictReader(io.StringIO((tmp_path / "runs.CSV").read_text(encoding="utf-8"))))
    assert sorted(row["ineligible"][:14] for row in rows) == ["", "", "STATUS_TIMEOUT"]
    assert {row["author"] for row in rows} == {"'" + solution["author"]}
    key = next(row["comparisonKey"] for row in rows if row["rank"])
    standings = csv.DictReader(io.StringIO((await kernelfeed("export", "-", "--group", key)).out))
    assert [(row["rank"], row["value"]) for row in standings] == [
        ("1", "1000000"),
        ("2", "2000000"),
    ]
    await kernelfeed("export", tmp_path / "runs.CSV", "--group", "0000", expect=1)
    assert sorted(path.name for path in tmp_path.glob("*runs*")) == ["runs.CSV"]
