"""A source speaks only for itself, and a file only for the runs that it brought."""

import json
import shutil
from dataclasses import replace
from datetime import timedelta

import pytest

from kernelfeed.catalog import moderation
from kernelfeed.sources.items import Complete, Records
from kernelfeed.sources.scrapes import live_scrape
from kernelfeed.sources.settings import ScraperSettings
from kernelfeed_scraper.scrapes import ScrapePublisher
from tests.support import sol
from tests.support.commands import kernelfeed
from tests.support.imports import (
    DEFINITION,
    exported,
    imported,
    is_sound,
    ranked,
    save,
    trace_by,
    undone,
    written,
)
from tests.support.leaderboard import save_responses
from tests.support.results import as_relayed, manifest_of, table
from tests.support.sol import row


@pytest.fixture
async def scraped(system, leaderboard):
    leaderboard.show(row(1, 0.01, "ada"), row(2, 0.02, "bo"), row(3, 0.0001, "held"))
    await system.scrape(leaderboard)
    return await system.runs()


async def test_a_file_decides_nothing_about_a_scraped_run(system, scraped, tmp_path):
    ada, bo, held = [(await system.run_of(n))["digest"] for n in (1, 2, 3)]
    words = [
        {"digest": ada, "retraction": "No."},
        {"digest": ada, "disputed": True},
        {"digest": ada, "supersededBy": bo},
        {"digest": held, "accepted": True},
    ]
    file = save(tmp_path / "f.jsonl", *({"table": "kernelfeed.runs", "row": w} for w in words))
    told = await imported(file)
    assert (told["changed"], await system.runs()) == (0, scraped)
    assert told["notices"][0].startswith("4 rows")
    assert "--override" in told["notices"][0]

    save(file, {"table": "kernelfeed.runs", "row": words[0]})
    assert (await imported(file, override=True))["changed"] == 1
    assert await ranked(system) == [("bo", 20_000)]
    await undone(system)
    assert await system.runs() == scraped


async def test_a_word_that_waited_for_a_scrape_is_refused_too(
    system, scraped, leaderboard, start_afresh, tmp_path
):
    word = {"digest": (await system.run_of(1))["digest"], "retraction": "No."}
    await start_afresh()
    await imported(save(tmp_path / "f.jsonl", {"table": "kernelfeed.runs", "row": word}))
    await system.scrape(leaderboard)
    assert (await system.run_of(1))["rank"] == 1


async def test_an_edited_export_overrides_a_scrape_only_when_asked(system, scraped, tmp_path):
    rows = await exported(system.database, tmp_path / "all.jsonl")
    (record,) = [r for r in table(rows, "raw_records") if r["key"] == "2"]
    record["text"] = record["text"].replace('"latency_ms":0.02', '"latency_ms":0.005')
    invented = record | {"key": "9", "text": record["text"].replace('"id":2', '"id":9')}
    for snapshot in table(rows, "rolls"):
        snapshot["seats"].pop("1")
    file = save(tmp_path / "a.jsonl", *rows, {"table": "kernelfeed.raw_records", "row": invented})
    assert (await imported(file))["skipped"] == {"WOULD_OVERRIDE": 2}
    assert await system.runs() == scraped

    await imported(save(file, *rows), override=True)
    assert (await ranked(system))[0] == ("bo", 5000)
    await undone(system)
    assert await ranked(system) == [("ada", 10_000), ("bo", 20_000)]
    assert await is_sound(system)


async def test_an_old_export_does_not_repeat_a_retraction_that_was_undone(
    system, scraped, start_afresh, tmp_path
):
    async def decide(decision, *reason):
        async with system.database.transaction() as transaction:
            await decision(transaction, (await system.run_of(1))["id"], *reason)

    await decide(moderation.retract, "A mistake.")
    await exported(system.database, file := tmp_path / "old.jsonl")
    for _ in ("where it was made", "where it was restored"):
        await decide(moderation.undo_retraction)
        await imported(file, full=True)
        assert (await system.run_of(1))["retractionReason"] is None
        await start_afresh()
        await imported(file)
        assert (await system.run_of(1))["retractionReason"] == "A mistake."


@pytest.mark.parametrize("nanoseconds", [1, 9000])
async def test_an_edited_manifest_is_not_the_leaderboards(system, scraped, tmp_path, nanoseconds):
    manifest = await manifest_of(system, await system.run_of(2))
    honest = await imported(save(tmp_path / "same.json", manifest))
    assert (honest["unchanged"], await system.runs()) == (1, scraped)
    manifest["spec"]["timing"]["latencyNs"]["mean"] = nanoseconds
    file = save(tmp_path / "run.json", manifest)
    await imported(file)
    (forged,) = await system.runs(source="manifests")
    assert forged["ineligible"] == ["IMPLAUSIBLE"]
    assert forged["heldReason"]
    assert await system.runs(source="sol-execbench") == scraped
    refused = await kernelfeed("import", file, "--source", "sol-execbench", expect=2)
    assert "a name of your own" in refused.err


@pytest.mark.parametrize("order", [1, -1])
async def test_kernelindex_gives_way_to_the_source(
    system, leaderboard, start_afresh, tmp_path, order
):
    leaderboard.show(row(1, 0.01, "ada"), row(2, 0.02, "bo"), row(3, 0.03, "cy"))
    await system.scrape(leaderboard)
    runs = [await system.run_of(n) for n in (1, 2, 3)]
    file = save(tmp_path / "c.jsonl", *await as_relayed(system, runs, r2={"retractedAt": "x"}))
    await start_afresh()
    leaderboard.show(row(1, 0.05, "ada"), row(2, 0.02, "bo"), row(3, 0.03, is_disqualified=True))
    steps = [lambda: imported(file), lambda: system.scrape(leaderboard)]
    for step in steps[::order]:
        await step()
    assert await ranked(system) == [("bo", 20_000), ("ada", 50_000)]
    assert {run["source"] for run in await system.runs()} == {"sol-execbench"}
    assert await is_sound(system)


async def test_an_edited_manifest_gains_nothing_by_coming_again_as_kernelindexs(
    system, scraped, tmp_path
):
    rows = await as_relayed(system, [await system.run_of(2)])
    manifest = rows[-1]["row"]["manifest"]["run"]
    manifest["spec"]["timing"]["latencyNs"]["mean"] = 5000
    await imported(save(tmp_path / "run.json", manifest))
    await imported(save(tmp_path / "c.jsonl", *rows))
    assert await ranked(system) == [("ada", 10_000), ("bo", 20_000)]
    assert await system.events("run.reinstated") == []


async def ahead(system, leaderboard):
    """A scrape by a machine whose clock is a year ahead."""
    scrape = live_scrape("sol-execbench", ScraperSettings.load(), leaderboard.url)
    items = (
        replace(item, fetched_at=item.fetched_at + timedelta(days=365))
        if isinstance(item, Records | Complete)
        else item
        async for item in scrape.items
    )
    await ScrapePublisher(system.bus, replace(scrape, items=items)).run()
    await system.idle()


async def all_ahead(system, leaderboard):
    """The same where the servers share that clock."""
    await ahead(system, leaderboard)
    await system.database.pool.execute("""
        UPDATE raw_records SET last_fetched_at = last_fetched_at + interval '1 year';
        UPDATE listing_snapshots SET fetched_at = fetched_at + interval '1 year';
        UPDATE sources SET last_pass_at = last_pass_at + interval '1 year';
    """)


@pytest.mark.parametrize("scrape_ahead", [ahead, all_ahead])
async def test_a_clock_that_was_ahead_outranks_no_later_scrape(system, leaderboard, scrape_ahead):
    leaderboard.show(row(1, 0.01), row(2, 0.02, "bo"), row(3, 0.03))
    await scrape_ahead(system, leaderboard)
    leaderboard.show(row(1, 0.01, is_disqualified=True), row(2, 0.04, "bo"))
    for _ in range(2):
        await system.scrape(leaderboard)
    assert await ranked(system) == [("bo", 40_000)]
    assert (await system.scrape(leaderboard)).published == 0


OLD = [row(1, 0.01, "ada"), row(2, 0.02, "bo"), row(3, 0.03, "cy", status="PENDING_RESULT")]
NEW = [row(1, 0.01, "ada", is_disqualified=True), row(2, 0.04, "bo"), row(3, 0.03, "cy")]


def folder(path, rows):
    return save_responses(path, {1: sol.kernel()}, {1: rows})


async def test_saved_files_never_override_a_scrape(system, leaderboard, tmp_path):
    leaderboard.show(*NEW)
    await system.scrape(leaderboard)
    stale = folder(tmp_path / "old", [row(0, 0.005, "removed since"), *OLD])
    await imported(stale)
    assert await ranked(system) == [("cy", 30_000), ("bo", 40_000)]
    await imported(stale, override=True)
    assert ("ada", 10_000) in await ranked(system)
    await system.scrape(leaderboard)
    assert (await system.run_of(1))["ineligible"] == ["RETRACTED"]


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("copied", [False, True])
async def test_the_newer_of_two_saved_folders_wins(system, tmp_path, order, copied):
    old = written(folder(tmp_path / "old", OLD), days_ago=9)
    new = written(folder(tmp_path / "new", NEW + [row(4, 0.09, "di")] * copied), days_ago=2)
    if copied:
        old = shutil.copytree(old, tmp_path / "copy", copy_function=shutil.copyfile)
    for each in [old, new][::order]:
        await imported(each)
    assert (await ranked(system))[:2] == [("cy", 30_000), ("bo", 40_000)]


async def test_one_teams_file_changes_nothing_of_anothers(system, tmp_path):
    solution, trace = trace_by("ada", 0.1)
    await imported(save(tmp_path / "a/t.jsonl", DEFINITION, solution, trace), source="team-a")
    (before,) = await system.runs()
    slower = json.loads(json.dumps(trace).replace("0.1,", "0.5,"))
    failed = trace_by("ada", status="INCORRECT_NUMERICAL", timestamp="2026-04-01T00:00:00")[1]
    theirs = (DEFINITION, solution | {"author": "eve"}, trace, slower, failed)
    await imported(save(tmp_path / "b/t.jsonl", *theirs), source="team-b")
    assert await system.runs(source="team-a") == [before]


async def test_a_summary_counts_a_run_that_no_record_of_the_file_gave(system, tmp_path):
    await imported(written(folder(tmp_path / "old", OLD[:2]), days_ago=1))
    told = await imported(folder(tmp_path / "new", NEW[:2]))
    assert (told["new"], told["changed"]) == (0, 2)
