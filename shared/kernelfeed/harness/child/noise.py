"""What moves a time on a CPU and is not the kernel's doing: the heap's layout, and other load."""

import os
import random
from contextlib import suppress

import torch

_BLOCKS = 32
_SMALLEST, _LARGEST = 14, 22
# More than the blocks ever take. Written once, so that no timed call meets a new page.
_TOUCHED_BYTES = 64 << 20


class Layout:
    """Left alone, a process puts a kernel's tensors in the same few places for as long as it lives.

    How those fall in the caches can make the same code a third slower than in the next process.
    """

    def __init__(self) -> None:
        self._blocks: list[torch.Tensor] = []
        # Its own, since a kernel may seed the module's.
        self._random = random.Random()

    def shuffle(self) -> None:
        if not self._blocks:
            torch.zeros(_TOUCHED_BYTES, dtype=torch.uint8, device="cpu")
        for _ in range(2):
            size = int(2 ** self._random.uniform(_SMALLEST, _LARGEST))
            self._blocks.append(torch.empty(size, dtype=torch.uint8, device="cpu"))
            if len(self._blocks) > _BLOCKS:
                del self._blocks[self._random.randrange(_BLOCKS)]


class RunQueue:
    """How long this thread has been ready to run while others had the cores. Sleep is not that."""

    def __init__(self) -> None:
        self._file: int | None = None
        # Not every Linux keeps it.
        with suppress(OSError):
            self._file = os.open("/proc/thread-self/schedstat", os.O_RDONLY)

    def waited_ns(self) -> int:
        return int(os.pread(self._file, 100, 0).split()[1]) if self._file else 0
