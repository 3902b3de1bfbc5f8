"""Some columns of a parquet file. Of one at a host, only their bytes are fetched.

pyarrow takes 60 MB and a fifth of a second to load, so import this only to read one.
"""

import os
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from itertools import accumulate
from typing import IO, TYPE_CHECKING, Any

import pyarrow as pa
from pyarrow import parquet

from kernelfeed.sources.items import Failure
from kernelfeed.sources.source import UnreadError

if TYPE_CHECKING:
    from kernelfeed.sources.http import Fetcher

# What is fetched of one file.
MAX_FETCHED_BYTES = 1 << 30
_MAGIC = b"PAR1"
_PIECE = 4 << 20
_MICROSECONDS = {"s": 10**6, "ms": 10**3, "us": 1}
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class ParquetFile:
    """Columns go by their dotted paths, and times are microseconds since 1970."""

    def __init__(self, file: IO[bytes], origin: str, scope: str) -> None:
        self._file, self.origin, self._scope = file, origin, scope
        self._reader: Any = None

    async def open(self) -> None:
        with self._reading():
            self._reader = parquet.ParquetFile(self._file, buffer_size=1 << 20, pre_buffer=False)
            metadata = self._reader.metadata
            self.columns = [metadata.schema.column(n).path for n in range(metadata.num_columns)]
            sizes = (metadata.row_group(n).num_rows for n in range(metadata.num_row_groups))
            self._starts = [0, *accumulate(sizes)]

    def __len__(self) -> int:
        return self._starts[-1]

    async def fetch(self, columns: Sequence[str], positions: Sequence[int] | None = None) -> None:
        """Call it before reading them. A file that is here has nothing to do."""

    def scan(self, columns: Sequence[str]) -> Iterator[tuple[Any, ...]]:
        """Every row's values."""
        with self._reading():
            for batch in self._batches(columns, None, 4096):
                yield from zip(*(_values(_leaf(batch, name)) for name in columns), strict=True)

    def take(self, columns: Sequence[str], positions: Sequence[int]) -> Iterator[dict[str, Any]]:
        """The rows at these positions, which are in order."""
        with self._reading():
            for group in self._groups(positions):
                start = self._starts[group]
                # Few at a time, since a row may hold code.
                for batch in self._batches(columns, [group], 64 if "code" in columns else 1024):
                    wanted = _between(positions, start, start + batch.num_rows)
                    leaves = {name: _leaf(batch, name) for name in columns} if wanted else {}
                    for row in (position - start for position in wanted):
                        yield {name: _values(it.slice(row, 1))[0] for name, it in leaves.items()}
                    start += batch.num_rows

    def fault(self, cause: str) -> UnreadError:
        return UnreadError(Failure(self.origin, cause, scope=self._scope))

    def _batches(self, columns: Sequence[str], groups: list[int] | None, size: int) -> Any:
        return self._reader.iter_batches(size, groups, list(columns), use_threads=False)

    def _groups(self, positions: Sequence[int] | None) -> list[int]:
        spans = enumerate(zip(self._starts, self._starts[1:], strict=False))
        return [n for n, span in spans if positions is None or _between(positions, *span)]

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowException, OSError, UnicodeError, OverflowError) as error:
            raise self.fault(f"it is cut off, damaged or not parquet ({error})") from None


class RemoteParquetFile(ParquetFile):
    """What is fetched goes to its own place in a sparse file, which is then read like any other."""

    def __init__(self, scratch: IO[bytes], url: str, scope: str, http: "Fetcher") -> None:
        super().__init__(scratch, url, scope)
        self._http, self._size, self._fetched_bytes = http, 0, 0
        self._fetched: set[range] = set()

    async def open(self) -> None:
        head = await self._http.read_range(self.origin, range(len(_MAGIC)), self._scope)
        self._size = size = head.size
        if head.body != _MAGIC or size < 12:
            raise self.fault("it is not parquet")
        # It ends with its footer, the footer's length, and the same mark.
        tail = await self._copy(range(size - 8, size))
        if not tail.endswith(_MAGIC):
            raise self.fault("it is cut off")
        await self._copy(range(size - 8 - int.from_bytes(tail[:4], "little"), size - 8))
        await super().open()

    async def fetch(self, columns: Sequence[str], positions: Sequence[int] | None = None) -> None:
        numbers = sorted(self.columns.index(name) for name in columns)
        for group in map(self._reader.metadata.row_group, self._groups(positions)):
            chunks = [_span(group.column(number)) for number in numbers]
            code = [_span(group.column(n)) for n, name in enumerate(self.columns) if name == "code"]

            def may_bridge(gap: range, code: list[range] = code) -> bool:
                return len(gap) < 64 << 10 and not any(each.start in gap for each in code)

            for span in _joined([c for c in chunks if c not in self._fetched], may_bridge):
                await self._copy(span)
                self._fetched.update(
                    chunk
                    for chunk in (_span(group.column(n)) for n in range(group.num_columns))
                    if chunk.start in span and chunk.stop <= span.stop
                )

    async def _copy(self, span: range) -> bytes:
        """Gives the last piece."""
        if not 0 <= span.start <= span.stop <= self._size:
            raise self.fault("it is damaged: its footer points outside it")
        self._fetched_bytes += len(span)
        if self._fetched_bytes > MAX_FETCHED_BYTES:
            raise self.fault(f"without its code it holds more than {MAX_FETCHED_BYTES >> 30} GiB")
        body = b""
        for start in span[::_PIECE]:
            piece = range(start, min(start + _PIECE, span.stop))
            body, _ = await self._http.read_range(self.origin, piece, self._scope)
            try:
                os.pwrite(self._file.fileno(), body, start)
            except OSError as error:
                raise self.fault(f"no temporary file can hold it ({error.strerror})") from None
        return body


def time_from(microseconds: int) -> datetime:
    return _EPOCH + timedelta(microseconds=microseconds)


def _between(positions: Sequence[int], start: int, stop: int) -> Sequence[int]:
    return positions[bisect_left(positions, start) : bisect_left(positions, stop)]


def _span(chunk: Any) -> range:
    start = chunk.data_page_offset
    if chunk.has_dictionary_page and 0 < chunk.dictionary_page_offset < start:
        start = chunk.dictionary_page_offset
    return range(start, start + chunk.total_compressed_size)


def _joined(spans: Iterable[range], may_bridge: Callable[[range], bool]) -> list[range]:
    """A request costs more than a few bytes that are not needed."""
    joined: list[range] = []
    for span in sorted(spans, key=lambda span: span.start):
        if joined and may_bridge(range(joined[-1].stop, span.start)):
            span = range(joined.pop().start, span.stop)
        joined.append(span)
    return joined


def _leaf(batch: Any, path: str) -> Any:
    column, _, inner = path.partition(".")
    values = batch.column(column)
    return values.flatten()[values.type.get_field_index(inner)] if inner else values


def _values(column: Any) -> list[Any]:
    if not pa.types.is_timestamp(column.type):
        values: list[Any] = column.to_pylist()
        return values
    ticks, unit = column.view(pa.int64()).to_pylist(), column.type.unit
    if unit == "ns":
        return [tick and tick // 1000 for tick in ticks]
    return [tick and tick * _MICROSECONDS[unit] for tick in ticks]
