"""Dense ranks and record history of one comparison group. Lower is better.

A tie is an unbroken range of values, so a group's ranks are fully given by the value at which each
tie starts: its floor. Storing floors lets a new leader move every rank with one write.
"""

import math
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from datetime import datetime
from itertools import groupby
from operator import attrgetter
from typing import Literal, NamedTuple

Comparison = Literal["source_native", "strict_exact"]


class Contender(NamedTuple):
    """An eligible run. Tuples sort by value, then by age; the digest settles the rest."""

    value: float
    observed_at: datetime
    digest: str
    low: float | None = None
    high: float | None = None


def tie_floors(contenders: Iterable[Contender], comparison: Comparison) -> list[float]:
    """Runs of equal value always tie. In a strict group, so do runs whose intervals all overlap."""
    if comparison == "source_native":
        return sorted({contender.value for contender in contenders})
    floors: list[float] = []
    tie_low, tie_high = math.inf, -math.inf
    for value, members in groupby(sorted(contenders, key=attrgetter("value")), attrgetter("value")):
        low, high = _shared_interval(members)
        if low <= tie_high and high >= tie_low:
            tie_low, tie_high = max(tie_low, low), min(tie_high, high)
        else:
            floors.append(value)
            tie_low, tie_high = low, high
    return floors


def _shared_interval(contenders: Iterable[Contender]) -> tuple[float, float]:
    """The highest low and lowest high. A run without an interval overlaps nothing."""
    low, high = -math.inf, math.inf
    for contender in contenders:
        if contender.low is None or contender.high is None:
            return math.inf, -math.inf
        low, high = max(low, contender.low), min(high, contender.high)
    return low, high


def rank_of(value: float, floors: Sequence[float]) -> int:
    return max(1, bisect_right(floors, value))


def record_history(contenders: Iterable[Contender]) -> list[Contender]:
    """The runs that each beat all before them, oldest first. The last one leads the group."""
    records: list[Contender] = []
    # Walking up by value, a run held the record if it came before every run at least as good.
    for contender in sorted(contenders):
        if not records or contender.observed_at < records[-1].observed_at:
            records.append(contender)
    return records[::-1]


def improvement(previous: float, current: float) -> float | None:
    """The fraction of the previous value that was saved: 0.25 from 100 to 75."""
    saved = (previous - current) / abs(previous) if previous else math.nan
    return saved if math.isfinite(saved) else None
