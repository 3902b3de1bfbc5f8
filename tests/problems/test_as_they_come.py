"""What is particular to each format's files."""

import json
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

from kernelfeed.errors import InvalidError, UsageError
from kernelfeed.manifests import parse_manifest
from kernelfeed.problems import overrides
from kernelfeed.problems.bundle import Bundle
from kernelfeed.problems.folders import read_bundle, solutions_in
from kernelfeed.problems.formats import gpu_mode
from kernelfeed.problems.saving import files_of
from kernelfeed.reruns.claims import narrow_to_claim
from kernelfeed.reruns.requests import job_spec_of
from tests.support import problems
from tests.support.problems import DEFINITION, MODEL, TASK, WORKLOAD, WRITERS, write

RUN = "def run(x):\n    return x.softmax(1)\n"


def read(place, solution="right", **sizes):
    bundle = Bundle.model_validate(read_bundle(place, Path(solution), sizes))
    job_spec_of(bundle)
    return bundle


@pytest.fixture
def sol(tmp_path):
    return WRITERS["sol-execbench"](tmp_path / "problem")


@pytest.fixture
def task(tmp_path):
    return WRITERS["gpu-mode"](tmp_path / "all" / "problems" / "competition")


def test_empty_content_is_the_file_beside_it_or_really_empty(sol):
    solution = json.loads((sol / "solution_right.json").read_text())
    solution["sources"] = [{"path": path, "content": ""} for path in ("main.py", "__init__.py")]
    write(sol, {"solution_right.json": solution})
    with pytest.raises(InvalidError, match="content is empty"):
        read(sol)
    write(sol, {"main.py": RUN})
    assert [source.content for source in read(sol).solution.sources] == [RUN, ""]
    assert sol / "main.py" not in solutions_in(sol)


def test_a_solution_of_2025_names_only_its_function(sol):
    spec = {"language": "Triton", "entry_point": "run", "build_steps": []}
    solution = json.loads((sol / "solution_right.json").read_text()) | {"spec": spec}
    solution = read(write(sol, {"solution_right.json": solution})).solution
    assert solution.spec.entry_point == "run"
    assert solution.build_spec.entry_point == "main.py::run"
    assert not solution.build_spec.destination_passing_style


@pytest.mark.parametrize(
    ("file", "text", "language", "binding", "takes_outputs"),
    [
        ("mine.py", RUN, "pytorch", None, False),
        ("mine.py", "def run(x, y):\n    y.copy_(x)", "pytorch", None, True),
        ("mine.py", "def run(x, block=4):\n    return x", "pytorch", None, False),
        ("mine.py", f"import triton\n@triton.jit\ndef k(): ...\n{RUN}", "triton", None, False),
        ("mine.cu", 'Tensor go(Tensor x) {}\nm.def("run", &go);', "cuda_cpp", "torch", False),
        (
            "mine.cu",
            'void go(Tensor x, Tensor y) {}\nm.def("run", &go);',
            "cuda_cpp",
            "torch",
            True,
        ),
        (
            "mine.cpp",
            "void go(T x) {}\nTVM_FFI_DLL_EXPORT_TYPED_FUNC(run, go);",
            "cpp",
            "tvm-ffi",
            True,
        ),
    ],
)
def test_a_plain_file_says_how_it_is_called(sol, file, text, language, binding, takes_outputs):
    spec = read(write(sol, {file: text}), "mine").solution.spec
    assert (spec.languages, spec.binding) == ([language], binding)
    assert spec.destination_passing_style == takes_outputs


@pytest.mark.parametrize("place", ["mine.py", "solutions/mine.py", "solutions/softmax/mine.py"])
def test_a_plain_file_in_a_tree_is_one_of_its_solutions(tmp_path, place):
    tree = WRITERS["flashinfer-bench"](tmp_path)
    described = solutions_in(tree)
    write(tree, {place: RUN, "solutions/softmax/main.py": RUN, "reference.py": RUN})
    assert solutions_in(tree) == [*described, tree / place]
    assert read(tree, "mine").solution.name == "mine"


def test_a_plain_file_brings_what_it_imports_from_its_own_folder_alone(sol, tmp_path):
    write(tmp_path, {"secret.py": "KEY = 1"})
    (sol / "linked.py").symlink_to(tmp_path / "secret.py")
    files = {"mine.py": f"import linked\nfrom parts import tile\n{RUN}", "unused.py": ""}
    write(sol, files | {"parts/tile.py": "import sizes", "sizes.py": ""})
    paths = [source.path for source in read(sol, "mine").solution.sources]
    assert paths == ["mine.py", "parts/tile.py", "sizes.py"]


def with_stored(sol, path, files):
    given = {"type": "safetensors", "path": path, "tensor_key": "x"}
    return write(sol, {"workload.jsonl": WORKLOAD | {"inputs": {"x": given}}} | files)


def stored(value=0.0, shape=(16, 32), dtype=np.float32, key="x"):
    return safetensors.numpy.save({key: np.full(shape, value, dtype)})


@pytest.mark.parametrize(
    "path", ["blob/x.st", "./blob/x.st", "data/set/blob/x.st", "/mnt/blob/x.st"]
)
def test_a_stored_input_travels_by_digest(sol, tmp_path, path):
    bundle = read(with_stored(sol, path, {"blob/x.st": stored()}))
    assert bundle.files == {bundle.workloads[0].inputs["x"].digest: stored()}
    assert len(bundle.as_bytes()) < len(stored())
    assert Bundle.model_validate_json(bundle.model_dump_json()) == bundle
    assert read(write(tmp_path / "saved", files_of(bundle)), "solution").files == bundle.files
    other = read(write(sol, {"blob/x.st": stored(1)}))
    assert job_spec_of(other).workloads != job_spec_of(bundle).workloads


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n", "Git LFS pointer"),
        (b"", "not a safetensors file"),
        (b"<html>" * 50, "not a safetensors file"),
        (stored()[:-1], "cut off"),
        (stored(key="y"), "no tensor called 'x', only y"),
        (stored(shape=(16, 31)), r"F32 \[16, 31\], where the definition says F32 \[16, 32\]"),
        (stored(dtype=np.int32), "holds I32"),
    ],
    ids=range(7),
)
def test_a_bad_stored_input_is_named(sol, content, words):
    with pytest.raises(InvalidError, match=words):
        read(with_stored(sol, "x.st", {"x.st": content}))


def test_no_stored_input_comes_from_outside_the_tree(sol, tmp_path):
    write(tmp_path, {"outside.st": stored()})
    (sol / "link.st").symlink_to(tmp_path / "outside.st")
    for path in ("../outside.st", "link.st"):
        with pytest.raises(InvalidError, match="outside its tree"):
            read(with_stored(sol, path, {}))
    with pytest.raises(InvalidError, match="did not come with the bundle"):
        read(with_stored(sol, str(tmp_path / "outside.st"), {}))


def test_a_file_must_have_the_digest_that_names_it(sol):
    bundle = read(with_stored(sol, "x.st", {"x.st": stored()}))
    with pytest.raises(InvalidError, match="does not have the digest"):
        job_spec_of(bundle.model_copy(update={"files": dict.fromkeys(bundle.files, stored(1))}))


@pytest.mark.parametrize("source", ["../../../secret.py", "../secret.txt"])
def test_a_task_reads_only_python_from_the_folders_that_it_shares(task, source):
    write(task, {source: "secret", "task.yml": TASK.replace("../closeness.py", source)})
    with pytest.raises(InvalidError, match="outside its tree"):
        read(task)


def test_a_task_for_several_gpus_says_so(task):
    text = TASK.replace('"rows": 16', '"world_size": 8') + "multi_gpu: true\n"
    with pytest.raises(InvalidError, match="needs 8 GPUs"):
        read(write(task, {"task.yml": text}))


def test_a_task_with_its_own_evaluator_names_what_it_lacks(task):
    with pytest.raises(InvalidError, match="'generate_input' or 'check_implementation'"):
        read(write(task, {"reference.py": "def ref_kernel(data): ..."}))


@pytest.mark.parametrize("ranking", ["last", "mean", "geom", None])
def test_a_tasks_times_combine_as_it_says(task, ranking):
    text = TASK.replace('ranking_by: "geom"', f"ranking_by: {ranking}" if ranking else "")
    bundle = read(write(task, {"task.yml": text}))
    assert bundle.problem_format.conditions(bundle.definition).suite == (ranking or "last")


def test_cases_that_differ_in_any_argument_are_different_cases(task):
    cases = [{"values": "usual"}, {"values": "large"}, {"rows": [1, 2]}, {"rows": [2, 1]}]
    cases += [{"flag": True}, {"flag": False}, {"p": 0.5}, {"N": 1, "n": 2}, {"N": 2, "n": 2}]
    text = TASK.partition("benchmarks")[0] + f"benchmarks: {json.dumps(cases)}"
    bundle = read(write(task, {"task.yml": text}))
    assert [workload.parameters for workload in bundle.workloads] == cases
    assert len(set(job_spec_of(bundle).workloads)) == len(cases)


def test_setting_a_size_shrinks_a_tasks_tests_too(task):
    tests = read(task, rows=1).definition.problem_code.tests
    assert [test["rows"] for test in tests] == [1, 1]


def test_a_boards_run_needs_the_boards_benchmarks(reference):
    board = json.loads((reference / "gpu-mode/boards.json").read_text())["boards"]["causal_conv1d"]
    claim = parse_manifest(board["operation"]), parse_manifest(board["suite"])
    cases = [case["axes"] for case in board["suite"]["spec"]["cases"]]

    def bundle(benchmarks):
        task = {"files": [{"name": "reference.py", "source": "r.py"}], "benchmarks": benchmarks}
        text = problems.TASK_REFERENCE
        return Bundle.model_validate(gpu_mode.bundle("b", task, lambda _: text, "#", solution="s"))

    assert narrow_to_claim(bundle(cases), *claim) == bundle(cases)
    for other in (cases[:-1], cases[::-1]):
        with pytest.raises(InvalidError, match="not those of the run's board"):
            narrow_to_claim(bundle(other), *claim)


def test_only_a_problem_itself_stands_in_for_a_missing_model_new(tmp_path):
    write(tmp_path, {"p.py": MODEL, "typo.py": f"{MODEL}\nclass Modelnew(Model): ..."})
    assert read(tmp_path / "p.py", "p.py").solution.spec.entry_point.endswith("::Model")
    assert read(tmp_path / "p.py", "typo.py").solution.spec.entry_point.endswith("::ModelNew")
    with pytest.raises(InvalidError, match="holds 2 KernelBench problems"):
        read(tmp_path, "p.py")


def test_a_model_without_inputs_names_what_it_lacks(tmp_path):
    write(tmp_path, {"p.py": MODEL.replace("get_init_inputs", "other")})
    with pytest.raises(InvalidError, match="'get_init_inputs', which a KernelBench problem needs"):
        read(tmp_path / "p.py", "p.py")


def test_a_precision_brings_its_tolerance(tmp_path):
    file = write(tmp_path, {"p.py": MODEL}) / "p.py"
    assert read(file, "p.py").workloads[0].tolerance.max_atol == 1e-4
    assert read(file, "p.py", precision="bf16").workloads[0].tolerance.max_atol == 1e-2
    with pytest.raises(UsageError, match="fp32, fp16, bf16"):
        read(file, "p.py", precision="fp8")


def test_setting_a_constant_axis_makes_another_operation(sol):
    assert read(sol, width=8).definition.axes["width"].value == 8
    assert DEFINITION["axes"]["width"]["value"] == read(sol).definition.axes["width"].value


def test_overrides_are_read_as_people_type_them():
    typed = ["n=32", " m = 08 ", "k=1_024", "p=0.5", "shape=(4,)", "s=2,3", "on=true", "kind=dense"]
    assert list(overrides.parse(typed).values()) == [32, 8, 1024, 0.5, [4], [2, 3], True, "dense"]
    for odd in ("n", "n=", "=3", "n=4k", "n=2*3", "n={}", "n=1e999"):
        with pytest.raises(UsageError):
            overrides.parse([odd])
