"""SOL-ExecBench: a folder with a definition, a file of workloads and some solutions."""

from typing import TYPE_CHECKING

from kernelfeed.problems.definition import Json
from kernelfeed.problems.formats.problem_format import ProblemFormat, Traces
from kernelfeed.problems.mapping import COMPARATOR
from kernelfeed.problems.rule import Conditions, Rule

if TYPE_CHECKING:
    from pathlib import Path

    from kernelfeed.problems.folder import Folder

_RULE = Rule(atol=0.01, rtol=0.01, matched_ratio=0.99, rejects_zeros=True, stated=False)
_CONDITIONS = Conditions(
    timer="cupti",
    flushes=True,
    waits=False,
    locked_mhz={"B200": 1500, "H100": 1410, "A100": 1065},
    source="sol-execbench",
    torch="2.10",
    cuda="13.1",
)


def _solutions(folder: "Folder") -> list["Path"]:
    described = folder.starting("solution")
    return described + folder.plain_solutions(described)


def _load(folder: "Folder", solution: "Path") -> Json:
    definition = folder.document(folder.only("definition.json"))
    workloads = folder.workloads([folder.only("workload.jsonl")])
    return folder.definition_bundle(definition, workloads, solution)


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
    layout="a folder with definition.json",
    recognises=lambda folder: not folder.file and bool(folder.starting("definition")),
    solutions=_solutions,
    load=_load,
    rule=lambda _, workload: _RULE.changed_by(workload.tolerance),
    conditions=lambda _: _CONDITIONS,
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
