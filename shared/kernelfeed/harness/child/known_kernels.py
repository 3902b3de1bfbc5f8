"""Kernels whose length is known, timed by our timer and by torch's own."""

import time
from collections.abc import Callable, Iterator

import torch

from kernelfeed.harness.child.timers import TIMERS
from kernelfeed.harness.child.wire import Message

Kernel = Callable[[], object]

_LENGTHS_NS = (50_000, 500_000, 2_000_000)
# Load only ever adds time, so the least of these is what the timer says of the kernel itself.
_TRIES = 30
_BACK_TO_BACK, _CALIBRATION_CYCLES = 20, 20_000_000


def time_known_kernels(device: torch.device, timer: str) -> list[Message]:
    ours, readings = TIMERS[timer](device), []
    theirs = _by_benchmark if device.type == "cpu" else _by_events
    for name, known_ns, kernel, plain in _on_cpu() if device.type == "cpu" else _on_gpu(device):
        own, torchs = [], []
        for _ in range(_TRIES):
            ours.prepare()
            own.append(ours.time(kernel, ())[0])
            torchs.append(theirs(plain))
        readings.append(
            {"kernel": name, "known_ns": known_ns, "ours_ns": min(own), "torch_ns": min(torchs)}
        )
    return readings


def _on_cpu() -> Iterator[tuple[str, int, Kernel, Kernel]]:
    for length in _LENGTHS_NS:

        def spin(length: int = length) -> None:
            # By the time of day, which is not the clock that either timer reads.
            end = time.time_ns() + length
            while time.time_ns() < end:
                pass

        yield "a spin", length, spin, spin


def _on_gpu(device: torch.device) -> Iterator[tuple[str, int, Kernel, Kernel]]:
    """A spin takes a number of cycles, whose length the host's clock measures over a long one."""

    def spin(cycles: int) -> Kernel:
        return lambda: torch.cuda._sleep(cycles)  # type: ignore[no-untyped-call]

    def by_the_host(kernel: Kernel) -> int:
        torch.cuda.synchronize(device)
        start = time.perf_counter_ns()
        kernel()
        torch.cuda.synchronize(device)
        return time.perf_counter_ns() - start

    cycle_ns = min(by_the_host(spin(_CALIBRATION_CYCLES)) for _ in range(_TRIES))
    kernels = {ns: spin(ns * _CALIBRATION_CYCLES // cycle_ns) for ns in _LENGTHS_NS}
    for length, kernel in kernels.items():
        yield "a spin", length, kernel, kernel
    side, longest = torch.cuda.Stream(device), _LENGTHS_NS[-1]  # type: ignore[no-untyped-call]

    def aside() -> None:
        with torch.cuda.stream(side):
            kernels[longest]()

    yield "a spin on another stream", longest, aside, kernels[longest]


def _by_benchmark(kernel: Kernel) -> int:
    from torch.utils.benchmark import Timer

    return round(Timer("kernel()", globals={"kernel": kernel}).timeit(1).median * 1e9)


def _by_events(kernel: Kernel) -> int:
    """Back to back, behind one more, so that no launch is waited for."""
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))  # type: ignore[no-untyped-call]
    kernel()
    start.record()
    for _ in range(_BACK_TO_BACK):
        kernel()
    end.record()
    end.synchronize()
    return round(float(start.elapsed_time(end)) * 1e6 / _BACK_TO_BACK)
