"""GPU MODE: a folder with a task.yml, whose own code makes the inputs and checks the outputs."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import Field, ValidationError

from kernelfeed.errors import InvalidError, explain
from kernelfeed.problems import plain_files
from kernelfeed.problems.definition import Arguments, Definition, Json, KernelFile, ProblemCode
from kernelfeed.problems.formats.problem_format import ProblemFormat
from kernelfeed.problems.overrides import Overrides, as_workload, distinct, require_known
from kernelfeed.problems.rule import Conditions, Rule

if TYPE_CHECKING:
    from pathlib import Path

    from kernelfeed.problems.folder import Folder

SUBMISSION, _REFERENCE, _FUNCTION = "@SUBMISSION@", "reference.py", "custom_kernel"
_TASK_FILES = ("task.yml", "task.yaml")
# Its problems share files with their competition, and with the competitions beside that.
_LEVELS_SHARED = 2


class _File(KernelFile):
    name: str
    source: str


class _Task(KernelFile):
    files: Annotated[list[_File], Field(max_length=64)]
    lang: Literal["py"] = "py"
    description: str | None = None
    tests: list[Arguments] = Field(default_factory=list)
    benchmarks: Annotated[list[Arguments], Field(min_length=1)]
    ranking_by: Literal["last", "mean", "geom"] = "last"
    multi_gpu: bool = False


def sources_of(task: Mapping[str, Any]) -> list[str]:
    """The files that a task.yml names, relative to its folder."""
    return [file.source for file in _parsed(task).files if file.source != SUBMISSION]


def bundle(
    name: str,
    task: Mapping[str, Any],
    read: Callable[[str], str],
    submission: str,
    *,
    solution: str,
    author: str = plain_files.UNKNOWN_AUTHOR,
    overrides: Overrides | None = None,
) -> Json:
    """`task` is a task.yml, and `read` gives the text of each of its `sources_of`."""
    given, overrides = _parsed(task), overrides or {}
    files = {file.name: read(file.source) for file in given.files if file.source != SUBMISSION}
    if _REFERENCE not in files:
        raise InvalidError("NO_REFERENCE", f"Its task.yml has no {_REFERENCE} among its files.")
    entry = next((f.name for f in given.files if f.source == SUBMISSION), "submission.py")
    require_known(overrides, (name for case in (*given.benchmarks, *given.tests) for name in case))
    tests, benchmarks = (
        distinct(({**case, **overrides} for case in cases), but_for="seed") if overrides else cases
        for cases in (given.tests, given.benchmarks)
    )
    ranks = (size for case in benchmarks if type(size := case.get("world_size")) is int)
    return {
        "format": FORMAT.name,
        "definition": {
            "name": name,
            "description": given.description,
            "axes": {},
            "inputs": {},
            "outputs": {},
            "reference": files.pop(_REFERENCE),
            "problem_code": {
                "files": files,
                "tests": tests,
                "ranking_by": given.ranking_by,
                "gpus": max([2, *ranks]) if given.multi_gpu else 1,
            },
        },
        "workloads": list(map(as_workload, benchmarks)),
        "solution": plain_files.solution(
            solution, name, {entry: submission}, _FUNCTION, author=author
        ),
    }


def _parsed(task: Mapping[str, Any]) -> _Task:
    try:
        return _Task.model_validate(task)
    except ValidationError as error:
        raise InvalidError("INVALID_BUNDLE", f"Its task.yml: {explain(error)}.") from None


def _task_file(folder: "Folder") -> "Path | None":
    files = [folder.file] if folder.file else folder.starting("task")
    return next((file for file in files if file.name.lower() in _TASK_FILES), None)


def _solutions(folder: "Folder") -> list["Path"]:
    """A template is only a start for one."""
    found = [f for f in folder.defining(_FUNCTION) if not f.name.startswith("template")]
    usual = folder.path / "submission.py"
    return found or ([usual] if usual.is_file() else [])


def _load(folder: "Folder", solution: "Path") -> Json:
    task = _task_file(folder)
    assert task is not None
    return bundle(
        folder.path.resolve().name.removesuffix("_py"),
        folder.document(task),
        lambda source: folder.text(folder.inside(source, levels_shared=_LEVELS_SHARED)),
        folder.text(solution),
        solution=solution.stem,
        overrides=folder.overrides,
    )


def _conditions(definition: Definition) -> Conditions:
    """They differ from one competition to the next, and only its evaluator says how."""
    code = definition.problem_code or ProblemCode()
    evaluator = code.files.get("eval.py")
    has_events = evaluator is None or "Event(" in evaluator
    return Conditions(
        timer="cuda_events" if has_events else "wall_clock",
        flushes=evaluator is None or "clear_l2" in evaluator,
        waits=False,
        suite=code.ranking_by,
        torch="2.12",
        cuda="13.3",
    )


FORMAT = ProblemFormat(
    name="gpu-mode",
    title="GPU MODE",
    layout="a folder with task.yml",
    recognises=lambda folder: _task_file(folder) is not None,
    solutions=_solutions,
    load=_load,
    reference_names=("ref_kernel", "generate_input", "check_implementation"),
    is_code=True,
    # Only its default: the rule is whatever `check_implementation` does.
    rule=lambda *_: Rule(atol=1e-8, rtol=1e-5),
    conditions=_conditions,
    zeroes_outputs=False,
    adapter="gpu_mode",
)
