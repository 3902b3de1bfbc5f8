"""FlashInfer-Bench: a tree of definitions, solutions, workloads and traces, joined by name."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from kernelfeed.problems.formats.problem_format import Json, ProblemFormat, Traces

if TYPE_CHECKING:
    from kernelfeed.problems.folders import Folder


def _load(folder: "Folder") -> Json | None:
    if not (folder.path / "definitions").is_dir():
        return None
    solution = folder.solution(folder.under("solutions"))
    name = solution.get("definition")
    files = [*folder.under("definitions", name), *folder.under("definitions")]
    definition = next((d for d in map(folder.document, files) if d.get("name") == name), None)
    if definition is None:
        raise folder.lacks("definitions", f"definition named {name!r}")
    # A tree without a workloads folder still has them, inside its traces.
    found = folder.under("workloads", name) or folder.under("traces", name)
    if not found:
        raise folder.lacks("workloads", f"{name}.jsonl")
    unique = {str(case.get("uuid") or case): case for case in folder.workloads(found)}
    return {"definition": definition, "workloads": [*unique.values()], "solution": solution}


def _spells(spec: Mapping[str, Any]) -> bool:
    """It has one `language`. Once that is stored as a list, only two of its names still tell."""
    match spec.get("languages"):
        case [str(first), *_]:
            return first.lower() in ("python", "cuda")
        case None:
            return spec.get("language") is not None
    return False


FORMAT = ProblemFormat(
    name="flashinfer-bench",
    title="FlashInfer-Bench",
    load=_load,
    spells=_spells,
    # It keeps this figure in its runner, not in the files.
    matched_ratio=lambda definition: 0.95 if definition.op_type == "moe" else 0.99,
    zeroes_outputs=False,
    adapter="definition",
    traces=Traces(
        source="flashinfer-bench",
        repository="https://github.com/flashinfer-ai/flashinfer-bench",
        statistic="mean",
        comparator="flashinfer_bench_eval",
    ),
)
