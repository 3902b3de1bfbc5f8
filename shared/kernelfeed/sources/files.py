"""A source's files, read alike whether they are at its host or in a folder."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, TypeVar
from urllib.parse import quote

from kernelfeed.files.decoding import UnreadableError, read_text
from kernelfeed.sources.items import KEPT_BYTES, Failure
from kernelfeed.sources.shapes import MisshapenError
from kernelfeed.sources.source import UnreadError

if TYPE_CHECKING:
    from kernelfeed.sources.http import Fetcher

T = TypeVar("T")
MAX_FILE_BYTES = 256 << 20


class Files(Protocol):
    def origin(self, path: str) -> str: ...

    def fetched_at(self, path: str) -> datetime:
        """Ask before reading it."""

    async def read(self, path: str, parse: Callable[[bytes], T], scope: str | None = None) -> T:
        """Raises `UnreadError`, also where `parse` raises `MisshapenError`."""


@dataclass(frozen=True)
class RemoteFiles:
    http: "Fetcher"
    base: str

    def origin(self, path: str) -> str:
        return f"{self.base}/{quote(path)}"

    def fetched_at(self, path: str) -> datetime:
        return datetime.now(UTC)

    async def read(self, path: str, parse: Callable[[bytes], T], scope: str | None = None) -> T:
        return await self.http.read(self.origin(path), parse, scope)


@dataclass(frozen=True)
class LocalFiles:
    """In any encoding or compression that imports take."""

    folder: Path

    def origin(self, path: str) -> str:
        """Origins are public, so they leave out where the folder is."""
        return f"{self.folder.name}/{path}"

    def fetched_at(self, path: str) -> datetime:
        return datetime.now(UTC)

    async def read(self, path: str, parse: Callable[[bytes], T], scope: str | None = None) -> T:
        await asyncio.sleep(0)
        body = bytearray()
        try:
            for piece in read_text(self.folder / path):
                body += piece.encode(errors="surrogateescape")
                if len(body) > MAX_FILE_BYTES:
                    raise UnreadableError(f"it is larger than {MAX_FILE_BYTES:,} bytes")
            return parse(bytes(body))
        except (UnreadableError, MisshapenError) as error:
            failure = Failure(self.origin(path), str(error), bytes(body[:KEPT_BYTES]), scope)
            raise UnreadError(failure) from None

    def matching(self, pattern: str) -> list[str]:
        found = (file for file in self.folder.glob(pattern) if file.is_file())
        return sorted(file.relative_to(self.folder).as_posix() for file in found)
