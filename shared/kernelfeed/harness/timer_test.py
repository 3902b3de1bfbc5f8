"""Whether this machine's timer can be believed. A worker whose timer cannot takes no jobs."""

from collections.abc import Sequence

from pydantic import computed_field

from kernelfeed.errors import KernelfeedError
from kernelfeed.models.base import Model
from kernelfeed.text import format_measurement

# As much as a verdict allows a claim, and what each timer is known to add to a kernel.
_TOLERANCE = 0.10
_OVERHEAD_NS = {"cupti": 5_000, "perf_counter": 10_000, "cuda_events": 40_000}


class Reading(Model):
    timer: str
    kernel: str
    known_ns: int
    ours_ns: int
    torch_ns: int

    @computed_field  # type: ignore[prop-decorator]
    @property
    def agrees(self) -> bool:
        overhead = _OVERHEAD_NS[self.timer]
        return all(
            abs(self.ours_ns - other) <= other * _TOLERANCE + overhead
            for other in (self.known_ns, self.torch_ns)
        )

    def __str__(self) -> str:
        known, ours, torchs = (
            format_measurement(ns, "ns") for ns in (self.known_ns, self.ours_ns, self.torch_ns)
        )
        return (
            f"{self.kernel} of {known} took {ours} by {self.timer}, and {torchs} by torch's timer"
        )


def require_agreement(readings: Sequence[Reading]) -> None:
    if wrong := [reading for reading in readings if not reading.agrees]:
        raise KernelfeedError(
            "BAD_TIMER",
            f"The timer cannot be trusted here: {wrong[0]}. Stop whatever else uses the device, "
            "and run `kernelfeed doctor --self-test`.",
        )
