"""A rank compares like work, by a known metric, among results that can be true."""

from pathlib import Path

import pytest

from kernelfeed.catalog import moderation
from tests.support.imports import (
    DEFINITION,
    WORKLOAD,
    catalog,
    catalog_as_seen,
    exported,
    imported,
    is_sound,
    manifests,
    ranked,
    save,
    trace_by,
)
from tests.support.sol import kernel, row

CASES = Path(__file__).with_name("cases")


async def reasons(system):
    return sorted((run["author"], run["ineligible"]) for run in await system.runs())


def measured(name, metric, unit, value):
    *others, run = manifests(1000)
    del run["spec"]["timing"]
    figure = {"metric": metric, "unit": unit, "statistic": "median", "value": value}
    run["spec"]["measurements"], run["metadata"]["name"] = [figure], name
    return [*others, run]


async def test_a_trace_faster_than_memory_is_held(system):
    told = await imported(CASES / "rank_impossible_trace")
    assert await reasons(system) == [("real", []), ("sidestream", ["IMPLAUSIBLE"])]
    assert "kernelfeed review" in told["notices"][0]


async def test_a_manifest_of_no_time_is_held(system, reference):
    await imported(
        CASES / "rank_zero_manifest", *(reference / "kernelindex/examples").glob("*.yaml")
    )
    held = [run for run in await system.runs() if run["primary"]["value"] == 0]
    assert [run["ineligible"] for run in held] == [["IMPLAUSIBLE"]]


async def test_more_throughput_ranks_higher(system, reference):
    await imported(CASES / "rank_throughput", *(reference / "kernelindex/examples").glob("*.yaml"))
    (slow,) = [run for run in await system.runs() if run["primary"]["value"] == 90]
    standings = (await system.get(f"/groups/{slow['comparisonKey']}"))["items"]
    assert [(run["rank"], run["primary"]["value"]) for run in standings] == [(1, 900), (2, 90)]


async def test_what_cannot_be_true_is_held_by_every_route(system, leaderboard, tmp_path):
    large = WORKLOAD | {"axes": {"M": 2**20}}
    traces = [
        *trace_by("no time", 1e-300),
        *trace_by("128 MiB in 1 us", 0.001, large),
        *trace_by("from 2099", timestamp="2099-01-01T00:00:00"),
        *trace_by("from 1970", timestamp="1970-01-01T00:00:00"),
    ]
    await imported(
        save(tmp_path / "t.jsonl", DEFINITION, *traces, *trace_by("honest", 0.02, large))
    )
    await imported(save(tmp_path / "c.jsonl", *catalog(1)))
    figures = [("latency", "ms", 0), ("latency", "us", -5), ("throughput", "tflops", 1e9)]
    documents = (each for n, given in enumerate(figures) for each in measured(f"r{n}", *given))
    await imported(save(tmp_path / "m.jsonl", *documents))
    leaderboard.kernels[1] = kernel(sol_is_dummy=True)
    leaderboard.show(row(1, 1e-6))
    await system.scrape(leaderboard)
    assert await ranked(system) == [("honest", 20_000)]
    held = [run for run in await system.runs() if not run["rank"]]
    assert [run["ineligible"] for run in held] == [["IMPLAUSIBLE"]] * 9
    assert all(run["heldReason"] for run in held)

    async with system.database.transaction() as transaction:
        await moderation.accept(transaction, held[0]["id"])
    assert await is_sound(system)
    assert len(await ranked(system)) == 2


async def test_units_are_converted_and_an_unknown_one_is_not_ranked(system, tmp_path):
    figures = [
        *(("latency", "ms", 0.1), ("latency", "us", 100), ("latency", "us", 50)),
        *(("throughput", "gflops", 900_000), ("throughput", "tflops", 90)),
        *(("latency", "bananas", 1), ("happiness", "ns", 1000)),
    ]
    documents = (each for n, given in enumerate(figures) for each in measured(f"r{n}", *given))
    await imported(save(tmp_path / "m.jsonl", *documents))
    seen = [
        (r["primary"]["unit"], r["primary"]["value"], r["rank"] or r["ineligible"])
        for r in await system.runs()
    ]
    assert sorted(seen, key=lambda each: each[:2]) == [
        ("bananas", 1, ["UNKNOWN_METRIC"]),
        ("ns", 1000, ["UNKNOWN_METRIC"]),
        ("ns", 50_000, 1),
        *[("ns", 100_000, 2)] * 2,
        ("tflops", 90, 2),
        ("tflops", 900, 1),
    ]
    assert await is_sound(system)


async def test_a_relu_and_a_sort_are_two_groups_here_and_after_a_move(
    system, start_afresh, tmp_path
):
    await imported(CASES / "two_operations_one_signature")
    runs = await system.runs()
    assert [(run["rank"], run["groupSize"]) for run in runs] == [(1, 1)] * 2
    compared = await system.get("/compare", run=[run["id"] for run in runs])
    assert (compared["comparable"], compared["winner"]) == (False, None)
    before, rows = await catalog_as_seen(system), await exported(system.database, tmp_path / "e")
    await start_afresh()
    await imported(save(tmp_path / "reversed", *rows[::-1]))
    assert await catalog_as_seen(system) == before
    assert await is_sound(system)


def flag(causal):
    return {"inputs": {"k": {"type": "scalar", "value": causal}}}


def matched(ratio):
    return {"tolerance": {"required_matched_ratio": ratio}}


def stored(path):
    return {
        "inputs": WORKLOAD["inputs"]
        | {"X": {"type": "safetensors", "path": path, "tensor_key": "X"}}
    }


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (flag(True), flag(False)),
        (stored("short.safetensors"), stored("long.safetensors")),
        (matched(0.1), matched(0.99)),
    ],
    ids=["a flag", "stored inputs", "the matched ratio"],
)
async def test_cases_that_manifests_cannot_tell_apart_are_ranked_apart(
    system, tmp_path, one, other
):
    for author, latency, change in (
        ("ada", 1, one),
        ("bo", 2, other),
        ("cy", 3, one),
        ("di", 4, other),
    ):
        documents = trace_by(author, latency, WORKLOAD | change | {"uuid": author})
        await imported(save(tmp_path / author / "t.jsonl", DEFINITION, *documents))
    ranks = {run["author"]: run["rank"] for run in await system.runs()}
    assert ranks == {"ada": 1, "bo": 1, "cy": 2, "di": 2}


async def test_one_reference_under_two_names_is_one_group(system, tmp_path):
    copy = DEFINITION | {"name": "copy", "reference": "# Ours.\r\n" + DEFINITION["reference"]}
    theirs = [each | {"definition": "copy"} for each in trace_by("bo", 2)]
    await imported(save(tmp_path / "t.jsonl", DEFINITION, *trace_by("ada", 1), copy, *theirs))
    assert [run["groupSize"] for run in await system.runs()] == [2, 2]


async def test_a_source_gets_its_published_key_from_other_work_that_came_first(system, tmp_path):
    other = DEFINITION | {"name": "other", "reference": "def run(X, k): return X"}
    ours = trace_by("ada", environment={"hardware": "B200"})
    await imported(save(tmp_path / "t.jsonl", other, *(d | {"definition": "other"} for d in ours)))
    (before,) = await system.runs()
    await imported(save(tmp_path / "c.jsonl", *catalog(900_000)))
    runs = {run["source"]: run for run in await system.runs()}
    assert runs["bench"]["comparisonKey"] == before["comparisonKey"]
    assert [run["groupSize"] for run in runs.values()] == [1, 1]
    assert await is_sound(system)


async def test_code_that_later_failed_the_same_case_loses_its_rank(system):
    await imported(CASES / "rank_failed_elsewhere")
    assert await ranked(system) == [("real", 100_000)]
    (flaky,) = [run for run in await system.runs() if run["ineligible"] == ["FAILED_LATER"]]
    async with system.database.transaction() as transaction:
        await moderation.retract(transaction, flaky["failedBy"], "The GPU was faulty.")
    assert await is_sound(system)
    assert (await ranked(system))[0] == ("flaky", 50_000)


@pytest.mark.parametrize("order", [1, -1])
async def test_only_a_later_wrong_answer_on_that_case_and_gpu_counts(system, tmp_path, order):
    later = {"status": "INCORRECT_NUMERICAL", "timestamp": "2026-04-01T00:00:00"}
    failures = {
        "wrong": later,
        "crashed": later | {"status": "RUNTIME_ERROR"},
        "mended": later | {"timestamp": "2026-01-01T00:00:00"},
        "misdated": later | {"timestamp": "2099-01-01T00:00:00"},
        "elsewhere": later | {"environment": {"hardware": "A100"}},
        "other size": later | {"workload": WORKLOAD | {"axes": {"M": 9}}},
    }
    passes = [each for author in failures for each in trace_by(author)]
    failed = [each for author, how in failures.items() for each in trace_by(author, **how)]
    for number, documents in enumerate([passes, failed][::order]):
        await imported(save(tmp_path / str(number) / "t.jsonl", DEFINITION, *documents))
    assert {author for author, _ in await ranked(system)} == failures.keys() - {"wrong"}


async def test_groups_that_split_one_gpu_point_to_each_other(system, tmp_path):
    machines = {
        "short": {"hardware": "B200"},
        "long": {"hardware": "NVIDIA B200"},
        "other software": {"hardware": "NVIDIA B200", "libs": {"torch": "2.9"}},
        "other GPU": {"hardware": "GB200"},
    }
    traces = (each for name, its in machines.items() for each in trace_by(name, environment=its))
    await imported(save(tmp_path / "t.jsonl", DEFINITION, *traces))
    keys = {run["author"]: run["comparisonKey"] for run in await system.runs()}
    pointers = {n: (await system.get(f"/groups/{k}"))["group"]["sameGpu"] for n, k in keys.items()}
    assert pointers == {name: [] for name in keys} | {
        "short": [keys["long"]],
        "long": [keys["short"]],
    }
    page = await system.http.get(f"{system.url}/groups/{keys['short']}")
    assert keys["long"].removeprefix("sha256:") in page.text


async def test_a_record_in_throughput_is_a_gain(system, tmp_path):
    for name, value in (("slow", 100), ("quick", 150)):
        await imported(save(tmp_path / "m.jsonl", *measured(name, "throughput", "tflops", value)))
    assert (await system.events("group.leader_changed"))[-1]["data"]["improvement"] == 0.5
