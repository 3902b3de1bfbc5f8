"""One worker for each GPU: two would spoil each other's timings."""

import errno
import socket
from collections.abc import Iterator
from contextlib import contextmanager

from kernelfeed.errors import ConflictError


@contextmanager
def reserved(gpu_uuid: str | None) -> Iterator[None]:
    """An abstract socket's name needs no file, and is free again however its holder dies.

    A GPU's number would not do: it depends on each process's variables, and on its container.
    """
    if gpu_uuid is None:
        yield
        return
    with socket.socket(socket.AF_UNIX) as name:
        try:
            name.bind(f"\0kernelfeed-{gpu_uuid}")
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise
            raise ConflictError(
                "DEVICE_IN_USE",
                f"Another worker has {gpu_uuid}. Choose a GPU with --device cuda:N.",
            ) from None
        yield
