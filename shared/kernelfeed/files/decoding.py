"""From a file's bytes to text: decompressed, decoded, and with plain line ends."""

import bz2
import codecs
import gzip
import io
import lzma
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO

import zstandard

from kernelfeed.files.limits import FREE_EXPANSION_BYTES, MAX_EXPANSION, MAX_FILE_BYTES

_CHUNK = 256 << 10
# zstd expands at most about 32,000-fold, so this much input gives at most 32 MiB.
_ZSTD_STEP = 1 << 10
_BROKEN = (EOFError, zlib.error, lzma.LZMAError, zstandard.ZstdError, gzip.BadGzipFile)
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)


class UnreadableError(ValueError):
    """Nothing more can be read from the file. The message is a clause about it."""


def read_text(path: Path, on_read: Callable[[int], None] = lambda _: None) -> Iterator[str]:
    """The text in pieces. A byte that is not UTF-8 becomes a surrogate, to cost only its line.

    `on_read` is told how many of the file's own bytes have been read.
    """
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise UnreadableError(f"it is larger than {MAX_FILE_BYTES >> 30} GiB")
        with path.open("rb") as file:
            yield from _decoded(_limited(file, on_read))
    except _BROKEN as error:
        raise UnreadableError(f"its compressed data is cut off or damaged ({error})") from None
    except UnicodeError:
        raise UnreadableError("its UTF-16 or UTF-32 text is cut off or damaged") from None
    except OSError as error:
        raise UnreadableError(f"it cannot be read ({error.strerror or error})") from None


def _limited(file: io.BufferedReader, on_read: Callable[[int], None]) -> Iterator[bytes]:
    size = 0
    for chunk in _decompressed(file):
        size += len(chunk)
        read = file.tell() if file.seekable() else size
        if size > MAX_FILE_BYTES:
            raise UnreadableError(f"it holds more than {MAX_FILE_BYTES >> 30} GiB")
        if size > max(FREE_EXPANSION_BYTES, read * MAX_EXPANSION):
            raise UnreadableError(f"it expands more than {MAX_EXPANSION}-fold")
        on_read(read)
        yield chunk


def _decompressed(file: io.BufferedReader) -> Iterator[bytes]:
    magic = file.peek(6)
    # The second is a skippable frame, with which pzstd starts.
    if magic.startswith((b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18")):
        yield from _zstd_frames(file)
        return
    stream: io.BufferedIOBase = file
    if magic.startswith(b"\x1f\x8b"):
        stream = gzip.GzipFile(fileobj=file)
    elif magic.startswith(b"\xfd7zXZ\x00"):
        stream = lzma.LZMAFile(file)  # noqa: SIM115
    elif magic.startswith(b"BZh") and magic[4:6] == b"1A":
        stream = bz2.BZ2File(file)
    # `read` would drop what came before the damage in a file that is cut off.
    while chunk := stream.read1(_CHUNK):
        yield chunk


def _zstd_frames(file: BinaryIO) -> Iterator[bytes]:
    """The library's own stream reader ends silently where a file is cut off."""
    decompressor, frame = zstandard.ZstdDecompressor(), None
    while data := file.read(_ZSTD_STEP):
        while data:
            frame = frame or decompressor.decompressobj()
            if chunk := frame.decompress(data):
                yield chunk
            data = b""
            if frame.eof:
                data, frame = frame.unused_data, None
    if frame is not None:
        raise EOFError("it ends inside a frame")


def _decoded(chunks: Iterator[bytes]) -> Iterator[str]:
    first = next(chunks, b"")
    encoding = _encoding(first)
    errors = "surrogateescape" if encoding.startswith("utf-8") else "strict"
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(errors), True)
    yield decoder.decode(first)
    for chunk in chunks:
        yield decoder.decode(chunk)
    yield decoder.decode(b"", True)


def _encoding(head: bytes) -> str:
    if head.startswith(b"PK\x03\x04") or (head[257:262] == b"ustar" and b"\0" in head[:257]):
        raise UnreadableError("it is an archive; unpack it first")
    for mark, encoding in _MARKS:
        if head.startswith(mark):
            return encoding
    # Without a mark, the zero bytes of the first two characters tell.
    zeros = tuple(byte == 0 for byte in head[:4])
    if zeros == (False, True, False, True):
        return "utf-16-le"
    if zeros == (True, False, True, False):
        return "utf-16-be"
    if b"\0" in head[:1024].partition(b"\n")[0]:
        raise UnreadableError("it is not text")
    return "utf-8"
