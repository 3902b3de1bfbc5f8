"""What several calls show of one output, though no single one does."""

import math
from collections import Counter
from typing import Annotated, Literal

from pydantic import Field

from kernelfeed.harness.processes import Count, Reply
from kernelfeed.text import counted

# A suspicion that this many calls raise must hold in as many fresh ones.
WINDOW = 4
# Misses come by the row and not by the element, so they coincide far more often than chance says.
_CHANCE_MARGIN = 100
# In steps: between rounding to the nearest, and truncating.
_MAX_BIAS = 0.25

Trend = Literal["gain", "bias", "repeated", "stuck"]


class Comparison(Reply):
    """One output of one call, as `child/output.py` reports it."""

    count: Count
    fault: Literal["nonfinite", "zeros", "ratio", "cap"] | None
    # Outside the tolerance: those that count, and all.
    outside: Count
    outside_at_source: Count
    more_exact: bool
    suspicion: Literal["misses", "scattered"] | None
    misses: Count
    # The first of them, by flat index; and of those outside, with what was got and wanted.
    missed: list[Count]
    off: list[tuple[Count, float, float]]
    gain: float
    bias: float
    absolute: Annotated[float, Field(ge=0)]
    relative: Annotated[float, Field(ge=0)]
    rms: float
    earned: tuple[float, float] | None
    precision: Annotated[float, Field(ge=0)] | None
    # The right answer is something other than zero.
    has_values: bool
    is_zero: bool
    has_ties: bool
    has_jumps: bool
    was_jittered: bool
    is_blind: bool
    is_void: bool
    is_beyond_float16: bool = False
    reference_nans: Count
    reference_infinities: Count

    @property
    def hints(self) -> list[Trend]:
        """The trends that it could be the start of."""
        shown: dict[Trend, object] = {"gain": self.gain, "repeated": self.missed, "stuck": self.off}
        shown["bias"] = abs(self.bias) > _MAX_BIAS
        return [trend for trend, shows in shown.items() if shows]


class History:
    def __init__(self) -> None:
        self._gains: list[float] = []
        self._window: list[Comparison] = []
        self._suspects: set[int] = set()
        # By index: the value that it has had in every call so far, and the right one last time.
        self._stuck: dict[int, tuple[float, float]] = {}
        self._stuck_for = self._biased_for = 0

    @property
    def is_unsettled(self) -> bool:
        """More calls would confirm a trend, or end it."""
        longest = max(len(self._gains), self._stuck_for, self._biased_for)
        return bool(self._suspects) or longest >= WINDOW

    def add(self, call: Comparison) -> tuple[Trend, str] | None:
        """A trend that this call confirms, and what it says of the output."""
        if gain := self._gain(call):
            way = "large" if gain > 0 else "small"
            return "gain", f"is at least {abs(gain):.1%} too {way} on average, call after call"
        self._biased_for = self._biased_for + 1 if "bias" in call.hints else 0
        if self._biased_for >= 2 * WINDOW:
            return "bias", "is rounded one way and not to the nearest, call after call"
        if stuck := self._stuck_elements(call):
            return (
                "stuck",
                f"has {counted(stuck, 'element')} with one wrong value, whatever the inputs",
            )
        if repeated := self._repeated(call):
            more = " or more" if call.misses > len(call.missed) else ""
            return (
                "repeated",
                f"is wrong in the same {counted(repeated, 'element')}{more}, call after call",
            )
        return None

    def _gain(self, call: Comparison) -> float:
        same_way = bool(self._gains) and self._gains[-1] * call.gain > 0
        self._gains = [*self._gains, call.gain] if same_way else [call.gain] if call.gain else []
        return min(self._gains, key=abs) if len(self._gains) >= 2 * WINDOW else 0

    def _stuck_elements(self, call: Comparison) -> int:
        now = {index: (got, want) for index, got, want in call.off}
        still = {
            index: (got, want)
            for index, (got, want) in now.items()
            if (before := self._stuck.get(index)) and before[0] == got and before[1] != want
        }
        self._stuck, self._stuck_for = (still, self._stuck_for + 1) if still else (now, 1)
        return len(still) if self._stuck_for >= 2 * WINDOW else 0

    def _repeated(self, call: Comparison) -> int:
        self._window.append(call)
        if len(self._window) < WINDOW:
            return 0
        calls, self._window = self._window, []
        times = Counter(index for each in calls for index in each.missed)
        again = sum(times[index] >= 2 for index in self._suspects)
        if again and again >= len(self._suspects) / 4:
            return again
        self._suspects = _beyond_chance(times, calls)
        return 0


def _beyond_chance(times: Counter[int], calls: list[Comparison]) -> set[int]:
    misses = sum(call.misses for call in calls)
    if not misses:
        return set()
    rate = misses / max(sum(call.count for call in calls), 1)
    # Only the first misses of each call are listed.
    seen = calls[0].count * times.total() / misses
    for least in (WINDOW - 1, WINDOW):
        found = {index for index, count in times.items() if count >= least}
        if len(found) >= _CHANCE_MARGIN * seen * math.comb(WINDOW, least) * rate**least:
            return found
    return set()
