"""FlashInfer-Bench: a tree of definitions, solutions, workloads and traces, joined by name."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING, Any

from kernelfeed.problems.definition import Definition, Json, Workload
from kernelfeed.problems.formats.problem_format import ProblemFormat, Traces
from kernelfeed.problems.plain_files import CODE_SUFFIXES
from kernelfeed.problems.rule import Conditions, Rule

if TYPE_CHECKING:
    from pathlib import Path

    from kernelfeed.problems.folder import Folder


def _solutions(folder: "Folder") -> list["Path"]:
    described = folder.under("solutions")
    places = (folder.path, *sorted(folder.path.glob("solutions/**/")))
    plain = (replace(folder, path=place).plain_solutions(described) for place in places)
    return [*described, *chain.from_iterable(plain)]


def _load(folder: "Folder", solution: "Path") -> Json:
    name = _definition_name(folder, solution)
    files = [*folder.under("definitions", name), *folder.under("definitions")]
    definition = next((d for d in map(folder.document, files) if d.get("name") == name), None)
    if definition is None:
        raise folder.invalid(f"has no definition named {name!r}")
    # A tree without a workloads folder still has them, inside its traces.
    found = folder.under("workloads", name) or folder.under("traces", name)
    if not found:
        raise folder.invalid(f"has no workloads in a file {name}.jsonl")
    unique = {str(case.get("uuid") or case): case for case in folder.workloads(found)}
    bundle = folder.definition_bundle(definition, [*unique.values()], solution)
    # Plain code has no spelling to tell its format by.
    return bundle | {"format": FORMAT.name} if solution.suffix in CODE_SUFFIXES else bundle


def _definition_name(folder: "Folder", solution: "Path") -> Any:
    if solution.suffix not in CODE_SUFFIXES:
        return folder.document(solution).get("definition")
    files = folder.under("definitions")
    named = folder.under("definitions", solution.stem)
    named = named or folder.under("definitions", solution.absolute().parent.name) or files
    if len(named) != 1:
        raise folder.invalid(
            f"has {len(files)} definitions. Name {solution.name}, or its folder, for one of them"
        )
    return folder.document(named[0]).get("name")


def _spells(spec: Mapping[str, Any]) -> bool:
    """It has one `language`. Once that is stored as a list, only two of its names still tell."""
    match spec.get("languages"):
        case [str(first), *_]:
            return first.lower() in ("python", "cuda")
        case None:
            return spec.get("language") is not None
    return False


def _rule(definition: Definition, workload: Workload) -> Rule:
    """It keeps these figures in its runner. Those for MoE were chosen to admit fp8 arithmetic."""
    is_moe = definition.op_type == "moe" or "moe_fp8_block_scale" in definition.name
    ratio = 0.95 if is_moe else 1
    rule = Rule(atol=0.01, rtol=0.01, either=True, matched_ratio=ratio, stated=is_moe)
    return rule.changed_by(workload.tolerance)


FORMAT = ProblemFormat(
    name="flashinfer-bench",
    title="FlashInfer-Bench",
    layout="a folder with definitions/",
    recognises=lambda folder: not folder.file and (folder.path / "definitions").is_dir(),
    solutions=_solutions,
    load=_load,
    spells=_spells,
    rule=_rule,
    conditions=lambda _: Conditions(timer="cupti", flushes=True, waits=True),
    zeroes_outputs=False,
    adapter="definition",
    traces=Traces(
        source="flashinfer-bench",
        repository="https://github.com/flashinfer-ai/flashinfer-bench",
        statistic="mean",
        comparator="flashinfer_bench_eval",
    ),
)
