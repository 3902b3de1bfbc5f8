"""Axes with round ticks. Places are percentages, so a plot fits any width at one size of text."""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from kernelfeed.text import NANOSECONDS

_TICKS = 5
_LOGARITHMIC_FROM = 20
_TIME_UNITS = (("s", 1e9), ("ms", 1e6), ("µs", 1e3), ("ns", 1))
_MINUTE, _HOUR, _DAY = 60, 3600, 86400
_CLOCK_STEPS = {_MINUTE: (1, 2, 5, 10, 15, 30), _HOUR: (1, 2, 3, 6, 12)}
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Axis:
    label: str
    low: float
    high: float
    ticks: list[tuple[float, str]]
    scale: Callable[[float], float] = float

    def place(self, value: float) -> float:
        low, high = self.scale(self.low), self.scale(self.high)
        return round(100 * (self.scale(value) - low) / (high - low), 2)


def value_axis(name: str, unit: str, values: Collection[float]) -> Axis:
    low, high = min(values), max(values)
    logarithmic = low > 0 and high / low >= _LOGARITHMIC_FROM
    size = 1.0
    if given := NANOSECONDS.get(unit):
        typical = given * (low if logarithmic else high)
        unit, shown = next((pair for pair in _TIME_UNITS if typical >= pair[1]), _TIME_UNITS[-1])
        size = shown / given
    ticks = _powers(low, high) if logarithmic else _round_steps(low, high)
    figures = [tick / size for tick in ticks]
    labels = [f"{each:,.10g}" for each in figures] if logarithmic else _linear_labels(figures)
    return Axis(
        label=f"{name} ({unit}{', log scale' if logarithmic else ''})",
        low=ticks[0],
        high=ticks[-1],
        ticks=list(zip(ticks, labels, strict=True)),
        scale=math.log if logarithmic else float,
    )


def size_axis(name: str, sizes: Collection[float]) -> Axis:
    """Its figures are short, so that they fit side by side on a phone."""
    low, high = min(sizes), max(sizes)
    logarithmic = high / low >= _LOGARITHMIC_FROM
    ticks = _powers(low, high) if logarithmic else _round_steps(low, high)
    labelled = [(tick, _abbreviated(tick)) for tick in ticks]
    label = f"{name} (log scale)" if logarithmic else name
    return Axis(label, ticks[0], ticks[-1], labelled, math.log if logarithmic else float)


def _abbreviated(size: float) -> str:
    thousands = min(int(math.log10(max(size, 1)) + 1e-9) // 3, 4)
    return f"{size / 1000**thousands:g}{' kMGT'[thousands].strip()}"


def count_axis(name: str, count: int) -> Axis:
    ticks = [tick for tick in _round_steps(0, max(count, _TICKS)) if tick <= count + 1]
    return Axis(name, 0, count + 1, [(tick, f"{tick:,.0f}") for tick in ticks])


def time_axis(name: str, seconds: Collection[float]) -> Axis:
    """`seconds` are Unix times."""
    extent = max(seconds) - min(seconds)
    margin = max(0.04 * extent, _MINUTE) if extent else 2 * _DAY
    low, high = min(seconds) - margin, max(seconds) + margin
    rough = (high - low) / (_TICKS - 1)
    whole = _DAY if rough > _DAY / 2 else _HOUR if rough > _HOUR / 2 else _MINUTE
    step = whole * _clock_step(math.ceil(rough / whole), whole)
    first, last = (_EPOCH + timedelta(seconds=each) for each in (min(seconds), max(seconds)))
    if whole != _DAY:
        pattern, span = "%H:%M", f"from {first:%Y-%m-%d}, UTC"
    elif rough > 90 * _DAY:
        pattern, span = "%b %Y", "UTC"
    else:
        pattern, span = "%b %-d", "–".join(map(str, sorted({first.year, last.year})))
    ticks = [
        (float(tick), f"{_EPOCH + timedelta(seconds=tick):{pattern}}")
        for tick in range(math.ceil(low / step) * step, math.ceil(high), step)
    ]
    return Axis(f"{name} ({span})", low, high, ticks)


def _clock_step(least: int, unit: int) -> int:
    """Steps that divide the hour or the day fall on the times that a clock marks."""
    return next((step for step in _CLOCK_STEPS.get(unit, ()) if step >= least), least)


def _linear_labels(ticks: list[float]) -> list[str]:
    """All with as many decimals as the step needs: 5.9, 6.0, 6.1."""
    decimals = max(0, -math.floor(math.log10(ticks[1] - ticks[0]) + 1e-6))
    return [f"{tick:,.{decimals}f}" for tick in ticks]


def _round_steps(low: float, high: float) -> list[float]:
    if math.isclose(low, high, rel_tol=1e-6, abs_tol=1e-12):
        margin = max(abs(low) * 0.1, 1e-6)
        low, high = low - margin, high + margin
    rough = (high - low) / _TICKS
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(power * factor for factor in (1, 2, 5, 10, 20) if power * factor >= rough)
    return [n * step for n in range(math.floor(low / step), math.ceil(high / step) + 1)]


def _powers(low: float, high: float) -> list[float]:
    first, last = math.floor(math.log10(low)), math.ceil(math.log10(high))
    if last - first > 3:
        step = math.ceil((last - first) / _TICKS)
        return [10.0**n for n in range(first, last + step, step)]
    marks = [factor * 10.0**n for n in range(first - 1, last + 1) for factor in (1, 3)]
    below, above = max(m for m in marks if m <= low), min(m for m in marks if m >= high)
    return [mark for mark in marks if below <= mark <= above]
