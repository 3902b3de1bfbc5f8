"""What every problem format must do."""

from pathlib import Path

import pytest

from kernelfeed.errors import InvalidError, UsageError
from kernelfeed.harness.measurement import Checks
from kernelfeed.problems import mapping
from kernelfeed.problems.bundle import Bundle
from kernelfeed.problems.folders import read_bundle, solutions_in
from kernelfeed.problems.formats import FORMATS
from kernelfeed.problems.saving import files_of
from kernelfeed.reruns.claims import narrow_to_claim
from kernelfeed.reruns.requests import job_spec_of
from tests.support.commands import kernelfeed
from tests.support.problems import SOLUTIONS, WRITERS, write

pytestmark = pytest.mark.parametrize("name", FORMATS)


@pytest.fixture
def problem(name, tmp_path):
    return WRITERS[name](tmp_path / "problem")


def read(problem, solution="right", **overrides):
    return Bundle.model_validate(read_bundle(problem, Path(solution), overrides))


def test_it_is_recognised_and_could_be_run(name, problem):
    bundle = read(problem)
    assert (bundle.format, bundle.definition.name) == (name, "row_softmax")
    assert len(job_spec_of(bundle).workloads) == 1
    assert job_spec_of(bundle.with_reference_as_solution()).workloads


def test_its_solutions_are_listed_and_are_different_implementations(problem):
    files = solutions_in(problem)
    assert {file.stem.removeprefix("solution_") for file in files} == set(SOLUTIONS)
    specs = [job_spec_of(Bundle.model_validate(read_bundle(None, file))) for file in files]
    assert len({spec.implementation for spec in specs}) == len(SOLUTIONS)
    assert len({(spec.operation, spec.workloads) for spec in specs}) == 1
    with pytest.raises(InvalidError, match="several solutions"):
        read_bundle(problem)


def test_it_is_the_same_once_stored(problem):
    bundle = read(problem)
    assert Bundle.model_validate_json(bundle.as_bytes()) == bundle


def test_it_is_the_same_problem_once_saved_as_files(name, problem, tmp_path):
    bundle = read(problem)
    again = Bundle.model_validate(read_bundle(write(tmp_path / "row_softmax", files_of(bundle))))
    before, after = job_spec_of(bundle), job_spec_of(again)
    assert again.format == name
    assert after.model_dump(exclude={"bundle"}) == before.model_dump(exclude={"bundle"})


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_saved_on_windows_give_the_same_bundle(problem, tmp_path, encoding):
    clean = read(problem)
    for file in tmp_path.rglob("*.*"):
        file.write_text(file.read_text(), encoding=encoding, newline="\r\n")
    assert read(problem) == clean


def test_another_size_is_another_case_of_the_same_operation(problem):
    full, small = read(problem), read(problem, rows=4)
    assert "rows=4" in small.workloads[0].name
    assert job_spec_of(small).operation == job_spec_of(full).operation
    assert job_spec_of(small).workloads != job_spec_of(full).workloads
    with pytest.raises(UsageError, match=r"no row to set\. It has rows"):
        read(problem, row=4)


def test_a_run_is_rerun_only_at_its_own_size(problem):
    full = read(problem)
    operation = mapping.operation_manifest(full.definition)
    case = mapping.case_manifest(full.definition, operation.digest, full.workloads[0])
    assert narrow_to_claim(full, operation.manifest, case.manifest) == full
    with pytest.raises(InvalidError, match="lacks the run's case"):
        narrow_to_claim(read(problem, rows=4), operation.manifest, case.manifest)


def test_a_file_in_no_format_names_this_one(name, tmp_path):
    write(tmp_path, {"notes.py": "x = 1", "notes.json": {"x": 1}, "notes.txt": "x"})
    for place in (tmp_path, *tmp_path.iterdir()):
        with pytest.raises(InvalidError, match="no known format") as refusal:
            read_bundle(place)
        assert f"{FORMATS[name].title}, {FORMATS[name].layout}" in str(refusal.value)


@pytest.mark.parametrize(("solution", "outcome"), [("wrong", "wrong"), ("fragile", "fails_audit")])
async def test_its_rule_and_the_audit_each_give_a_counterexample_that_replays(
    cpu_harness, problem, solution, outcome
):
    bundle = read(problem, solution)
    (case,) = (await cpu_harness.measure(bundle, checks=Checks(timed=False))).cases
    assert case.outcome == outcome, case.reason
    replay = Checks(replay=case.counterexample.replay)
    (again,) = (await cpu_harness.measure(bundle, checks=replay)).cases
    assert again.counterexample == case.counterexample


async def test_bench_times_it_against_its_reference(bubblewrap, problem):
    report = (await kernelfeed("bench", problem, "--solution", "right", "--json")).json()
    (case,) = report["solutions"][0]["cases"]
    assert (case["outcome"], case["speedup"] > 0) == ("passed", True)


async def test_a_right_solution_is_verified_at_the_size_that_is_set(cpu_harness, reruns, problem):
    await reruns.start_worker(cpu_harness)
    asked = ("--bundle", problem, "--solution", "right", "--set", "rows=4", "--author", "Zoë")
    (case,) = (await kernelfeed("rerun", *asked, "--wait", "--json")).json()["cases"]
    assert "rows=4" in case["name"]
    await reruns.system.idle()
    run = await reruns.run(case["run"])
    assert (run["evidence"], run["author"]) == ("verified", "Zoë")
    for size, match in (("rows=4", "exact"), ("rows=5", "nearest")):
        found = await reruns.system.get("/find", q=f"op:{run['operation']} {size} on cpu")
        assert [(each["match"], each["run"]["id"]) for each in found["answers"]] == [
            (match, run["id"])
        ]
