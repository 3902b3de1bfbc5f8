import json

import pytest

from kernelfeed.catalog.comparison import comparison_key, conditions_of, correctness_key
from kernelfeed.manifests import API_VERSION, parse_manifest, seal
from kernelfeed.manifests.digests import canonical_json, digest

DIGEST = "sha256:" + "1" * 64


def manifest(kind, spec, **metadata):
    return {
        "apiVersion": API_VERSION,
        "kind": kind,
        "metadata": {"name": "x"} | metadata,
        "spec": spec,
    }


def run(latency, **spec):
    parts = ("implementation", "workload", "protocol", "environment")
    timing = {"primaryStatistic": "median", "latencyNs": latency}
    facts = {"status": "passed", "observedAt": "2026-08-01T12:00:00Z", "timing": timing}
    return manifest("BenchmarkRun", {f"{part}Digest": DIGEST for part in parts} | facts | spec)


def operation(axis=None, argument=None):
    arguments = [{"name": "x"} | (argument or {"scalar": {"dtype": "fp32"}})]
    spec = {
        "family": "norm",
        "axes": {"n": {"type": "integer"} | (axis or {"role": "variable"})},
        "inputs": arguments,
        "outputs": arguments,
        "semantics": {"mutation": "none", "determinism": "unspecified"},
    }
    return manifest("OperationSpec", spec)


def digest_of(document):
    return seal(parse_manifest(document)).digest


def test_a_digest_covers_everything_but_metadata():
    document = manifest("SoftwareProject", {"name": "a"}, title="A title")
    sealed = seal(parse_manifest(document))
    assert sealed.body == canonical_json(document)
    del document["metadata"]
    assert sealed.digest == digest(document)


@pytest.mark.parametrize(
    ("text", "nanoseconds"),
    [("7.8 us", 7800), ("7.8µs", 7800), ("1.001 ms", 1_001_000), ("2 s", 2 * 10**9), ("5 ns", 5)],
)
def test_a_duration_in_text_is_its_nanoseconds(text, nanoseconds):
    assert digest_of(run({"median": text})) == digest_of(run({"median": nanoseconds}))


def test_support_lists_are_sets():
    spec = {
        "projectRevision": {},
        "operation": {"specDigest": DIGEST},
        "callable": {"language": "triton"},
        "support": {"hardwareArchitectures": [], "dtypes": ["fp32", "bf16", "fp32"]},
        "licensing": {},
    }
    parsed = parse_manifest(manifest("ImplementationRevision", spec))
    assert parsed.spec.support.dtypes == ["bf16", "fp32"]


def test_a_ready_made_time_keeps_its_text():
    sealed = seal(parse_manifest(run({"mean": 1}, observedAt="2026-08-01T12:00Z")))
    assert json.loads(sealed.body)["spec"]["observedAt"] == "2026-08-01T12:00Z"


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        (manifest("SoftwareProject", {"name": "a", "stars": 1}), "stars"),
        (manifest("SoftwareProject", {"name": "a", "homepage": None}), "homepage is null"),
        (manifest("SoftwareProject", {"name": "a", "homepage": "http://a.example"}), "https"),
        (manifest("SoftwareProject", {"name": 1}), "valid string"),
        (manifest("Project", {}), "kind is one of"),
        (run({"median": "0.0000005 ms"}), "whole number of nanoseconds"),
        (run({"median": True}), "valid integer"),
        (run({"median": 2**53}), "less than or equal"),
        (run({"p95": 3}), "mean or a median"),
        (run({"mean": 1}, observedAt="2026-08-01T12:00:00+02:00"), "ends in Z"),
        (run({"mean": 1}, observedAt="2026-02-30T12:00:00Z"), "day"),
        (run({"mean": 1}, workloadDigest=DIGEST + "\n"), "workloadDigest"),
        (operation(axis={"role": "constant"}), "needs a value"),
        (operation(axis={"role": "derived"}), "needs an expression"),
        (
            operation(argument={"scalar": {"dtype": "a"}, "tensor": {"shape": [1], "dtype": "a"}}),
            "either a tensor or a scalar",
        ),
    ],
)
def test_an_invalid_manifest_is_refused_with_its_cause(document, cause):
    with pytest.raises(ValueError, match=cause):
        parse_manifest(document)


@pytest.mark.parametrize(
    ("table", "column"),
    [
        ("operations", "semanticDigest"),
        ("workloads", "workloadDigest"),
        ("implementations", "implementationDigest"),
    ],
)
def test_published_manifests_give_their_digests(kernelindex_tables, table, column):
    rows = kernelindex_tables[table]
    assert len(rows) > 400
    assert [digest_of(row["manifest"]) for row in rows] == [row[column] for row in rows]


def test_published_runs_give_their_digests_and_comparison_keys(kernelindex_tables):
    workloads = {w["id"]: parse_manifest(w["manifest"]) for w in kernelindex_tables["workloads"]}
    assert len(kernelindex_tables["benchmark_runs"]) == 7857
    for row in kernelindex_tables["benchmark_runs"]:
        sealed, workload = (
            seal(parse_manifest(row["manifest"]["run"])),
            workloads[row["workloadId"]],
        )
        conditions = conditions_of(
            sealed.manifest.spec, workload.spec.operation_spec_digest, correctness_key(workload)
        )
        assert (sealed.digest, comparison_key(conditions)) == (
            row["runDigest"],
            row["comparisonKey"],
        )
