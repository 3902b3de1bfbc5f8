"""One worker for each GPU: two would spoil each other's timings."""

import errno
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager

from kernelfeed.errors import ConflictError


@contextmanager
def reserved(device: str) -> Iterator[None]:
    """An abstract socket's name needs no file, and is free again however its holder dies."""
    if device == "cpu":
        yield
        return
    index = int(device.partition(":")[2] or 0)
    visible = [name.strip() for name in os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")]
    gpu = visible[index] if index < len(visible) and visible[index] else str(index)
    with socket.socket(socket.AF_UNIX) as name:
        try:
            name.bind(f"\0kernelfeed-gpu-{gpu}")
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise
            raise ConflictError(
                "DEVICE_IN_USE", f"Another worker has GPU {gpu}. Choose one with --device cuda:N."
            ) from None
        yield
