"""The real sources' saved files, from a stand-in and by `import`, against published digests."""

import json
from collections import Counter
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from kernelfeed.catalog.check import check_catalog
from kernelfeed.sources.gpu_mode import boards
from kernelfeed.sources.gpu_mode.manifests import Board, BoardManifests
from kernelfeed.sources.kernelbench import fetch, mappers
from kernelfeed.sources.scrapes import sample_scrapes
from kernelfeed.sources.shapes import compact
from kernelfeed_scraper.scrapes import ScrapePublisher
from tests.support.imports import imported
from tests.support.mirror import read_saved
from tests.support.sites import EAGER, timing


def expected(reference, name):
    return [json.loads(line) for line in (reference / name / "expected.jsonl").open()]


@pytest.fixture(params=["scrape", "import"])
def runs_of(request, system, mirror, reference, monkeypatch):
    """Reads a source twice, and gives its runs. The second time must publish nothing."""
    monkeypatch.setenv("KERNELFEED_REQUEST_INTERVAL", "0")
    mirror.load_reference(reference)

    async def read(name):
        if request.param == "scrape":
            summary = await system.scrape(mirror, name=name)
            assert summary.failures == []
            return summary.published
        told = await imported(reference / name)
        assert told["faults"] == []
        return told["new"] + told["changed"]

    async def read_twice(name):
        assert await read(name)
        events = (await system.get("/status"))["counts"]["events"]
        mirror.requests.clear()
        assert await read(name) == 0
        assert (await system.get("/status"))["counts"]["events"] == events
        # It asks whether anything changed, and reads no file.
        assert not [path for path in mirror.paths() if Path(urlsplit(path).path).suffix]
        assert (await check_catalog(system.database, lambda done, total: None)).differences == []
        return await system.runs()

    return read_twice


def ranked(runs, *names):
    return sorted(
        (*(run[name] for name in names), run["comparisonKey"], run["primary"]["value"], run["rank"])
        for run in runs
        if run["rank"]
    )


def published(rows, *names):
    return sorted(
        (*(row[name] for name in names), row["comparisonKey"], row["value"], row["rank"])
        for row in rows
        if row.get("rank")
    )


async def test_gpu_mode(runs_of, reference, system):
    runs, rows = await runs_of("gpu-mode"), expected(reference, "gpu-mode")
    in_the_table = [run for run in runs if run["operation"] != "gpumode-qr"]
    assert ranked(in_the_table, "digest") == published(rows, "runDigest")
    assert len(published(rows)) == 3530
    assert len(runs) - len(in_the_table) == 2

    replaced = {run["digest"] for run in runs if run["ineligible"] == ["SUPERSEDED"]}
    assert len(replaced) == 1045
    assert replaced <= {row.get("codelessDigest") for row in rows}
    held = [run["externalId"] for run in runs if run["ineligible"] == ["IMPLAUSIBLE"]]
    assert held == ["submission/990002"]
    assert (await system.get("/status"))["counts"]["skipped"] == {"DISQUALIFIED": 1}


async def test_liger(runs_of, reference):
    runs, rows = await runs_of("liger"), expected(reference, "liger")
    assert ranked(runs, "digest", "externalId") == published(rows, "runDigest", "externalId")
    assert len(runs) == 1395
    assert all(run["flags"] == ["OUTPUTS_UNCHECKED"] for run in runs)
    assert all(run["author"] == run["externalId"].split("/")[2] for run in runs)
    assert all(run["implementation"].startswith(run["externalId"].split("/")[0]) for run in runs)


async def test_flashinfer(runs_of, reference):
    runs, rows = await runs_of("flashinfer"), expected(reference, "flashinfer")
    assert sorted(run["comparisonKey"] for run in runs) == sorted(r["comparisonKey"] for r in rows)
    assert ranked(runs) == published(rows)
    assert len(runs) == 242


async def test_kernelbench(runs_of):
    runs = await runs_of("kernelbench")
    assert len(runs) == len(ranked(runs)) == 988
    assert {run["groupSize"] for run in runs} == {2}


def test_the_tables_give_kernelindexs_manifests(reference):
    """Also for the boards and the problems of which no digest is known."""
    theirs = json.loads((reference / "gpu-mode/boards.json").read_bytes())["boards"]
    assert theirs.keys() == boards.table().keys()
    for name, entry in boards.table().items():
        ours = BoardManifests(name, Board.model_validate(entry))
        for part, made in (("operation", ours.operation), ("suite", ours.suite)):
            assert (made and json.loads(made.body)["spec"]) == theirs[name].get(part, {}).get(
                "spec"
            )

    theirs = json.loads((reference / "kernelbench/problems.json").read_bytes())
    assert theirs["problems"].keys() == fetch.known_problems().keys()
    for name, problem in fetch.known_problems().items():
        context = compact({"host": "H100_Modal", "file": EAGER, "problems": {name: problem}})
        run = mappers.TimingMapper(context).map(compact({name: timing(1.0)})).outcome
        case, given = json.loads(run.workload.body)["spec"], theirs["problems"][name]
        assert json.loads(run.operation.body)["spec"] == given["operation"]
        assert (case["axes"], case.get("scalars")) == (given["axes"], given.get("scalars"))
        assert json.loads(run.protocol.body)["spec"] == theirs["protocol"]


async def test_the_sample_is_a_part_of_each_real_source(system, reference):
    for sample in sample_scrapes():
        await ScrapePublisher(system.bus, sample).run()
    await system.idle()
    runs = await system.runs()
    assert Counter(run["source"] for run in runs) == {
        "sol-execbench": 12,
        "liger-kernel-bench": 6,
        "kernelbench": 6,
    }
    assert all(run["attribution"] and run["rank"] for run in runs)
    for name, source in (("liger", "liger-kernel-bench"), ("kernelbench", "kernelbench")):
        real = {run.run.digest for run in (await read_saved(reference / name)).runs}
        assert {run["digest"] for run in runs if run["source"] == source} <= real


async def test_kernelindexs_copy_and_the_sources_own_are_one_run(
    system, reference, mirror, monkeypatch
):
    """The reference data holds placeholders for code, so the two have different digests."""
    monkeypatch.setenv("KERNELFEED_REQUEST_INTERVAL", "0")
    mirror.load_reference(reference)
    await system.scrape(mirror, name="flashinfer")
    await imported(*(reference / "kernelindex").glob("catalog-*"))
    await system.scrape(mirror, name="gpu-mode")
    live = {run["digest"] for run in await system.runs() if not run["supersededBy"]}
    rows = [*expected(reference, "flashinfer"), *expected(reference, "gpu-mode")]
    assert not live & {row.get("publishedDigest") for row in rows}
    assert {row["runDigest"] for row in rows if "runDigest" in row} <= live
    news = [event["type"] for event in await system.events() if not event.get("backfill")]
    assert news == ["kernelfeed.source.backfilled"] * 3
