"""A file that appears whole or not at all, compressed as its name says."""

import bz2
import gzip
import lzma
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import zstandard

from kernelfeed.errors import KernelfeedError

_COMPRESSORS: dict[str, Callable[[BinaryIO], Any]] = {
    ".gz": lambda file: gzip.GzipFile("", "wb", 6, file),
    ".zst": lambda file: zstandard.ZstdCompressor(write_checksum=True).stream_writer(
        file, write_return_read=True, closefd=False
    ),
    ".xz": partial(lzma.open, mode="wb"),
    ".bz2": partial(bz2.open, mode="wb"),
}


def plain_suffix(path: Path) -> str:
    """`.csv` for `runs.CSV.gz`."""
    return (path.with_suffix("") if path.suffix.lower() in _COMPRESSORS else path).suffix.lower()


@contextmanager
def writing(path: Path) -> Iterator[BinaryIO]:
    """`-` is standard output."""
    if str(path) == "-":
        try:
            yield sys.stdout.buffer
            sys.stdout.buffer.flush()
        except BrokenPipeError:
            # As in `export - | head`. Further up, it would pass for a lost connection.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            raise SystemExit from None
        return
    compress = _COMPRESSORS.get(path.suffix.lower(), nullcontext)
    # A pipe or a device cannot be replaced.
    direct = path.exists() and not path.is_file()
    target = path.resolve()
    temporary = path if direct else target.with_name(f".{target.name[:100]}.{os.getpid()}.partial")
    try:
        with temporary.open("wb") as file:
            with compress(file) as stream:
                yield stream
            file.flush()
            if not direct:
                os.fsync(file.fileno())
                temporary.replace(target)
    except ConnectionError:
        raise
    except OSError as error:
        cause = error.strerror or error
        raise KernelfeedError("NOT_WRITTEN", f"{path} was not written: {cause}.") from None
    finally:
        if not direct and temporary.exists():
            temporary.unlink()
