import json

import pytest

from kernelfeed.errors import InvalidError
from kernelfeed.examples import EXAMPLES
from kernelfeed.problems.bundle import Bundle
from kernelfeed.problems.runnable import check_runnable
from kernelfeed.reruns.requests import job_spec_of
from tests.support.kernels import bundle_of, example


def changed(path, value):
    document = place = bundle_of("def run(x): return x").model_dump()
    *parents, last = (int(part) if part.isdigit() else part for part in path.split("."))
    for part in parents:
        place = place[part]
    place[last] = value
    return Bundle.model_validate(document)


def sources(*paths):
    return [{"path": path, "content": ""} for path in ("kernel.py", *paths)]


def test_every_example_is_runnable():
    files = list(EXAMPLES.glob("*/solution_*.json"))
    assert len(files) == 9
    for file in files:
        check_runnable(example(file.parent.name, file.stem.removeprefix("solution_")))


@pytest.mark.parametrize(
    ("path", "value", "code", "words"),
    [
        ("solution.spec.languages", ["cobol"], "UNKNOWN_LANGUAGE", "'cobol'"),
        ("solution.spec.languages", ["triton", "cuda_cpp"], "UNKNOWN_LANGUAGE", "never both"),
        ("solution.sources", sources("../up.py"), "BAD_PATH", "leaves"),
        ("solution.sources", sources("a/../../up.py"), "BAD_PATH", "leaves"),
        ("solution.sources", sources("/abs.py"), "BAD_PATH", "leaves"),
        ("solution.sources", sources("..\\up.py"), "BAD_PATH", "leaves"),
        ("solution.sources", sources("nul\0.py"), "BAD_PATH", "printable"),
        ("solution.sources", sources("é" * 200), "BAD_PATH", "240"),
        ("solution.sources", sources("."), "BAD_PATH", "not a file name"),
        ("solution.sources", sources("./kernel.py"), "BAD_PATH", "clashes"),
        ("solution.sources", sources("kernel.py/inner.py"), "BAD_PATH", "clashes"),
        ("solution.spec.entry_point", "../kernel.py::run", "BAD_PATH", "leaves"),
        ("solution.spec.entry_point", "kernel.py", "BAD_ENTRY_POINT", "file::function"),
        ("solution.spec.entry_point", "other.py::run", "BAD_ENTRY_POINT", "not among"),
        ("solution.spec.languages", ["cuda_cpp"], "BAD_ENTRY_POINT", "not a C++ file"),
        ("definition.reference", None, "NO_REFERENCE", "no reference"),
        ("definition.reference", "# left out", "NO_REFERENCE", "'run'"),
        ("definition.reference", "def run(:", "BAD_REFERENCE", "not Python"),
        ("definition.reference", "-" * 100_000 + "1", "BAD_REFERENCE", "not Python"),
        ("definition.custom_inputs_entrypoint", "make", "NO_REFERENCE", "'make'"),
        ("definition.outputs", {}, "NO_OUTPUTS", "no outputs"),
        ("definition.inputs.x.dtype", "complex64", "UNKNOWN_DTYPE", "'complex64'"),
        ("definition.axes.n", {"type": "const", "value": 8}, "BAD_WORKLOAD", "always 8"),
        ("workloads.0.axes", {}, "BAD_WORKLOAD", "Workload 1: axis n has no value"),
        ("workloads.0.axes.n", -1, "BAD_WORKLOAD", "negative"),
        ("workloads.0.axes.n", 10**40, "BUNDLE_TOO_LARGE", "64 GiB"),
        ("workloads.0.inputs", {"x": {"type": "scalar"}}, "BAD_INPUT", "without a value"),
        ("workloads.0.inputs", {"x": {"type": "custom"}}, "BAD_INPUT", "custom_inputs_entrypoint"),
        ("workloads.0.inputs", {"x": {"type": "safetensors"}}, "BAD_INPUT", "did not come"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_what_cannot_run_is_refused_with_its_cause(path, value, code, words):
    with pytest.raises(InvalidError) as refusal:
        check_runnable(changed(path, value))
    assert refusal.value.code == code
    assert words in str(refusal.value)


def test_an_input_that_the_definition_lacks_is_passed_over():
    surplus = changed("workloads.0.inputs", {"z": {"type": "safetensors"}})
    assert (
        job_spec_of(surplus).workloads == job_spec_of(changed("workloads.0.inputs", {})).workloads
    )


def test_no_limit_refuses_a_problem_of_the_leaderboard(reference):
    files = list((reference / "sol-execbench/api/kernels").glob("*.json"))
    assert len(files) == 235
    for file in files:
        problem = json.loads(file.read_text())["data"]
        definition = {name: problem[name] for name in ("axes", "inputs", "outputs")}
        check_runnable(bundle_of("", definition=definition, workloads=problem["workloads"]))
