"""Two reruns, case by case. They ran at different times, so only a clear difference is named."""

from typing import Literal

from pydantic import Field

from kernelfeed.errors import ConflictError
from kernelfeed.models.base import Model
from kernelfeed.models.reruns import Rerun, RerunCase


class CasePair(Model):
    name: str
    first: RerunCase | None
    second: RerunCase | None
    ratio: float | None = Field(None, description="The second's time over the first's.")
    difference: Literal["faster", "slower", "none"] | None = Field(
        None, description="Of the second. `none` where the two 95% intervals overlap."
    )


class RerunComparison(Model):
    reruns: tuple[Rerun, Rerun]
    comparable: bool
    mismatch: str | None = Field(description="The first condition that they do not share.")
    cases: list[CasePair]


def compare_reruns(first: Rerun, second: Rerun) -> RerunComparison:
    for rerun in (first, second):
        if not rerun.cases:
            raise ConflictError(
                "NOT_MEASURED", f"Rerun {rerun.id} is {rerun.state}, with no cases."
            )
    conditions = ("operation", "hardware", "sandbox")
    mismatch = next((c for c in conditions if getattr(first, c) != getattr(second, c)), None)
    ours, theirs = _by_name(first), _by_name(second)
    pairs = [CasePair(name=k[0], first=ours.get(k), second=theirs.get(k)) for k in ours | theirs]
    return RerunComparison(
        reruns=(first, second),
        comparable=mismatch is None,
        mismatch=mismatch,
        cases=pairs if mismatch else list(map(_judged, pairs)),
    )


def _by_name(rerun: Rerun) -> dict[tuple[str, int], RerunCase]:
    """Cases of one size may differ in their scalars, and then pair off in order."""
    names = [case.name for case in rerun.cases]
    return {(c.name, names[:index].count(c.name)): c for index, c in enumerate(rerun.cases)}


def _judged(pair: CasePair) -> CasePair:
    first, second = pair.first, pair.second
    if not (first and second and first.measured_ns and second.measured_ns):
        return pair
    low, high = first.confidence95 or (first.measured_ns,) * 2
    its_low, its_high = second.confidence95 or (second.measured_ns,) * 2
    difference = "faster" if its_high < low else "slower" if its_low > high else "none"
    ratio = second.measured_ns / first.measured_ns
    return pair.model_copy(update={"ratio": ratio, "difference": difference})
