"""What each plot holds. `templates/parts/plots.html` draws them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from operator import itemgetter
from typing import NamedTuple

from kernelfeed.display.labels import day, duration, result
from kernelfeed.models.runs import Run
from kernelfeed.text import counted, format_measurement
from kernelfeed_api.pages.axes import Axis, count_axis, time_axis, value_axis

MAX_POINTS = 400
# A manifest may hold any number and any date, but an axis must have room around them.
_LARGEST, _SMALLEST = 1e30, 1e-30
_YEARS = range(1970, 9000)


class Point(NamedTuple):
    x: float
    y: float
    title: str = ""
    # Its place in the legend.
    series: int = 0


class Rule(NamedTuple):
    y: float
    label: str


@dataclass(frozen=True)
class Plot:
    summary: str
    x: Axis
    y: Axis
    points: Sequence[Point]
    lines: Sequence[tuple[Point, Point]] = ()
    rule: Rule | None = None
    legend: Sequence[str] = ()


class Bar(NamedTuple):
    label: str
    text: str
    width: float


def samples_plot(samples: Sequence[float], run: Run) -> Plot | None:
    """In the order taken, which shows drift and outliers that a histogram would hide."""
    if not samples or not all(map(plottable, samples)):
        return None
    numbered = list(enumerate(samples, start=1))
    stride = -(-len(samples) // MAX_POINTS)
    extremes = (pick(numbered, key=lambda pair: pair[1]) for pick in (min, max))
    points = [Point(*pair) for pair in sorted({*numbered[::stride], *extremes})]
    rule = None
    if run.primary and run.primary.unit == "ns" and plottable(run.primary.value):
        rule = Rule(run.primary.value, f"{run.primary.statistic}, {result(run)}")
    summary = (
        f"{counted(len(samples), 'sample')} in the order taken, from {duration(min(samples))} "
        f"to {duration(max(samples))}."
    )
    if stride > 1:
        summary += f" One in {stride} is drawn, with the fastest and the slowest."
    values = [point.y for point in points] + ([rule.y] if rule else [])
    y = value_axis("latency", "ns", values)
    return Plot(summary, count_axis("sample", len(samples)), y, points, rule=rule)


def record_plot(records: Sequence[Run], bound: float | None) -> Plot | None:
    """A staircase, whose last step runs on to the edge."""
    points = [
        Point(run.observed_at.timestamp(), run.primary.value, _record_title(run))
        for run in records
        if run.primary and plottable(run.primary.value) and run.observed_at.year in _YEARS
    ]
    primary = records[-1].primary if records else None
    if not points or primary is None:
        return None
    x = time_axis("observed", [point.x for point in points])
    lines = []
    for before, after in pairwise([*points, Point(x.high, points[-1].y)]):
        turn = Point(after.x, before.y)
        lines += [(before, turn), (turn, after)]
    first, last = (format_measurement(p.y, primary.unit) for p in (points[0], points[-1]))
    summary = f"The record has stood at {last} since {day(records[-1].observed_at)}."
    if len(points) > 1:
        moved = "fell" if points[-1].y < points[0].y else "rose"
        summary = (
            f"The record {moved} from {first} on {day(records[0].observed_at)} to {last} on "
            f"{day(records[-1].observed_at)}, in {counted(len(points) - 1, 'step')}."
        )
    rule = Rule(bound, f"hardware bound, {duration(bound)}") if bound else None
    values = [point.y for point in points] + ([rule.y] if rule else [])
    y = value_axis(primary.metric.replace("_", " "), primary.unit, values)
    return Plot(summary, x, y, points, lines, rule)


def bars(values: Mapping[str, float | None], unit: str) -> list[Bar]:
    """Those that have a value, shortest first and from zero. One alone is no comparison."""
    known = {label: value for label, value in values.items() if value and value > 0}
    if len(known) < 2:
        return []
    longest = max(known.values())
    return [
        Bar(label, format_measurement(value, unit), round(max(100 * value / longest, 0.4), 2))
        for label, value in sorted(known.items(), key=itemgetter(1))
    ]


def _record_title(run: Run) -> str:
    return f"{result(run)} by {run.author}, {day(run.observed_at)}"


def plottable(value: float) -> bool:
    return value == 0 or _SMALLEST < abs(value) < _LARGEST
