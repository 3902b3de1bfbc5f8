"""Whether what was sampled has levelled off. A sample maps `(owner, unit)` to an amount."""

from collections import defaultdict
from statistics import median

PERIODS = 6
# The last period is compared with this one. Before it, pools and caches may still be filling.
_SETTLED = 3
# A steady amount wavers by this much, or by this part of itself if that is more.
_LEEWAY = {
    "MB": (2, 0.02),
    "MB stored": (0.25, 0.05),
    "open files": (4, 0.05),
    "threads": (2, 0),
    "processes": (3, 0),
    "connections": (3, 0),
    "keys": (4, 0),
    "entries": (10, 0.1),
}


def by_period(samples):
    """Each measure's median in each period, so that a burst does not count. Absent is zero."""
    cuts = [len(samples) * period // PERIODS for period in range(PERIODS + 1)]
    periods = [samples[cuts[period] : cuts[period + 1]] for period in range(PERIODS)]
    measures = sorted({key for sample in samples for key in sample}, key=lambda key: key[::-1])
    return {
        measure: [median(sample.get(measure, 0) for sample in period) for period in periods]
        for measure in measures
    }


def still_growing(medians):
    for (owner, unit), amounts in medians.items():
        settled, last = amounts[_SETTLED], amounts[-1]
        least, part = _LEEWAY[unit]
        if last - settled > max(least, settled * part):
            yield f"{owner} is still growing, from {settled:.1f} to {last:.1f} {unit}"


def table(medians):
    """A row for each measure that moved, and then a line for each unit of those that did not."""
    rows, unmoved = [], defaultdict(list)
    for (owner, unit), amounts in medians.items():
        cells = [f"{amount:8.{1 if 'MB' in unit else 0}f}" for amount in amounts]
        if len(set(cells)) == 1:
            unmoved[unit].append(f"{owner} {cells[0].strip()}")
        else:
            rows.append(f"{owner}, {unit}".ljust(32) + "".join(cells))
    rows += [f"unmoved {unit}: {', '.join(owners)}" for unit, owners in unmoved.items()]
    return "\n".join(rows)
