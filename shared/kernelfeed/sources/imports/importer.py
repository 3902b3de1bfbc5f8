"""What a format implements, and what an import lends it."""

from collections import Counter
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple, Protocol
from uuid import UUID

from kernelfeed.files.documents import Document
from kernelfeed.sources.imports.staging import Place, Spill, Spilled
from kernelfeed.sources.items import Failure, Finding
from kernelfeed.sources.messages import FileRead, Listing, RawRecord


class Catalog(Protocol):
    """What an import asks of the installation. The scraper itself has no way to the database."""

    async def known_receipts(self, receipts: Sequence[UUID]) -> set[UUID]: ...

    async def manifest(self, digest: str) -> bytes | None: ...

    async def operations(self, slug: str) -> list[dict[str, Any]]:
        """The manifests that go by this name, oldest first."""


@dataclass(frozen=True, slots=True)
class InputFile:
    path: Path
    # Public, so it leaves out where the file is.
    origin: str
    read: FileRead
    # The user named it, so it cannot be a stray.
    named: bool = False


class UnusableError(Exception):
    """A record that is sound in itself, but names something that is missing or ambiguous."""

    def __init__(self, reason: str, cause: str) -> None:
        super().__init__(cause)
        self.reason = reason


def missing_manifest(cause: str) -> UnusableError:
    return UnusableError("MISSING_MANIFEST", cause)


class Heading(NamedTuple):
    """What the records of one page share."""

    file: int
    source: str
    format: str
    context: str = ""
    counted: bool = True
    # Only an export knows these.
    listing: Listing | None = None
    origin: str | None = None
    fetched: tuple[datetime, datetime] | None = None


class Outgoing(NamedTuple):
    heading: Heading
    record: RawRecord


def outgoing(heading: Heading, line: int, text: bytes | str) -> Outgoing:
    text = text if isinstance(text, str) else text.decode()
    return Outgoing(heading, RawRecord(text=text, place=f"line {line}"))


@dataclass
class Intake:
    catalog: Catalog
    spill: Spill
    # The source that the user gave, for runs whose files name none.
    source: str | None
    files: list[InputFile] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)

    def rejection(self, place: Place, reason: str, cause: str, content: bytes) -> Failure:
        file = self.files[place.file]
        origin = f"{file.origin}, line {place.line}"
        return Failure(origin, cause, content, file=file.read, reason=reason)

    def unusable(self, row: Spilled, error: UnusableError) -> Failure:
        return self.rejection(row.place, error.reason, str(error), row.body)


class Collector(Protocol):
    """One format. It takes every document before it gives any record, so order never matters."""

    def __init__(self, intake: Intake) -> None: ...

    def recognises(self, value: dict[str, Any]) -> bool:
        """By content, and leniently: a damaged document deserves its own cause."""

    def take(self, document: Document, place: Place) -> None:
        """Put it in the spill. Raises `ValueError` for one that cannot be used."""

    def records(self) -> AsyncIterator[Outgoing | Finding]:
        """Those with one heading should follow each other, since they then share a page."""
