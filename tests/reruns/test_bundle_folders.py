import json
import shutil
from pathlib import Path

import pytest

from kernelfeed.errors import InvalidError, TooLargeError
from kernelfeed.examples import EXAMPLES
from kernelfeed.problems.bundle import Bundle
from kernelfeed.problems.folders import read_bundle
from kernelfeed.reruns.requests import MAX_REQUEST_BYTES
from tests.support.kernels import example

FAST = example("rmsnorm", "fast")


@pytest.fixture
def problem(tmp_path):
    return shutil.copytree(EXAMPLES / "rmsnorm", tmp_path / "problem")


def with_source_on_disk(problem, path):
    solution = FAST.solution.model_dump() | {"sources": [{"path": path}]}
    (problem / "solution.json").write_text(json.dumps(solution))


@pytest.mark.parametrize("name", ["fast", "solution_fast", "solution_fast.json"])
def test_a_solution_is_found_by_its_name(problem, name):
    assert Bundle(**read_bundle(problem, Path(name))) == FAST


def test_a_solution_finds_its_own_folder(problem):
    assert Bundle(**read_bundle(None, problem / "solution_fast.json")) == FAST


def test_several_solutions_are_never_guessed_between(problem):
    with pytest.raises(InvalidError, match=r"--solution: .*solution_fast\.json"):
        read_bundle(problem)
    with pytest.raises(InvalidError, match="quick is not one of its solutions"):
        read_bundle(problem, Path("quick"))


def test_files_saved_on_windows_give_the_same_bundle(problem):
    with_source_on_disk(problem, "kernel.py")
    (problem / "kernel.py").write_text(FAST.solution.sources[0].content)
    for file in problem.glob("*.*"):
        file.write_text(file.read_text(), encoding="utf-16", newline="\r\n")
    assert Bundle(**read_bundle(problem)).as_bytes() == FAST.as_bytes()


def test_nothing_outside_the_folder_is_read(problem, tmp_path):
    (tmp_path / "secret").write_text("secret")
    with_source_on_disk(problem, "../secret")
    assert read_bundle(problem)["solution"]["sources"] == [{"path": "../secret", "content": ""}]
    with_source_on_disk(problem, "kernel.py")
    (problem / "kernel.py").symlink_to(tmp_path / "secret")
    with pytest.raises(InvalidError, match="leaves the solution's folder"):
        read_bundle(problem)


def test_a_broken_line_is_named(problem):
    with (problem / "workload.jsonl").open("a") as file:
        file.write('{"axes": {"rows": }}\n')
    with pytest.raises(InvalidError, match=r"workload\.jsonl, line 3"):
        read_bundle(problem, Path("fast"))


def test_reading_stops_at_the_size_of_a_request(problem):
    with_source_on_disk(problem, "kernel.py")
    (problem / "kernel.py").write_text("#" * (MAX_REQUEST_BYTES + 1))
    with pytest.raises(TooLargeError):
        read_bundle(problem)


def test_a_flashinfer_tree_is_read_by_its_solutions_definition(tmp_path):
    name = FAST.definition.name
    lines = [{"definition": name, "workload": case.model_dump()} for case in FAST.workloads]
    for path, text in {
        "definitions/gemm/other.json": '{"name": "other"}',
        f"definitions/norm/{name}.json": FAST.definition.model_dump_json(),
        f"workloads/norm/{name}.jsonl": "\n".join(map(json.dumps, lines)),
        "solutions/me/norm/mine.json": FAST.solution.model_dump_json(),
    }.items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(text)
    assert Bundle(**read_bundle(tmp_path)) == FAST


def test_the_real_flashinfer_tree_gives_a_bundle_for_every_solution(reference):
    solutions = list((reference / "traces/flashinfer-bench/solutions").rglob("*.json"))
    assert solutions
    for file in solutions:
        bundle = Bundle(**read_bundle(None, file))
        assert bundle.definition.name == bundle.solution.definition
        assert len({case.uuid for case in bundle.workloads}) == len(bundle.workloads)
