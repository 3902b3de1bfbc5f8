"""An operation's leaders across its groups: time against size, and who wins where."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from kernelfeed.catalog.search.cases import Signature, Workload
from kernelfeed.display.labels import result
from kernelfeed.models.groups import Group
from kernelfeed.models.runs import Run
from kernelfeed.text import NANOSECONDS, counted
from kernelfeed_api.pages.axes import size_axis, value_axis
from kernelfeed_api.pages.plots import Plot, Point, plottable

_SERIES = 4


class LedGroup(NamedTuple):
    group: Group
    leader: Run
    workload: Workload
    signature: Signature

    @property
    def case(self) -> str:
        return self.workload.summary(self.signature)


class Winner(NamedTuple):
    """A kernel, and the groups that it leads on one GPU."""

    gpu: str
    author: str
    implementation: str
    led: list[LedGroup]


def winners(led: Sequence[LedGroup]) -> list[Winner]:
    found = defaultdict(list)
    for each in sorted(led, key=lambda each: list(each.workload.sizes(each.signature).values())):
        found[each.group.gpu, each.leader.author, each.leader.implementation].append(each)
    places = sorted(found, key=lambda place: (place[0], -len(found[place])))
    return [Winner(*place, found[place]) for place in places]


def conditions_of(group: Group) -> tuple[str, ...]:
    """What groups share if they differ only in their case."""
    return group.operation_digest, group.protocol_digest, group.environment_digest, group.metric


def scaling_plot(led: Sequence[LedGroup], labels: Mapping[tuple[str, ...], str]) -> Plot | None:
    """Points, and no line between them: a size that was not measured has no time."""
    series = defaultdict(list)
    for each in led:
        primary = each.leader.primary
        if (
            primary
            and primary.unit in NANOSECONDS
            and plottable(primary.value)
            and not each.workload.is_suite
        ):
            series[conditions_of(each.group)].append(each)
    largest = sorted(series, key=lambda conditions: -len(series[conditions]))[:_SERIES]
    sizes = {e.group.key: e.workload.sizes(e.signature) for c in largest for e in series[c]}
    axes = {axis for each in sizes.values() for axis in each}
    varying = [axis for axis in axes if len({each.get(axis) for each in sizes.values()}) > 1]
    points = []
    for number, conditions in enumerate(largest):
        for each in series[conditions]:
            elements = sum(map(math.prod, each.workload.shapes.values()))
            size = sizes[each.group.key].get(varying[0], 0) if len(varying) == 1 else elements
            if each.leader.primary and size > 0 and plottable(size):
                time = each.leader.primary.value * NANOSECONDS[each.leader.primary.unit]
                title = f"{result(each.leader)} by {each.leader.author}, at {each.case}"
                points.append(Point(size, time, title, number))
    if len({point.x for point in points}) < 2:
        return None
    name = varying[0] if len(varying) == 1 else "elements of input"
    summary = f"The leading time of {counted(len(points), 'group')}, against {name}."
    if len(series) > 1:
        summary += " Each colour has its own conditions, so colours do not compete."
    return Plot(
        summary,
        size_axis(name, [point.x for point in points]),
        value_axis("time", "ns", [point.y for point in points]),
        points,
        legend=[labels[conditions] for conditions in largest],
    )
