import json
from pathlib import Path

import pytest

from kernelfeed.catalog import artifacts
from kernelfeed.examples import EXAMPLES
from kernelfeed.problems.bundle import Bundle
from kernelfeed.sources.imports.traces.mapper import TraceMapper
from tests.support.commands import kernelfeed
from tests.support.imports import DEFINITION, SOLUTION, imported, save, trace


def mapped(document):
    context = {"harness": "flashinfer-bench", "source": "team", "definition": DEFINITION}
    return TraceMapper(json.dumps(context)).map(json.dumps(document)).outcome


@pytest.mark.parametrize(
    "time",
    ["2026-03-17 14:21:51.613904", "2026-03-17T16:21:51.613+02:00", "2026-03-17T14:21:51.6139Z"],
)
def test_a_time_gives_the_same_run_however_it_is_written(time):
    run = mapped(trace(timestamp=time)).run
    assert run.digest == mapped(trace()).run.digest
    assert run.manifest.spec.observed_at == "2026-03-17T14:21:51.613Z"


@pytest.mark.parametrize("bound", [float("nan"), float("inf"), "NaN", "Infinity", None])
def test_an_error_bound_that_is_no_number_is_left_out(bound):
    errors = {"max_relative_error": bound, "max_absolute_error": 0.5}
    found = mapped(trace(correctness=errors)).run.manifest.spec.correctness
    assert (found.maximum_relative_error, found.maximum_absolute_error) == (None, 0.5)


def test_figures_of_zero_were_not_measured():
    assert mapped(trace()).run.manifest.spec.source_native.metrics == {"latency_ms": 0.5}
    assert mapped(trace(0)).run.manifest.spec.timing is None


def test_a_status_is_translated_or_refused():
    assert mapped(trace(status="REWARD_HACK")).run.manifest.spec.status == "suspected_reward_hack"
    with pytest.raises(ValueError, match="status"):
        mapped(trace(status="VERIFIED"))
    with pytest.raises(ValueError, match="latency_ms"):
        mapped(trace(-1))


@pytest.mark.parametrize(
    ("hardware", "libs", "vendor"),
    [
        ("AMD Instinct MI300X", {}, "amd"),
        ("Device 74a1", {"hip": "7.1"}, "amd"),
        ("Intel(R) Arc(TM) B580", {}, "intel"),
        ("cpu", {}, "unknown"),
        ("A800-SXM4-80GB", {"cuda": 13.0}, "nvidia"),
    ],
)
def test_only_an_nvidia_part_is_called_nvidia(hardware, libs, vendor):
    environment = mapped(trace(environment={"hardware": hardware, "libs": libs})).environment
    assert environment.manifest.spec.hardware.vendor == vendor


async def test_a_trace_takes_its_definition_from_the_catalog_and_gains_its_bundle(system, tmp_path):
    traces, solution = save(tmp_path / "a/t.jsonl", trace()), save(tmp_path / "b/s.json", SOLUTION)
    refused = await imported(traces, solution)
    assert refused["rejections"] == {"MISSING_DEFINITION": 1}
    assert refused["faults"][0].startswith("t.jsonl, line 1: its definition, scale_h64,")

    definition = save(tmp_path / "c/d.json", DEFINITION)
    await imported(definition)
    assert (await imported(traces, solution, source="our-team"))["new"] == 1
    (run,) = await system.runs()
    assert (run["source"], run["author"], run["evidence"]) == ("our-team", "Zoë", "reported")

    assert (await imported(traces, solution, definition, share_code=True))["changed"] == 1
    assert await system.runs() == [run | {"evidence": "reproducible"}]
    pool = system.database.pool
    _, stored = await artifacts.get_artifact(
        pool, await artifacts.bundle_digest_of(pool, run["digest"])
    )
    assert Bundle.model_validate_json(stored).definition.reference == DEFINITION["reference"]
    (log,) = [
        a for a in (await system.get(f"/runs/{run['id']}"))["artifacts"] if "log" in a["kind"]
    ]
    assert (await system.http.get(f"/artifacts/{log['digest']}")).text == "compiled\n"


@pytest.mark.parametrize("order", [1, -1])
async def test_a_trace_ranks_once_with_or_without_its_solution(system, tmp_path, order):
    bare = save(tmp_path / "bare/t.jsonl", DEFINITION, trace())
    whole = save(tmp_path / "whole/t.jsonl", DEFINITION, SOLUTION, trace())
    for file in [bare, whole][::order]:
        await imported(file)
    runs = {run["author"]: run for run in await system.runs()}
    assert (runs["Zoë"]["rank"], runs["Zoë"]["groupSize"]) == (1, 1)
    assert runs["unknown"]["supersededBy"] == runs["Zoë"]["id"]


async def test_each_folder_keeps_its_own_solution_of_one_name(system, tmp_path):
    save(tmp_path / "definition.json", DEFINITION)
    for author, latency in (("ann", 1), ("bob", 2)):
        save(tmp_path / author / "trace.jsonl", trace(latency))
        on_disk = {"author": author, "sources": [{"path": "main.py"}]}
        save(tmp_path / author / "solution.json", SOLUTION | on_disk)
        (tmp_path / author / "main.py").write_text(f"# by {author}")
    save(tmp_path / "unclear/trace.jsonl", trace(3))
    save(tmp_path / "eve/solution.json", SOLUTION | {"sources": [{"path": "../definition.json"}]})
    told = await imported(tmp_path)
    assert told["rejections"] == {"AMBIGUOUS_NAME": 1, "INVALID": 1}
    assert "leaves the solution's folder" in told["faults"][0]
    assert {run["author"]: run["rank"] for run in await system.runs()} == {"ann": 1, "bob": 2}


async def test_a_trace_of_our_own_example_is_imported_rerun_and_confirmed(
    system, worker, cpu_harness, tmp_path, monkeypatch
):
    example = EXAMPLES / "rmsnorm"
    solution = json.loads((example / "solution_fast.json").read_text())
    # Slow enough for any machine to confirm.
    claim = trace(2000, environment={"hardware": cpu_harness.hardware}) | {
        "definition": solution["definition"],
        "solution": solution["name"],
        "workload": json.loads((example / "workload.jsonl").read_text().splitlines()[0]),
    }
    await imported(example, save(tmp_path / "trace.jsonl", claim), share_code=True)
    (run,) = await system.runs()
    assert (run["source"], run["evidence"]) == ("sol-execbench-trace", "reproducible")

    monkeypatch.setenv("KERNELFEED_API_KEY", (await system.key())["Authorization"].split()[1])
    rerun = (await kernelfeed("rerun", run["id"], "--wait", "--json")).json()
    assert rerun["verdict"] == "confirmed"
    assert (await system.get(f"/runs/{run['id']}"))["evidence"] == "verified"


async def test_a_trace_of_2025_is_ranked_and_its_bare_workload_skipped(system):
    told = await imported(Path(__file__).parents[1] / "results/cases/trace_of_2025")
    (run,) = await system.runs()
    assert (run["rank"], run["primary"]["value"]) == (1, 12_500)
    assert "B200" in json.dumps(run)
    assert not told["faults"]
