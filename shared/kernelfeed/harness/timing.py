"""From samples to a latency, and whether to believe them."""

from collections.abc import Sequence

import numpy as np

from kernelfeed.harness.machine import Machine
from kernelfeed.manifests.run import Latency

_STRETCHES, _SHORTEST_STRETCH, _RESAMPLES = 50, 10, 2000
# More than any one core can load and store, even from its first cache.
_CPU_BYTES_PER_NS = 1000
# Used when NVML does not give the bus: above the memory of any GPU so far.
_GPU_BYTES_PER_NS = 25_000
_ROUND_TRIP_SLACK_NS = 1_000_000


def summarize(samples: Sequence[int]) -> Latency:
    values = np.array(samples)
    median = np.median(values)
    low, high = _interval(values)
    figures = {
        "median": median,
        "mean": values.mean(),
        "p05": np.percentile(values, 5),
        "p95": np.percentile(values, 95),
        "minimum": values.min(),
        "maximum": values.max(),
        "mad": np.median(np.abs(values - median)),
    }
    interval = [round(min(low, median)), round(max(high, median))]
    return Latency.model_validate(
        {name: round(float(value)) for name, value in figures.items()} | {"confidence95": interval}
    )


def _interval(values: np.ndarray) -> tuple[float, float]:
    """A bootstrap of the median, in which each resample is drawn from one short stretch of time.

    A shared machine is slow for a while and then fast for a while, and the next rerun may meet any
    of those spells throughout. Pooling them gives an interval that most reruns fall outside.
    """
    count = min(max(len(values) // _SHORTEST_STRETCH, 1), _STRETCHES)
    # Seeded, so that anyone can work the interval out again from the raw samples.
    random = np.random.default_rng(0)
    medians = [
        np.median(random.choice(stretch, (_RESAMPLES // count, len(stretch))), axis=1)
        for stretch in np.array_split(values, count)
    ]
    low, high = np.percentile(medians, [2.5, 97.5])
    return float(low), float(high)


def is_implausible(median_ns: int, input_bytes: int, output_bytes: int, machine: Machine) -> bool:
    """Inputs count only up to the outputs' size, since a gather reads little of its table."""
    moved = output_bytes + min(input_bytes, output_bytes)
    if machine.gpu is None:
        return median_ns * _CPU_BYTES_PER_NS < moved
    # What is written may still be in L2 when the kernel ends.
    moved -= min(output_bytes, machine.gpu.l2_bytes)
    return median_ns * (machine.driver.bytes_per_ns or _GPU_BYTES_PER_NS) < moved


def contradicts_clock(
    samples: Sequence[int], round_trips: Sequence[int], pings: Sequence[int], output_bytes: int
) -> bool:
    """Whether even the quickest call took far longer, by our clock, than the kernel's timer says.

    A busy machine must never make an honest kernel look like a cheat. The slack therefore covers
    the copy of the outputs, and grows with the time that an idle process takes to answer.
    """
    slack = _ROUND_TRIP_SLACK_NS + 4 * np.median(pings) + output_bytes
    return bool(min(round_trips) > 2 * np.median(samples) + slack)
