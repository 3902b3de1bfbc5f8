"""Seeded histories of scrapes, honest, stale and false files, undos, and moves.

Set HISTORIES to try more seeds.
"""

import json
import os
import random

import pytest

from kernelfeed.catalog.undoing.imports import list_imports
from tests.support import sol
from tests.support.imports import (
    DEFINITION,
    catalog_as_seen,
    exported,
    imported,
    is_sound,
    save,
    trace_by,
    undone,
    written,
)
from tests.support.leaderboard import save_responses
from tests.support.results import as_relayed, manifest_of, table

STEPS, SCRAPED, TEAMS = 22, "sol-execbench", ("team-a", "team-b")
# What another source's run may gain or lose, only because its group has.
OF_ITS_GROUP = {"rank": None, "groupSize": None}


class History:
    """A step that imports gives its file, and the source that the file may speak for, if any."""

    def __init__(self, system, leaderboard, folder, seed):
        self.system, self.leaderboard, self.folder = system, leaderboard, folder
        self.chance, self.rows, self.earlier_rows, self.exports = random.Random(seed), {}, [], []
        self.files = (folder / str(number) for number in range(1000))

    async def scrape(self):
        chance = self.chance
        for number in chance.sample(range(1, 8), 3 if self.rows else 6):
            latency, cheats = chance.choice([0.01, 0.02, 0.03]), chance.random() < 0.2
            self.rows[number] = sol.row(number, latency, is_disqualified=cheats)
        if chance.random() < 0.4:
            del self.rows[chance.choice(sorted(self.rows))]
        self.earlier_rows.append(list(self.rows.values()))
        self.leaderboard.show(*self.rows.values())
        for _ in range(2):
            await self.system.scrape(self.leaderboard)

    async def traces(self):
        """New results, corrections, copies of the other team's, failures, and stale files."""
        chance, documents = self.chance, [DEFINITION]
        for author in chance.sample(["ada", "bo", "cy", "di"], 2):
            failed = {"status": "INCORRECT_NUMERICAL", "timestamp": "2026-04-01T00:00:00"}
            latency = chance.choice([1e-9, 0.1, 0.2, 0.3])
            solution, trace = trace_by(author, latency, **chance.choice([{}, {}, {}, failed]))
            documents += [
                solution | {"author": chance.choice([author, author.upper(), "eve"])},
                trace,
            ]
        file = save(next(self.files) / "t.jsonl", *documents)
        return written(file, chance.choice([0, 0, 30])), chance.choice(TEAMS)

    async def stale_folder(self):
        rows = {1: self.chance.choice(self.earlier_rows)}
        return save_responses(next(self.files), {1: sol.kernel()}, rows), None

    async def stale_export(self):
        return self.chance.choice(self.exports), None

    async def edited_export(self):
        rows = await exported(self.system.database, file := next(self.files))
        runs = table(rows, "runs")
        for run in self.chance.sample(runs, 3):
            word = {"retraction": "No."}, {"disputed": True}, {"accepted": True}
            run |= self.chance.choice([*word, {"supersededBy": runs[0]["digest"]}])
        for record in table(rows, "raw_records"):
            if "text" in record and self.chance.random() < 0.5:
                record["text"] = record["text"].replace("0.02", "0.004").replace("0.2", "0.04")
        for snapshot in table(rows, "rolls"):
            snapshot["seats"] = {}
        return save(file, *rows), None

    async def edited_manifest(self):
        manifest = await manifest_of(self.system, await self._a_scraped_run())
        manifest["spec"]["timing"]["latencyNs"]["mean"] = self.chance.choice([1, 5000])
        return save(next(self.files), manifest), "manifests"

    async def edited_kernelindex(self):
        run = await self._a_scraped_run()
        rows = await as_relayed(self.system, [run], r1={"retractedAt": "x"})
        if self.chance.random() < 0.5:
            rows = json.loads(json.dumps(rows).replace('"retractedAt"', '"x"'))
            rows[-1]["row"]["manifest"]["run"]["spec"]["timing"]["latencyNs"]["mean"] = 5000
        return save(next(self.files), *rows), None

    async def _a_scraped_run(self):
        runs = sorted(await self.system.runs(source=SCRAPED), key=lambda run: run["digest"])
        return self.chance.choice([run for run in runs if not run["supersededBy"]])


async def standings(system):
    """The ranked runs, and each record history that has a record."""
    seen = await catalog_as_seen(system)
    return {
        key: each if isinstance(each, list) else (each["rank"], each["author"], each["source"])
        for key, each in seen.items()
        if (each if isinstance(each, list) else each["rank"])
    }


async def others_runs(system, own):
    return {r["digest"]: r | OF_ITS_GROUP for r in await system.runs() if r["source"] != own}


def differences(before, after):
    """Of the runs in `before`, by digest."""
    return [
        (run["source"], run["ineligible"], name, value, after[digest][name])
        for digest, run in before.items()
        for name, value in run.items()
        if after[digest][name] != value
    ]


def ranked_as_scraped(runs):
    return {d for d, run in runs.items() if run["source"] == SCRAPED and not run["ineligible"]}


async def by_digest(system):
    return {run["digest"]: run for run in await system.runs()}


async def import_one(history, step):
    system = history.system
    file, own = await step()
    others, before = await others_runs(system, own), await standings(system)
    await imported(file, source=own if own in TEAMS else None)
    after = await others_runs(system, own)
    # A run that an undo gave up is nobody's, and one that claims a source is that source's to take.
    held = {
        digest: run
        for digest, run in others.items()
        if "undone" not in (run["retractionReason"] or "") and run["source"] != "manifests"
    }
    assert differences(held, after) == [], step.__name__
    if own is None:
        assert ranked_as_scraped(after) == ranked_as_scraped(others), step.__name__
    if history.chance.random() < 0.4:
        await undone(system)
        assert await standings(system) == before, step.__name__


@pytest.mark.parametrize("seed", range(int(os.environ.get("HISTORIES", 3))))
async def test_no_import_changes_anothers_runs_and_each_can_be_undone(
    system, leaderboard, start_afresh, tmp_path, seed
):
    history = History(system, leaderboard, tmp_path, seed)
    chance = history.chance
    imports = [history.traces] * 4 + [
        *(history.stale_folder, history.stale_export, history.edited_export),
        *(history.edited_manifest, history.edited_kernelindex),
    ]
    await history.scrape()
    for number in range(STEPS):
        if number % 7 == 0:
            history.exports.append(file := next(history.files))
            await exported(system.database, file)
        if number == STEPS // 2:
            before, file = await by_digest(system), next(history.files)
            await exported(system.database, file)
            await start_afresh()
            assert (await imported(file))["faults"] == []
            assert differences(before, after := await by_digest(system)) == []
            assert list(after) == list(before)
        elif (luck := chance.random()) < 0.2:
            await history.scrape()
        elif luck < 0.3:
            scraped = await system.runs(source=SCRAPED)
            listed = await list_imports(system.database.pool, 100)
            if earlier := [
                each.id for each in listed if each.what == "t.jsonl" and not each.undone_at
            ]:
                await undone(system, chance.choice(earlier))
            assert await system.runs(source=SCRAPED) == scraped
        else:
            await import_one(history, chance.choice(imports))
        assert await is_sound(system)
