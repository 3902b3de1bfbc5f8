"""The three ways to time one call. Each has the name that it has in a protocol manifest."""

import ctypes
from collections.abc import Callable, Iterable, Sequence
from time import perf_counter_ns
from typing import Any, NamedTuple

import torch

from kernelfeed.harness.child.wire import KernelError

Kernel = Callable[..., object]
_CUPTI_BUFFER_BYTES = 8 << 20
_CUPTI_FLUSH_FORCED = 1


class Activity(NamedTuple):
    name: str
    start: int
    end: int
    # Counts up with each call into CUDA.
    launch: int = 0


def span(activities: Iterable[Activity]) -> int:
    """From the first start to the last end, whichever streams they ran on."""
    # CUPTI writes zeros for a time that it could not collect.
    timed = [activity for activity in activities if 0 < activity.start <= activity.end]
    if not timed:
        raise KernelError("incomplete_evidence", "The call did no work on the GPU to be timed.")
    return max(activity.end for activity in timed) - min(activity.start for activity in timed)


def after_the_first(activities: Sequence[Activity]) -> list[Activity]:
    """Without the flush, which was launched first. Another stream's work may have begun sooner."""
    first = min((activity.launch for activity in activities), default=0)
    return [activity for activity in activities if activity.launch != first]


class WallClock:
    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._flushes = self._waits = True

    def follow(self, *, flushes: bool, waits: bool) -> None:
        """Whether to flush L2 before a call on a GPU, and whether to wait until that is done."""
        self._flushes, self._waits = flushes, waits

    def prepare(self) -> None:
        """Called once the arguments are in place."""

    def time(self, kernel: Kernel, arguments: Sequence[object]) -> tuple[int, object]:
        start = perf_counter_ns()
        result = kernel(*arguments)
        return perf_counter_ns() - start, result

    def launched(self) -> list[str]:
        """What the last call ran on the GPU, if this timer can tell."""
        return []


class _ColdCache(WallClock):
    def __init__(self, device: torch.device) -> None:
        super().__init__(device)
        size = 2 * torch.cuda.get_device_properties(device).L2_cache_size
        self._scratch = torch.empty(size, dtype=torch.uint8, device=device)
        self._driver = ctypes.CDLL("libcuda.so.1")

    def prepare(self) -> None:
        torch.cuda.synchronize(self._device)
        # Lines marked as persisting would outlast the flush. Before Ampere there are none, and
        # the call only returns an error code.
        self._driver.cuCtxResetPersistingL2Cache()
        if self._flushes and self._waits:
            self._scratch.zero_()
        torch.cuda.synchronize(self._device)

    def _queue_flush(self) -> bool:
        """The call's launches then wait behind it, which hides the gaps between them."""
        if self._flushes and not self._waits:
            self._scratch.zero_()
        return self._flushes and not self._waits


class CudaEvents(_ColdCache):
    def time(self, kernel: Kernel, arguments: Sequence[object]) -> tuple[int, object]:
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))  # type: ignore[no-untyped-call]
        stream = torch.cuda.current_stream(self._device)
        is_queued = self._queue_flush()
        start.record(stream)
        if not is_queued:
            start.synchronize()
        result = kernel(*arguments)
        # An event sees only its own stream, so wait for them all first. That adds microseconds.
        torch.cuda.synchronize(self._device)
        end.record(stream)
        end.synchronize()
        return round(start.elapsed_time(end) * 1e6), result


class Cupti(_ColdCache):
    """The device is idle before and after a call, so all in between is its work, or the flush."""

    def __init__(self, device: torch.device) -> None:
        from cupti import cupti

        super().__init__(device)
        self._cupti = cupti
        self._activities: list[Activity] = []
        self._names: list[str] = []
        kinds = cupti.ActivityKind
        self._kinds = {
            kinds.CONCURRENT_KERNEL: None,
            kinds.MEMCPY: "memcpy",
            kinds.MEMSET: "memset",
        }
        cupti.activity_register_callbacks(lambda: (_CUPTI_BUFFER_BYTES, 0), self._collect)
        for kind in self._kinds:
            cupti.activity_enable(kind)

    def _collect(self, records: Iterable[Any]) -> None:
        for record in records:
            if record.kind in self._kinds:
                name = self._kinds[record.kind] or record.name
                self._activities.append(
                    Activity(name, record.start, record.end, record.correlation_id)
                )

    def prepare(self) -> None:
        super().prepare()
        self._cupti.activity_flush_all(_CUPTI_FLUSH_FORCED)
        self._activities.clear()

    def time(self, kernel: Kernel, arguments: Sequence[object]) -> tuple[int, object]:
        is_queued = self._queue_flush()
        result = kernel(*arguments)
        torch.cuda.synchronize(self._device)
        self._cupti.activity_flush_all(_CUPTI_FLUSH_FORCED)
        activities = after_the_first(self._activities) if is_queued else self._activities
        self._names = sorted({activity.name for activity in activities})
        return span(activities), result

    def launched(self) -> list[str]:
        return [name[:200] for name in self._names[:100]]


TIMERS = {"perf_counter": WallClock, "cuda_events": CudaEvents, "cupti": Cupti}
