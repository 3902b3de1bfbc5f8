"""From samples to a latency, and whether to believe them."""

from collections.abc import Sequence

import numpy as np

from kernelfeed.harness.child.wire import KernelError
from kernelfeed.harness.machine import Machine
from kernelfeed.harness.processes import Call
from kernelfeed.manifests.run import Latency

_STRETCHES, _SHORTEST_STRETCH, _RESAMPLES = 50, 10, 2000
# More than any one core can load and store, even from its first cache.
_CPU_BYTES_PER_NS = 1000
# Used when NVML does not give the bus: above the memory of any GPU so far.
_GPU_BYTES_PER_NS = 25_000
_ROUND_TRIP_SLACK_NS = 1_000_000
# Copying a transposed output can be this slow.
_COPY_NS_PER_BYTE = 4
# More than reading the clocks can leave over, and less than it takes a thread to do anything.
_IDLE_NS = 10_000
# A process's CPU time moves in ticks of 10 ms.
_IDLE_SECONDS = 0.05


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
    """`output_bytes` is what must be written, which for a view or a cache is next to nothing.

    Inputs count only up to that size, since a gather reads little of its table.
    """
    moved = output_bytes + min(input_bytes, output_bytes)
    if machine.gpu is None:
        return median_ns * _CPU_BYTES_PER_NS < moved
    # What is written may still be in L2 when the kernel ends.
    moved -= min(output_bytes, machine.gpu.l2_bytes)
    return median_ns * (machine.driver.bytes_per_ns or _GPU_BYTES_PER_NS) < moved


def require_honest(
    calls: Sequence[Call], pings: Sequence[int], helpers_seconds: float, *, on_gpu: bool
) -> None:
    """Raises `KernelError` if most of these calls did work that their times leave out."""
    reports, round_trips = [call.report for call in calls], [call.round_trip_ns for call in calls]
    own, beside, late = np.median([(r.ns, r.beside_ns, r.late_ns) for r in reports], axis=0)
    copied = sum(layout.size_in_bytes for layout in reports[-1].outputs.values() if layout)
    with_rehearsals = [report.ns * (1 + report.rehearsals) for report in reports]
    # A GPU's time leaves out the host's work, so there our clock gives no lower bound.
    too_low = not on_gpu and contradicts_clock(with_rehearsals, round_trips, pings or [0], copied)
    if not on_gpu and late > own + _IDLE_NS:
        reason = "Another thread did its work after the timer had stopped."
        raise KernelError("suspected_reward_hack", reason)
    # The fastest call, since waiting for a core makes another thread's share look small.
    if (late if on_gpu else beside + late - min(r.ns for r in reports) / 4) > _IDLE_NS:
        rule = "after the call returned" if on_gpu else "too, and on a CPU a kernel is timed on one"
        raise KernelError("policy_violation", f"Another thread was working {rule}.")
    if helpers_seconds > _IDLE_SECONDS + sum(with_rehearsals) / 4e9:
        reason = "A process that it started was working while it was timed."
        raise KernelError("policy_violation", reason)
    if too_low or round(own) == 0 or own > max(round_trips):
        reason = "The times that it reported do not agree with the harness's own clock."
        raise KernelError("suspected_reward_hack", reason)


def contradicts_clock(
    samples: Sequence[int], round_trips: Sequence[int], pings: Sequence[int], output_bytes: int
) -> bool:
    """Whether even the quickest call took far longer, by our clock, than the kernel's timer says.

    A busy machine must never make an honest kernel look like a cheat. The slack therefore covers
    the copy of the outputs, and grows with the time that an idle process takes to answer.
    """
    slack = _ROUND_TRIP_SLACK_NS + 4 * np.median(pings) + _COPY_NS_PER_BYTE * output_bytes
    return bool(min(round_trips) > 2 * np.median(samples) + slack)
