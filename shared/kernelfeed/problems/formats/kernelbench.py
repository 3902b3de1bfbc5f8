"""KernelBench: a Python file with a `Model`, and a solution with a `ModelNew`."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from kernelfeed.errors import UsageError
from kernelfeed.problems import plain_files, python_source
from kernelfeed.problems.definition import Definition, Json, Workload
from kernelfeed.problems.formats.problem_format import ProblemFormat
from kernelfeed.problems.overrides import Overrides, as_workload, require_known
from kernelfeed.problems.rule import Conditions, Rule

if TYPE_CHECKING:
    from pathlib import Path

    from kernelfeed.problems.folder import Folder

# Absolute and relative alike, for each precision that its harness casts a problem to.
_TOLERANCES = {"fp32": 1e-4, "fp16": 1e-2, "bf16": 1e-2}
_ENTRY = "model_new.py"


def bundle(
    name: str,
    problem: str,
    code: str,
    *,
    solution: str,
    author: str = plain_files.UNKNOWN_AUTHOR,
    modules: Mapping[str, str] | None = None,
    overrides: Overrides | None = None,
) -> Json:
    """`code` is the solution's text, and `modules` the files that it imports."""
    overrides, name = overrides or {}, name.removesuffix(".py")
    require_settable(problem, overrides)
    tolerance = _tolerance(overrides)
    # Only the problem itself may stand as a solution. In any other file, a `Model` is a copy that
    # would be timed in place of a misspelled `ModelNew`.
    function = "Model" if code == problem else "ModelNew"
    sources = {_ENTRY: code} | dict(modules or {})
    rule = {"max_atol": tolerance, "max_rtol": tolerance, "required_matched_ratio": 1}
    return {
        "format": FORMAT.name,
        "definition": {
            "name": name,
            "axes": {},
            "inputs": {},
            "outputs": {},
            "reference": problem,
            "problem_code": {},
        },
        "workloads": [as_workload(dict(sorted(overrides.items()))) | {"tolerance": rule}],
        "solution": plain_files.solution(solution, name, sources, function, author=author),
    }


def require_settable(problem: str, overrides: Overrides) -> None:
    """A name that changed nothing would still stand in the case's name."""
    constants = python_source.constants(python_source.parse_or_empty(problem))
    require_known(overrides, [*constants, "precision"])
    if str(overrides.get("precision", "fp32")) not in _TOLERANCES:
        raise UsageError("BAD_OVERRIDE", f"A precision is one of {', '.join(_TOLERANCES)}.")


def _tolerance(overrides: Overrides) -> float:
    return _TOLERANCES[str(overrides.get("precision", "fp32"))]


def _rule(_: Definition, case: Workload) -> Rule:
    tolerance = _tolerance(case.parameters)
    return Rule(atol=tolerance, rtol=tolerance).changed_by(case.tolerance)


def _problems(folder: "Folder") -> list["Path"]:
    """Named outright, a file need only have a `Model`, so that what else it lacks can be said."""
    models = folder.defining("Model")
    if folder.file:
        return [folder.file] if folder.file in models else []
    problems = set(folder.defining("get_inputs")).difference(folder.defining("ModelNew"))
    return [file for file in models if file in problems]


def _problem(folder: "Folder") -> "Path":
    first, *others = _problems(folder)
    if others:
        raise folder.invalid(f"holds {len(others) + 1} KernelBench problems. Name one of them")
    return first


def _solutions(folder: "Folder") -> list["Path"]:
    """Beside several problems, nothing says which of them a solution is for."""
    others = set(_problems(folder.whole())) - {_problem(folder)}
    return [] if others else folder.defining("ModelNew")


def _load(folder: "Folder", solution: "Path") -> Json:
    problem = _problem(folder)
    (_, code), *modules = folder.code(solution).items()
    return bundle(
        problem.stem,
        folder.text(problem),
        code,
        solution=solution.stem,
        modules=dict(modules),
        overrides=folder.overrides,
    )


FORMAT = ProblemFormat(
    name="kernelbench",
    title="KernelBench",
    layout="a .py file that defines Model",
    recognises=lambda folder: bool(_problems(folder)),
    solutions=_solutions,
    load=_load,
    reference_names=("Model", "get_inputs", "get_init_inputs"),
    is_code=True,
    rule=_rule,
    conditions=lambda _: Conditions(timer="cuda_events", flushes=True, waits=False),
    zeroes_outputs=False,
    adapter="kernelbench",
)
