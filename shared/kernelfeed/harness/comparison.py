"""Whether an output is right: by the workload's tolerance, and then over all the checked calls."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from kernelfeed.harness.arrays import Array
from kernelfeed.problems.bundle import Bundle
from kernelfeed.problems.definition import Tolerance, Workload
from kernelfeed.text import counted

_DEFAULT_TOLERANCE = 0.01
# Relative error is taken against at least this much, or a zero would make it infinite.
_SMALLEST_DIVISOR = 1e-8


@dataclass(frozen=True)
class Rule:
    tolerance: Tolerance = field(default_factory=Tolerance)
    default_ratio: float = 0.99

    @classmethod
    def of(cls, bundle: Bundle, workload: Workload) -> Self:
        ratio = bundle.problem_format.matched_ratio(bundle.definition)
        return cls(workload.tolerance or Tolerance(), ratio)

    @property
    def ratio(self) -> float:
        stated = self.tolerance.required_matched_ratio
        return self.default_ratio if stated is None else stated

    def matches(self, got: NDArray[Any], want: NDArray[Any]) -> NDArray[np.bool_]:
        """Integers must be equal unless the workload says otherwise: 1% off an index is wrong."""
        default = _DEFAULT_TOLERANCE if want.dtype.kind == "f" else 0
        absolute, relative = (
            default if stated is None else stated
            for stated in (self.tolerance.max_atol, self.tolerance.max_rtol)
        )
        equal: NDArray[np.bool_] = got == want
        if not absolute and not relative:
            return equal
        near = np.abs(_real(got) - _real(want)) <= absolute + relative * np.abs(_real(want))
        return equal | near


@dataclass(frozen=True)
class Errors:
    absolute: float = 0
    relative: float = 0
    matched: float = 1

    def worst(self, other: "Errors") -> "Errors":
        return Errors(
            max(self.absolute, other.absolute),
            max(self.relative, other.relative),
            min(self.matched, other.matched),
        )


def _real(values: NDArray[Any]) -> NDArray[np.float64]:
    return values.astype(np.float64, copy=False)


def is_finite(array: Array, rule: Rule) -> bool:
    allowed = bool(rule.tolerance.allow_negative_inf)
    return all(
        (np.isfinite(piece) | (allowed & (piece == -np.inf))).all() for piece in array.pieces()
    )


@np.errstate(invalid="ignore", over="ignore")
def compare(output: Array, expected: Array, rule: Rule) -> tuple[Errors | None, str | None]:
    """The errors, and what is wrong if anything is. `expected` must be finite under the rule."""
    errors, count, matched, any_got, any_wanted = Errors(), 0, 0, False, False
    for got, want in zip(output.pieces(), expected.pieces(), strict=True):
        error = np.where(got == want, 0, np.abs(_real(got) - _real(want)))
        relative = error / np.maximum(np.abs(_real(want)), _SMALLEST_DIVISOR)
        if not np.isfinite(relative).all():
            return None, "has NaN or infinity where the reference has none"
        errors = errors.worst(Errors(float(error.max()), float(relative.max())))
        count, matched = count + want.size, matched + int(rule.matches(got, want).sum())
        any_got, any_wanted = any_got or bool(got.any()), any_wanted or bool(want.any())
    errors = errors.worst(Errors(matched=matched / count if count else 1))
    cap = rule.tolerance.max_error_cap
    if any_wanted and not any_got:
        return errors, "is all zeros"
    if errors.matched < rule.ratio:
        return errors, (
            f"is within tolerance in {matched:,} of {counted(count, 'element')}, and needs "
            f"{rule.ratio * 100:g}%. Its largest error is {errors.absolute:.3g}"
        )
    if cap is not None and errors.absolute > cap:
        return errors, f"has an error of {errors.absolute:.3g}, above the cap of {cap:g}"
    return errors, None


class History:
    """One output over many calls, which shows cheats that any single call's tolerance allows."""

    def __init__(self, rule: Rule) -> None:
        self._rule = rule
        self._last: tuple[Array, Array] | None = None
        self._stuck: dict[int, NDArray[np.bool_]] = {}
        # Sums of squares: of the right answers, the errors, and the steps from answer to answer.
        self._size = self._error = self._movement = 0.0

    @np.errstate(invalid="ignore", over="ignore")
    def add(self, output: Array, expected: Array) -> None:
        last, self._last = self._last, (output, expected)
        if last is None or last[1].layout != expected.layout:
            return
        pieces = zip(*(array.pieces() for array in (output, expected, *last)), strict=True)
        for index, (got, want, got_before, wanted_before) in enumerate(pieces):
            self._size += _energy(_real(want))
            self._error += _energy(_real(got) - _real(want))
            self._movement += _energy(_real(want) - _real(wanted_before))
            stuck = (got == got_before) & (want != wanted_before) & ~self._rule.matches(got, want)
            before = self._stuck.get(index)
            if before is not None and before.shape != stuck.shape:
                stuck[:] = False
            self._stuck[index] = stuck if before is None or not stuck.any() else stuck & before

    def fault(self) -> str | None:
        if stuck := sum(int(piece.sum()) for piece in self._stuck.values()):
            return f"has {counted(stuck, 'element')} with the same wrong value whatever the inputs"
        # The best constant is off by half of the movement. An honest kernel is off by next to none.
        if self._movement > self._size / 100 and self._error > self._movement / 4:
            return "does not follow its inputs, and passes only because the tolerance is loose"
        return None


def _energy(values: NDArray[np.float64]) -> float:
    return float(np.square(values[np.isfinite(values)]).sum())
