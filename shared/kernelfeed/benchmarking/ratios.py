"""How much slower one kernel is than another, from samples that were taken in pairs."""

import math
from collections.abc import Sequence
from itertools import pairwise
from statistics import fmean, stdev

from kernelfeed.models.bench import Ratio

# Each kernel has a process of its own, and the same code runs a little faster in one process than
# in the next for as long as both live. More samples cannot show that, so it is allowed for.
BETWEEN_PROCESSES = 0.035
_BLOCKS, _T_FOR_BLOCKS = 10, 2.262


def ratio_of(samples: Sequence[int], baseline: Sequence[int]) -> Ratio:
    centre, error = _estimate(samples, baseline)
    margin = math.hypot(error, BETWEEN_PROCESSES)
    low, high = math.exp(centre - margin), math.exp(centre + margin)
    return Ratio(
        ratio=math.exp(centre),
        confidence95=(low, high),
        difference="faster" if high < 1 else "slower" if low > 1 else "none",
        pairs=min(len(samples), len(baseline)),
    )


def sampling_error(samples: Sequence[int], baseline: Sequence[int]) -> float:
    """The part of the interval's half-width that more samples would narrow."""
    return _estimate(samples, baseline)[1]


def _estimate(samples: Sequence[int], baseline: Sequence[int]) -> tuple[float, float]:
    """Of the log of the ratio, from blocks of rounds: within one, both met the same machine."""
    pairs = min(len(samples), len(baseline))
    edges = pairwise(pairs * number // _BLOCKS for number in range(_BLOCKS + 1))
    logs = [_faster_half(samples[a:b]) - _faster_half(baseline[a:b]) for a, b in edges]
    return fmean(logs), _T_FOR_BLOCKS * stdev(logs) / math.sqrt(_BLOCKS)


def _faster_half(samples: Sequence[int]) -> float:
    """Load only ever adds time, so these calls say the most about the kernel."""
    return fmean(math.log(max(ns, 1)) for ns in sorted(samples)[: (len(samples) + 1) // 2])
