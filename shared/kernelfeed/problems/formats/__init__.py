"""The problem formats by name, and which of them a solution is written in."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import AfterValidator

from kernelfeed.problems.formats import flashinfer_bench, gpu_mode, kernelbench, sol_execbench
from kernelfeed.problems.formats.problem_format import ProblemFormat

FORMATS = {
    each.name: each
    for each in (
        sol_execbench.FORMAT,
        flashinfer_bench.FORMAT,
        gpu_mode.FORMAT,
        kernelbench.FORMAT,
    )
}
TRACES = {name: each.traces for name, each in FORMATS.items() if each.traces}


def _known(name: str) -> str:
    if name not in FORMATS:
        raise ValueError(f"expected one of {', '.join(FORMATS)}")
    return name


FormatName = Annotated[str, AfterValidator(_known)]


def format_of(spec: Mapping[str, Any]) -> ProblemFormat:
    """By how a solution's `spec` is spelled. Stored bundles that name no format rely on this."""
    return next((each for each in FORMATS.values() if each.spells(spec)), sol_execbench.FORMAT)
