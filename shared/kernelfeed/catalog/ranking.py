"""Dense ranks and record history of one comparison group. Lower is better.

A tie is an unbroken range of values, so a group's ranks are fully given by the value at which each
tie starts: its floor. Storing floors lets a new leader move every rank without touching a run.
"""

import math
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from datetime import datetime
from itertools import groupby
from operator import attrgetter
from typing import Any, Literal, NamedTuple, TypeVar

from kernelfeed.catalog.metrics import higher_is_better

POLICY_VERSION = "ranking-v1"

Comparison = Literal["source_native", "strict_exact"]

# It starts with a value and the time of its observation, as a `Contender` does.
Timed = TypeVar("Timed", bound=tuple[Any, ...])


class Contender(NamedTuple):
    """An eligible run. Tuples sort by value, then by age; the digest settles the rest."""

    value: float
    observed_at: datetime
    digest: str
    low: float | None = None
    high: float | None = None


class Interval(NamedTuple):
    """A run's value, with the bounds of its confidence if it has any."""

    value: float
    low: float | None
    high: float | None


def tie_floors(contenders: Iterable[Contender], comparison: Comparison) -> list[float]:
    if comparison == "source_native":
        return native_floors(contender.value for contender in contenders)
    return strict_floors(Interval(each.value, each.low, each.high) for each in contenders)


def native_floors(values: Iterable[float]) -> list[float]:
    """Only runs of equal value tie."""
    return [value for value, _ in groupby(sorted(values))]


def strict_floors(intervals: Iterable[Interval]) -> list[float]:
    """Runs of equal value tie, and so do runs whose intervals all overlap."""
    floors: list[float] = []
    tie_low, tie_high = math.inf, -math.inf
    for value, members in groupby(sorted(intervals, key=attrgetter("value")), attrgetter("value")):
        low, high = _shared_interval(members)
        if low <= tie_high and high >= tie_low:
            tie_low, tie_high = max(tie_low, low), min(tie_high, high)
        else:
            floors.append(value)
            tie_low, tie_high = low, high
    return floors


def _shared_interval(intervals: Iterable[Interval]) -> tuple[float, float]:
    """The highest low and lowest high. A run without an interval overlaps nothing."""
    low, high = -math.inf, math.inf
    for interval in intervals:
        if interval.low is None or interval.high is None:
            return math.inf, -math.inf
        low, high = max(low, interval.low), min(high, interval.high)
    return low, high


def rank_of(value: float, floors: Sequence[float]) -> int:
    return max(1, bisect_right(floors, value))


def record_history(contenders: Iterable[Timed]) -> list[Timed]:
    """The runs that each beat all before them, oldest first. The last one leads the group."""
    records: list[Timed] = []
    # Walking up by value, a run held the record if it came before every run at least as good.
    for contender in sorted(contenders):
        if not records or contender[1] < records[-1][1]:
            records.append(contender)
    return records[::-1]


def improvement(previous: float, current: float, metric: str = "latency") -> float | None:
    """The fraction of the previous value that was gained: 0.25 from 100 ns to 75."""
    gain = current - previous if higher_is_better(metric) else previous - current
    saved = gain / abs(previous) if previous else math.nan
    return saved if math.isfinite(saved) else None
