"""Sandboxes that are started ahead of need, since each spends a second or more importing torch.

One that waits has run nobody's code. It is handed out once, and never taken back.
"""

import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from kernelfeed.errors import KernelfeedError
from kernelfeed.harness.sandbox.confinement import Confinement
from kernelfeed.harness.sandbox.process import Sandboxed

_STEADY = {
    # More threads would make a time depend on what else the machine is doing.
    "OMP_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    # torch.compile would otherwise keep a pool of processes, which looks like cheating.
    "TORCHINDUCTOR_COMPILE_THREADS": "1",
    # By default glibc returns freed memory or keeps it according to a process's history, and page
    # faults then make the same kernel several times slower in one process than in the next.
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": str(1 << 30),
    "PYTHONHASHSEED": "0",
}
# The last job's result is on its way first, and it may need the same cores.
_REFILL_AFTER = 0.5


def started(role: str, within: Confinement) -> Sandboxed:
    interpreter = {"TRITON_INTERPRET": "1"} if within.device == "cpu" else {}
    return Sandboxed(role, within, _STEADY | interpreter).start()


class Standby:
    """A reference's sandbox, and some for solutions."""

    def __init__(self, solutions: int) -> None:
        self._wanted = Counter(reference=1, solution=solutions)
        self._waiting: list[Sandboxed] = []
        self._lock, self._in_use = threading.Lock(), threading.Event()
        # A sandbox dies with the thread that started it, so this one stays.
        self._starter = ThreadPoolExecutor(1, "standby")

    def fill(self, within: Confinement) -> None:
        self._in_use.clear()
        self._starter.submit(self._fill, within, 0).result()

    def refill(self, within: Confinement) -> None:
        """Call it between jobs: loading torch would disturb what is being timed."""
        self._in_use.clear()
        with suppress(RuntimeError):
            self._starter.submit(self._fill, within, _REFILL_AFTER)

    def peek(self) -> Sandboxed | None:
        """One to ask our own questions of, which stays here."""
        return self._waiting[0] if self._waiting else None

    def take(self, role: str, within: Confinement) -> Sandboxed:
        self._in_use.set()
        with self._lock:
            self._drop_unfit(within)
            sandbox = next((each for each in self._waiting if each.role == role), None)
            if sandbox is None:
                return started(role, within)
            self._waiting.remove(sandbox)
        return sandbox.held_to(within)

    def close(self) -> None:
        self._in_use.set()
        with self._lock:
            while self._waiting:
                self._waiting.pop().close()
        self._starter.shutdown()

    def _fill(self, within: Confinement, delay: float) -> None:
        self._in_use.wait(delay)
        # Whatever keeps one from starting is met again, and named, when one is needed.
        with self._lock, suppress(KernelfeedError, OSError):
            if not self._in_use.is_set():
                self._drop_unfit(within)
                for role in (self._wanted - Counter(s.role for s in self._waiting)).elements():
                    self._waiting.append(started(role, within))

    def _drop_unfit(self, within: Confinement) -> None:
        """One may have been ended while it waited, as by Linux when memory ran out."""
        for sandbox in [each for each in self._waiting if not each.can_serve(within)]:
            self._waiting.remove(sandbox)
            sandbox.close()
