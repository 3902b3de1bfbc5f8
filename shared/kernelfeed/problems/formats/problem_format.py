"""What a problem format is: all in which one benchmark's problems differ from another's."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from kernelfeed.problems.definition import Definition, Json, Workload
from kernelfeed.problems.rule import Conditions, Rule

if TYPE_CHECKING:
    from pathlib import Path

    from kernelfeed.problems.folder import Folder


@dataclass(frozen=True, kw_only=True)
class Traces:
    """The results that a format's own harness writes."""

    # What they are filed under, unless their importer names another source.
    source: str
    repository: str | None
    statistic: str
    comparator: str
    # Whether no other harness could have written this trace.
    has_marked: Callable[[Json], bool] = lambda _: False


@dataclass(frozen=True, kw_only=True)
class ProblemFormat:
    name: str
    title: str
    # What marks a place as one of its problems, in words and as a test.
    layout: str
    recognises: Callable[["Folder"], bool]
    # The files of the solutions that lie with a problem.
    solutions: Callable[["Folder"], list["Path"]]
    # The bundle, as JSON, of a problem and the file of one solution.
    load: Callable[["Folder", "Path"], Json]
    # The names that the reference must define. The first is the one that a solution stands in for.
    reference_names: tuple[str, ...] = ("run",)
    # Whether its problems make their inputs with their own code, and declare no tensors.
    is_code: bool = False
    # Whether a solution's `spec` is spelled as only this format spells it.
    spells: Callable[[Mapping[str, Any]], bool] = lambda _: False
    # As its own harness judges an output, and times a call on a GPU.
    rule: Callable[[Definition, Workload], Rule]
    conditions: Callable[[Definition], Conditions]
    # Whether a kernel may count on its destinations being zero.
    zeroes_outputs: bool
    # The module of `harness/child/adapters` that calls its code in the sandbox.
    adapter: str
    traces: Traces | None = None
