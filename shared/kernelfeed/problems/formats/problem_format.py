"""What a problem format is: all in which one benchmark's problems differ from another's."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from kernelfeed.problems.definition import Definition

if TYPE_CHECKING:
    from kernelfeed.problems.folders import Folder

Json = dict[str, Any]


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
    # The folder's bundle as JSON, or None if the folder is not laid out in this way.
    load: Callable[["Folder"], Json | None]
    # Whether a solution's `spec` is spelled as only this format spells it.
    spells: Callable[[Mapping[str, Any]], bool] = lambda _: False
    # The share of an output that must be within tolerance, where a workload does not say.
    matched_ratio: Callable[[Definition], float]
    # Whether a kernel may count on its destinations being zero.
    zeroes_outputs: bool
    # The module of `harness/child/adapters` that calls its code in the sandbox.
    adapter: str
    traces: Traces
