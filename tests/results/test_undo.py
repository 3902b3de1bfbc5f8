"""An import can be listed and taken back, and a catalog moved."""

import getpass
import re

import pytest

from kernelfeed.catalog import moderation
from tests.support import sol
from tests.support.commands import kernelfeed
from tests.support.imports import (
    DEFINITION,
    catalog,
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


async def history(system, key):
    return [each["run"]["id"] for each in await system.items(f"/groups/{key}/history")]


async def test_a_dry_run_foresees_a_correction_and_a_reinstatement(system, tmp_path):
    await imported(save(tmp_path / "a/first.jsonl", DEFINITION, *trace_by("ada", 0.2)))
    file = save(tmp_path / "b/bad.jsonl", DEFINITION, *trace_by("ada", 0.9), *trace_by("eve", 0.1))
    for expected in ((1, 1), (0, 2)):
        for dry_run in (True, False):
            told = await imported(file, dry_run=dry_run)
            assert (told["new"], told["changed"]) == expected
        await undone(system)


async def test_imports_are_listed_and_one_is_undone_after_asking(system, tmp_path):
    first = (*trace_by("ada", 0.2), *trace_by("bo", 0.3))
    await imported(save(tmp_path / "a/first.jsonl", DEFINITION, *first))
    before = await system.runs()
    records = await history(system, before[0]["comparisonKey"])
    second = (*trace_by("ada", 0.9), *trace_by("eve", 0.1))
    await imported(file := save(tmp_path / "b/second.jsonl", DEFINITION, *second))
    listed = (await kernelfeed("imports", "--json")).json()
    assert [(i["id"], i["who"], i["what"], i["new"], i["changed"]) for i in listed] == [
        (2, getpass.getuser(), "second.jsonl", 1, 1),
        (1, getpass.getuser(), "first.jsonl", 2, 0),
    ]

    seen = len(await system.events())
    asked = await kernelfeed("imports", "undo", 2, expect=1)
    assert "1 run reinstated, 2 runs retracted" in asked.out
    assert "eve, 100.0 µs" in asked.out
    assert "--yes" in asked.err
    assert (await ranked(system))[0][0] == "eve"
    await kernelfeed("imports", "undo", 2, "--yes")
    assert [run for run in await system.runs() if run["rank"]] == before
    assert await history(system, before[0]["comparisonKey"]) == records
    kinds = sorted(event["type"].rpartition(".")[2] for event in (await system.events())[seen:])
    assert kinds == ["leader_changed", "reinstated", "retracted", "retracted"]
    assert "undone" in (await kernelfeed("imports")).out
    assert "already" in (await kernelfeed("imports", "undo", 2, "--yes", expect=1)).err
    assert "no import 9" in (await kernelfeed("imports", "undo", 9, expect=1)).err

    await imported(file)
    assert (await ranked(system))[0][0] == "eve"
    assert await is_sound(system)


async def test_an_undo_keeps_what_a_scrape_or_a_maintainer_has_said_since(
    system, leaderboard, tmp_path
):
    rows = [sol.row(1, 0.01, "ada"), sol.row(2, 0.02, "bo")]
    await imported(save_responses(tmp_path / "saved", {1: sol.kernel()}, {1: rows}))
    leaderboard.show(rows[0])
    await system.scrape(leaderboard)
    await undone(system)
    assert await ranked(system) == [("ada", 10_000)]

    await imported(save(tmp_path / "c.jsonl", *catalog(100, 200)))
    retracted = {f"r{value}": {"retractedAt": "x"} for value in (100, 200)}
    await imported(save(tmp_path / "c.jsonl", *catalog(100, 200, **retracted)))
    runs = {run["primary"]["value"]: run for run in await system.runs(source="bench")}
    async with system.database.transaction() as transaction:
        await moderation.retract(transaction, runs[100]["id"], runs[100]["retractionReason"])
    await undone(system)
    assert await ranked(system, source="bench") == [("Zoë", 200)]


async def test_an_undo_restores_an_author_and_takes_back_a_failure(system, tmp_path):
    solution, trace = trace_by("ada")
    await imported(save(tmp_path / "t.jsonl", DEFINITION, solution, trace))
    before = await system.runs()
    failed = trace_by("ada", status="INCORRECT_SHAPE", timestamp="2026-04-01T00:00:00")[1]
    await imported(
        save(tmp_path / "t.jsonl", DEFINITION, solution | {"author": "eve"}, trace, failed)
    )
    assert await ranked(system) == []
    await undone(system)
    assert await system.runs(author="ada") == before


async def test_ids_dates_and_attestations_survive_a_move(
    system, leaderboard, start_afresh, tmp_path
):
    leaderboard.show(sol.row(1, 0.01), sol.row(2, 0.02))
    await system.scrape(leaderboard)
    await imported(save(tmp_path / "t.jsonl", DEFINITION, *trace_by("ada")))
    await imported(save(tmp_path / "u.jsonl", DEFINITION, *trace_by("mistaken", 0.1)))
    await undone(system)
    run, key = await system.run_of(1), await system.key()
    for body in ("It took 11 µs here.", "Spam."):
        note = await system.http.post(
            f"/runs/{run['id']}/attestations", json={"body": body}, headers=key
        )
    await system.http.delete(f"/attestations/{note.json()['id']}", headers=key)
    before, notes = await system.runs(), (await system.get(f"/runs/{run['id']}"))["attestations"]
    assert len(notes) == 1

    await exported(system.database, file := tmp_path / "all.jsonl")
    await start_afresh()
    assert (await imported(file))["faults"] == []
    assert await system.runs() == before
    assert (await system.get(f"/runs/{run['id']}"))["attestations"] == notes
    assert (await system.http.get(f"{system.url}/runs/{run['id']}")).is_success
    await undone(system)
    assert await ranked(system) == []
    assert await is_sound(system)


async def test_an_export_adds_to_a_catalog_what_that_lacks(
    system, leaderboard, start_afresh, tmp_path
):
    rows = [sol.row(n, n / 100, f"u{n}") for n in (1, 2, 3)]
    for shown in (rows, rows[1:], rows[1:]):
        leaderboard.show(*shown)
        await system.scrape(leaderboard)
    await imported(save(tmp_path / "t.jsonl", DEFINITION, *trace_by("ada")), source="ours")
    before = await ranked(system)
    await exported(system.database, file := tmp_path / "all.jsonl")
    await start_afresh()
    await imported(save(tmp_path / "t.jsonl", DEFINITION, *trace_by("bo", 9)), source="ours")
    await imported(file)
    assert await ranked(system) == [*before[:-1], ("bo", 9e6), before[-1]]


async def test_a_cited_link_holds_in_a_catalog_that_got_the_run_another_way(
    system, start_afresh, tmp_path
):
    await imported(file := save(tmp_path / "t.jsonl", DEFINITION, *trace_by("ada")))
    (run,) = await system.runs()
    page = await system.http.get(f"{system.url}/runs/{run['id']}")
    link = re.search(r"url = \{(.*?)\}", page.text)[1]
    await start_afresh()
    await imported(file)
    assert run["digest"] in (await system.http.get(link, follow_redirects=True)).text


def traces(path, *numbers):
    documents = (each for n in numbers for each in trace_by(f"u{n}", n / 1000))
    return save(path / "t.jsonl", DEFINITION, *documents)


def saved(path, *numbers):
    rows = [sol.row(n, n / 1000, f"u{n}", is_disqualified=n == 9) for n in (*numbers, 9)]
    return save_responses(path, {1: sol.kernel()}, {1: rows})


def relayed(path, *numbers):
    rows = catalog(*(n * 1000 for n in (*numbers, 9)), r9000={"retractedAt": "x"})
    return save(path / "c.jsonl", *rows)


@pytest.mark.parametrize(("file", "full"), [(traces, 0), (traces, 1), (saved, 0), (relayed, 0)])
async def test_what_a_later_import_repeated_outlasts_the_undoing_of_the_first(
    system, tmp_path, file, full
):
    mistaken = written(file(tmp_path / "a", 10, 20), days_ago=1)
    await imported(mistaken, share_code=True)
    (before,) = [run for run in await system.runs() if run["primary"]["value"] == 20_000]
    mended = file(tmp_path / "b", 20, 30)
    for _ in range(2):
        await imported(mended, full=bool(full), share_code=True)
    assert list((await undone(system, 1)).repeated) == [2]
    await undone(system, 2)
    assert [value for _, value in await ranked(system)] == [20_000, 30_000]
    assert (await system.get(f"/runs/{before['id']}"))["evidence"] == before["evidence"]
    await undone(system, 3)
    assert await ranked(system) == []
    assert await is_sound(system)


async def test_an_older_export_does_not_bring_back_what_was_undone(system, start_afresh, tmp_path):
    await imported(traces(tmp_path, 10))
    await exported(system.database, file := tmp_path / "old.jsonl")
    await undone(system)
    await imported(file)
    assert await ranked(system) == []

    await start_afresh()
    for _ in ("restored", "restored again"):
        await imported(file)
        assert await ranked(system) == [("u10", 10_000)]
        await undone(system)
