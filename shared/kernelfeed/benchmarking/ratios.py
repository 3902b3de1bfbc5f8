"""How much slower one kernel is than another, from samples that were taken in pairs."""

import math
from collections.abc import Sequence
from itertools import pairwise
from statistics import fmean, stdev

from kernelfeed.models.bench import Ratio

# Each kernel has a process of its own, and the same code runs a little faster in one process than
# in the next for as long as both live. More samples cannot show that, so it is allowed for.
BETWEEN_PROCESSES = 0.025
_BLOCKS, _T_FOR_BLOCKS = 10, 2.262
_TRIMMED = 0.25


def ratio_of(samples: Sequence[int], baseline: Sequence[int]) -> Ratio:
    centre, error = _estimate(samples, baseline)
    margin = math.hypot(error, BETWEEN_PROCESSES)
    low, high = math.exp(centre - margin), math.exp(centre + margin)
    return Ratio(
        ratio=math.exp(centre),
        confidence95=(low, high),
        difference="faster" if high < 1 else "slower" if low > 1 else "none",
        pairs=len(samples),
    )


def sampling_error(samples: Sequence[int], baseline: Sequence[int]) -> float:
    """The part of the interval's half-width that more samples would narrow."""
    return _estimate(samples, baseline)[1]


def _estimate(samples: Sequence[int], baseline: Sequence[int]) -> tuple[float, float]:
    """Of the log of the ratio. Load slows both of a pair alike, or one by far, which is trimmed.

    Neighbouring pairs are not independent, so the error comes from blocks of them.
    """
    logs = [math.log(max(a, 1) / max(b, 1)) for a, b in zip(samples, baseline, strict=True)]
    edges = [len(logs) * number // _BLOCKS for number in range(_BLOCKS + 1)]
    blocks = [_middle_mean(logs[start:end]) for start, end in pairwise(edges)]
    return _middle_mean(logs), _T_FOR_BLOCKS * stdev(blocks) / math.sqrt(_BLOCKS)


def _middle_mean(values: list[float]) -> float:
    cut = int(len(values) * _TRIMMED)
    return fmean(sorted(values)[cut : len(values) - cut])
