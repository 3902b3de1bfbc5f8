"""From a file's bytes to text: decompressed, decoded, and with plain line ends."""

import codecs
import io
import json
import os
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path
from typing import cast

from xopen import xopen

from kernelfeed.files.parsed import FREE_EXPANSION_BYTES, MAX_EXPANSION, MAX_FILE_BYTES

_CHUNK = 256 << 10
# pzstd starts with a skippable frame, which xopen does not know.
_PZSTD = b"\x50\x2a\x4d\x18"


class UnreadableError(ValueError):
    """Nothing more can be read from the file. The message is a clause about it."""


def read_text(path: Path, on_read: Callable[[int], None] = lambda _: None) -> Iterator[str]:
    """The text in pieces. A byte that is not UTF-8 becomes a surrogate, to cost only its line.

    `on_read` is told how many of the file's own bytes have been read.
    """
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise UnreadableError(f"it is larger than {MAX_FILE_BYTES >> 30} GiB")
        # Nameless, so that xopen goes by content: browsers unpack a download and keep its `.gz`.
        with os.fdopen(os.open(path, os.O_RDONLY), "rb") as file:
            yield from _decoded(_decompressed(file, on_read))
    except UnicodeError:
        raise UnreadableError("its UTF-16 or UTF-32 text is cut off or damaged") from None
    except OSError as error:
        raise UnreadableError(f"it cannot be read ({error.strerror or error})") from None


def _decompressed(file: io.BufferedReader, on_read: Callable[[int], None]) -> Iterator[bytes]:
    known = "zst" if file.peek(4).startswith(_PZSTD) else None
    stream, size = cast(io.BufferedIOBase, xopen(file, "rb", threads=0, format=known)), 0
    while True:
        try:
            # `read` would drop what came before the damage in a file that is cut off.
            chunk = stream.read1(_CHUNK)
        except Exception as error:  # Each codec raises its own.
            if stream is file:
                raise
            raise UnreadableError(f"its compressed data is cut off or damaged ({error})") from None
        if not chunk:
            return
        size += len(chunk)
        read = file.tell() if file.seekable() else size
        if size > MAX_FILE_BYTES:
            raise UnreadableError(f"it holds more than {MAX_FILE_BYTES >> 30} GiB")
        if size > max(FREE_EXPANSION_BYTES, read * MAX_EXPANSION):
            raise UnreadableError(f"it expands more than {MAX_EXPANSION}-fold")
        on_read(read)
        yield chunk


def _decoded(chunks: Iterator[bytes]) -> Iterator[str]:
    head = next(chunks, b"")
    encoding = json.detect_encoding(head)
    is_utf8 = encoding.startswith("utf-8")
    if head.startswith(b"PK\x03\x04") or (head[257:262] == b"ustar" and b"\0" in head[:257]):
        raise UnreadableError("it is an archive; unpack it first")
    if is_utf8 and b"\0" in head[:1024].partition(b"\n")[0]:
        raise UnreadableError("it is not text")
    decoder = codecs.getincrementaldecoder(encoding)("surrogateescape" if is_utf8 else "strict")
    lines = io.IncrementalNewlineDecoder(decoder, translate=True)
    yield from map(lines.decode, chain([head], chunks))
    yield lines.decode(b"", final=True)
