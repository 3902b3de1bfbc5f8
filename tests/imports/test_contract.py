"""What every source promises. A new one joins by adding a function to `SOURCES`.

Each function saves results with the given latencies, in whole microseconds, and gives the path to
import and the file that holds them. A latency of None is a result that cannot be valid.
"""

import gzip
import json

import pytest

from kernelfeed.catalog.check import check_catalog
from tests.support import imports, sol
from tests.support.imports import imported, save


def _broken(documents, values, field):
    """The results are the last documents."""
    for document, value in zip(documents[-len(values) :], values, strict=True):
        if value is None:
            document.update(json.loads(json.dumps(document).replace(field, '"mistyped"')))
    return documents


def _nanoseconds(values):
    return [(value or 1) * 1000 for value in values]


def kernelindex_catalog(folder, values):
    rows = _broken(imports.catalog(*_nanoseconds(values)), values, '"observedAt"')
    return (save(folder / "catalog.jsonl", *rows),) * 2


def manifests(folder, values):
    documents = _broken(imports.manifests(*_nanoseconds(values)), values, '"observedAt"')
    return folder, save(folder / "all.json", *documents)


def _traces(values):
    return _broken([imports.trace((value or 1) / 1000) for value in values], values, '"timestamp"')


def flashinfer_tree(folder, values):
    save(folder / "definitions/scale.json", imports.DEFINITION)
    save(folder / "solutions/zoe/fused.json", imports.SOLUTION)
    return folder, save(folder / "traces/zoe/scale.jsonl", *_traces(values))


def sol_problem(folder, values):
    spec = {"languages": ["triton"], "entry_point": "main.py::run"}
    save(folder / "definition.json", imports.DEFINITION)
    save(folder / "solution.json", imports.SOLUTION | {"spec": spec})
    save(folder / "workload.jsonl", imports.WORKLOAD)
    return (save(folder / "out/trace.jsonl", *_traces(values)),) * 2


def saved_responses(folder, values):
    rows = [sol.row(n, value / 1000 if value else "fast") for n, value in enumerate(values, 1)]
    save(folder / "kernels/1.json", {"data": sol.kernel()})
    listed = {"data": {"submissions": rows, "total": len(rows)}}
    return folder, save(folder / "submissions/1.json", listed)


SOURCES = [kernelindex_catalog, manifests, flashinfer_tree, sol_problem, saved_responses]
pytestmark = pytest.mark.parametrize("source", SOURCES)


async def standings(system):
    return sorted((run["primary"]["value"], run["rank"]) for run in await system.runs())


async def test_results_are_ranked_once_however_often_and_however_they_were_saved(
    system, tmp_path, source
):
    target, file = source(tmp_path / "results", [30, 10, 20])
    assert (await imported(target, dry_run=True))["new"] == 3
    assert await system.runs() == []

    first = await imported(target)
    assert (first["read"], first["new"], first["faults"]) == (3, 3, [])
    assert await standings(system) == [(10_000, 1), (20_000, 2), (30_000, 3)]
    runs, events = await system.runs(), await system.events()
    assert len(await system.events("run.published")) == 3
    assert {run["evidence"] for run in runs} <= {"reported", "reproducible"}
    (provenance,) = (await system.get(f"/runs/{runs[0]['id']}"))["provenance"]
    assert provenance["origin"].endswith(file.name)
    assert str(tmp_path) not in provenance["origin"]

    again = await imported(target)
    assert (again["published"], again["unchanged"]) == (0, 3)
    documents = [json.loads(line) for line in reversed(file.read_text().splitlines())]
    pretty = "\r\n\r\n".join(json.dumps(each, indent=2) for each in documents)
    file.write_bytes(gzip.compress(pretty.encode("utf-16")))
    (file.parent / "notes.txt").write_text("to do")
    save(file.parent / "settings.json", {"editor": "vi"})
    for options in ({"dry_run": True}, {"full": True}):
        resaved = await imported(target, **options)
        assert (resaved["unchanged"], resaved["new"], resaved["faults"]) == (3, 0, [])
    assert (await system.runs(), await system.events()) == (runs, events)
    assert (await check_catalog(system.database, lambda done, total: None)).differences == []


async def test_a_bad_result_costs_only_itself_and_is_kept(system, tmp_path, source):
    target, file = source(tmp_path / "results", [30, None, 20])
    for dry_run in (True, False):
        told = await imported(target, dry_run=dry_run)
        assert (told["new"], told["rejected"], told["rejections"]) == (2, 1, {"INVALID": 1})
        (fault,) = told["faults"]
        assert f"{file.name}, " in fault
        assert (await system.get("/status"))["counts"]["deadLetters"] == (not dry_run)
    assert await standings(system) == [(20_000, 1), (30_000, 2)]

    source(tmp_path / "results", [30, 10, 20])
    mended = await imported(target)
    assert (mended["new"], mended["unchanged"], mended["faults"]) == (1, 2, [])
    assert (await system.get("/status"))["counts"]["deadLetters"] == 0
