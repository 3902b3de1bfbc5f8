"""Real catalogs, traces and manifests."""

import json
from collections import Counter, defaultdict

import jsonschema
import pytest

from kernelfeed.sources.imports.traces import mapper
from kernelfeed.sources.imports.traces.trace import Trace
from kernelfeed_cli.validation import check_manifests
from tests.support.commands import kernelfeed
from tests.support.imports import exported, imported


async def test_the_catalog_gives_its_digests_keys_and_records(
    system, reference, kernelindex_tables
):
    (file,) = (reference / "kernelindex").glob("catalog-*.zst")
    told = await imported(file)
    assert (told["new"], told["skipped"], told["faults"]) == (7857, {"SERVING": 1668}, [])
    rows, pool = kernelindex_tables["benchmark_runs"], system.database.pool
    stored = await pool.fetch("SELECT id, digest, comparison_key FROM ranked_runs")
    assert {r[1]: r[2] for r in stored} == {r["runDigest"]: r["comparisonKey"] for r in rows}

    theirs, digests = defaultdict(list), {row["id"]: row["runDigest"] for row in rows}
    for event in sorted(kernelindex_tables["record_events"], key=lambda event: event["at"]):
        theirs[event["comparisonKey"]].append(digests[event["runId"]])
    digests = {row["id"]: row["digest"] for row in stored}
    groups = await pool.fetch("SELECT key, records FROM groups WHERE records <> '{}'")
    assert {key: [digests[run] for run in records] for key, records in groups} == theirs
    assert sum(map(len, theirs.values())) == 2948

    events = (await system.get("/status"))["counts"]["events"]
    assert (await imported(file))["published"] == 0
    assert (await system.get("/status"))["counts"]["events"] == events

    assert (await imported(reference / "sol-execbench/api"))["unchanged"] == 705
    run = await system.get(f"/runs/{(await system.run_of(36485))['id']}")
    assert {each["source"] for each in run["provenance"]} == {"kernelindex", "sol-execbench"}
    assert run["boundNs"]
    traces = await imported(reference / "traces/sol-execbench")
    assert (traces["new"], traces["rejections"]) == (9, {"MISSING_DEFINITION": 3})


async def test_the_flashinfer_tree_gives_its_runs_and_valid_manifests(system, reference, tmp_path):
    told = await imported(reference / "traces/flashinfer-bench")
    runs = await system.runs()
    assert (told["new"], told["faults"], sum(bool(run["rank"]) for run in runs)) == (242, [], 53)
    statuses = {"passed": 53, "incorrect_numerical": 15, "runtime_error": 46, "compile_error": 128}
    assert Counter(run["status"] for run in runs) == statuses
    one_file = next((reference / "traces/flashinfer-bench/traces").rglob("rmsnorm*.jsonl"))
    assert (await imported(one_file))["unchanged"] == 14

    schemas = {}
    for file in (reference / "kernelindex/schemas").iterdir():
        schema = json.loads(file.read_text())
        schemas[schema["properties"]["kind"]["const"]] = jsonschema.Draft202012Validator(schema)
    rows = await exported(system.database, tmp_path / "all.jsonl")
    written = [row["row"]["manifest"] for row in rows if "manifest" in row["row"]]
    assert len({manifest["kind"] for manifest in written}) == 6
    for manifest in written:
        schemas[manifest["kind"]].validate(manifest)


def test_a_flashinfer_trace_gives_the_run_that_kernelindex_made_of_it(kernelindex_tables):
    """Each trace is rebuilt from its run. Those with a log cannot be: the catalog leaves it out."""
    compared = 0
    for row in kernelindex_tables["benchmark_runs"]:
        run, machine = (row["manifest"][part]["spec"] for part in ("run", "environment"))
        if run["sourceNative"]["source"] != "flashinfer-bench" or "evidence" in run:
            continue
        if not all(run["sourceNative"]["metrics"].values()):
            # KernelIndex keeps a speedup of 0, which we read as "not measured".
            continue
        software, errors = machine["software"], run["correctness"]
        libs = {"torch": software["framework"]["version"], "cuda": software.get("cudaToolkit")}
        name = machine["hardware"]["product"]
        evaluation = {
            "status": "PASSED",
            "timestamp": run["observedAt"],
            "environment": {
                "hardware": name if machine["hardware"]["architecture"] == "unknown" else name[7:],
                "libs": libs | software.get("libraries", {}),
            },
            "performance": run["sourceNative"]["metrics"],
            "correctness": {
                "max_absolute_error": errors.get("maximumAbsoluteError"),
                "max_relative_error": errors.get("maximumRelativeError"),
            },
        }
        benchmark = run["sourceNative"]["benchmark"]
        trace = Trace(
            definition=benchmark, workload={"axes": {}}, solution="s", evaluation=evaluation
        )
        digests = (run["workloadDigest"], run["implementationDigest"])
        assert mapper.run_of("flashinfer-bench", trace, *digests).digest == row["runDigest"]
        compared += 1
    assert compared == 1730


def test_sol_traces_parse_and_the_amd_part_is_not_called_nvidia(reference):
    files = (reference / "traces/sol-execbench").iterdir()
    traces = [Trace(**json.loads(line)) for file in files for line in file.read_text().splitlines()]
    machines = (mapper.environment(trace.evaluation.environment) for trace in traces)
    assert Counter(m.manifest.spec.hardware.vendor for m in machines) == {"nvidia": 9, "amd": 3}


async def test_every_valid_example_passes_without_a_server(reference):
    files = sorted((reference / "kernelindex/examples").glob("*.yaml"))
    found = (await kernelfeed("validate", "--json", *files)).json()
    digests = {each["kind"]: each["digest"] for each in found}
    assert len(digests) == 8
    run = (reference / "kernelindex/examples/benchmark-run.yaml").read_text()
    for kind in (
        "ImplementationRevision",
        "WorkloadCase",
        "BenchmarkProtocol",
        "ExecutionEnvironment",
    ):
        assert digests[kind] in run


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("ambiguous-duration", "spec.timing.latencyNs.median: 0.0000005 ms is not a whole number"),
        ("bad-digest", "spec.operationSpecDigest: String should match pattern"),
        ("duplicate-key", "name: this key is repeated"),
        ("unknown-field", "spec.popularity: Extra inputs are not permitted"),
    ],
)
def test_every_invalid_example_fails_for_its_own_reason(reference, name, cause):
    (verdict,) = check_manifests([reference / f"kernelindex/examples/invalid/{name}.yaml"])
    assert verdict.cause.startswith(cause)
