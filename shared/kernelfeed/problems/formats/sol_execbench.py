"""SOL-ExecBench: a folder with a definition, a file of workloads and some solutions."""

from typing import TYPE_CHECKING

from kernelfeed.problems.formats.problem_format import Json, ProblemFormat, Traces
from kernelfeed.problems.mapping import COMPARATOR

if TYPE_CHECKING:
    from kernelfeed.problems.folders import Folder


def _load(folder: "Folder") -> Json | None:
    if not folder.starting("definition"):
        return None
    solution = folder.solution(folder.starting("solution"))
    return {
        "definition": folder.document(folder.only("definition.json")),
        "workloads": folder.workloads([folder.only("workload.jsonl")]),
        "solution": solution,
    }


def _has_marked(trace: Json) -> bool:
    match trace:
        case {"workload": {"tolerance": mark}} if mark is not None:
            return True
        case {"evaluation": {"correctness": {"has_nan": mark}}} if mark is not None:
            return True
        case {"evaluation": {"status": "REWARD_HACK" | "INVALID_REFERENCE"}}:
            return True
    return False


FORMAT = ProblemFormat(
    name="sol-execbench",
    title="SOL-ExecBench",
    load=_load,
    matched_ratio=lambda _: 0.99,
    zeroes_outputs=True,
    adapter="definition",
    traces=Traces(
        # The source `sol-execbench` is NVIDIA's leaderboard, which did not publish a team's traces.
        source="sol-execbench-trace",
        repository=None,
        statistic="median",
        comparator=COMPARATOR,
        has_marked=_has_marked,
    ),
)
