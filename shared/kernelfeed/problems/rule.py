"""How a benchmark's own harness judges an output, and under which conditions it times a kernel."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from statistics import fmean, geometric_mean
from typing import Literal, Self

from kernelfeed.problems.definition import Tolerance

# The ways of making one figure of a suite's times, in words and as a function.
SUITES: dict[str, tuple[str, Callable[[list[float]], float]]] = {
    "geom": ("the geometric mean", geometric_mean),
    "mean": ("the mean", fmean),
    "last": ("the last", lambda times: times[-1]),
}


@dataclass(frozen=True, kw_only=True)
class Rule:
    """An element matches within `atol + rtol × |reference|`. A new NaN or infinity always fails."""

    atol: float
    rtol: float
    # An element matches within either of the two, and not within their sum.
    either: bool = False
    matched_ratio: float = 1
    error_cap: float | None = None
    # All zeros fail against a reference that is not, however small it is.
    rejects_zeros: bool = False
    same_dtype: bool = True
    # The figures were chosen for this problem. If not, its dtypes say how exact a kernel must be.
    stated: bool = True

    def changed_by(self, tolerance: Tolerance | None) -> Self:
        if tolerance is None:
            return self
        atol, rtol, ratio = tolerance.max_atol, tolerance.max_rtol, tolerance.required_matched_ratio
        return replace(
            self,
            atol=self.atol if atol is None else atol,
            rtol=self.rtol if rtol is None else rtol,
            matched_ratio=self.matched_ratio if ratio is None else ratio,
            error_cap=tolerance.max_error_cap,
            stated=self.stated or atol is not None or rtol is not None,
        )


@dataclass(frozen=True, kw_only=True)
class Conditions:
    """On a GPU. A rerun flushes and waits as its source does, and compares the rest."""

    timer: Literal["cupti", "cuda_events", "wall_clock"]
    # L2 is flushed before each call.
    flushes: bool
    # The flush ends before the call begins. If not, the call's launches queue up behind it.
    waits: bool
    # How it makes one figure of a suite's cases.
    suite: Literal["geom", "mean", "last"] = "geom"
    # By a word of the GPU's name, the core clock that the source holds it to.
    locked_mhz: Mapping[str, int] = field(default_factory=dict)
    # The source whose own machines run so, and their versions, which its rows do not name.
    source: str | None = None
    torch: str | None = None
    cuda: str | None = None
