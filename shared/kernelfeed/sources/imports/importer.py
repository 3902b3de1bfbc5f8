"""What an importer implements, what an import lends it, and the records that it may make."""

import re
from collections import Counter
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple, Protocol
from uuid import UUID

import orjson

from kernelfeed.catalog.state import Authority
from kernelfeed.files.documents import Document
from kernelfeed.sources.imports.records import MANIFEST_FORMAT
from kernelfeed.sources.imports.staging import Place, StagedRow, StagingDatabase
from kernelfeed.sources.items import Failure, ScrapeItem
from kernelfeed.sources.messages import FileRead, Kept, Listing, RawRecord
from kernelfeed.sources.sol_execbench import responses


class Catalog(Protocol):
    """What an import asks of the installation. The scraper itself has no way to the database."""

    async def known_import_keys(self, import_keys: Sequence[UUID]) -> set[UUID]: ...

    async def manifest(self, digest: str) -> bytes | None: ...

    async def operations(self, slug: str) -> list[dict[str, Any]]:
        """The manifests that go by this name, oldest first."""


@dataclass(frozen=True, slots=True)
class InputFile:
    path: Path
    # Public, so it leaves out where the file is.
    origin: str
    read: FileRead
    saved_at: datetime
    # The user named it, so it cannot be a stray.
    named: bool = False


class UnusableError(Exception):
    """A record that is sound in itself, but names something that is missing or ambiguous."""

    def __init__(self, reason: str, cause: str) -> None:
        super().__init__(cause)
        self.reason = reason


def missing_manifest(cause: str) -> UnusableError:
    return UnusableError("MISSING_MANIFEST", cause)


class PageHeader(NamedTuple):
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
    saved_at: datetime | None = None
    newest: datetime | None = None
    authority: Authority | None = None


class Outgoing(NamedTuple):
    header: PageHeader
    record: RawRecord
    # With its run's digest.
    kept: tuple[str, Kept] | None = None


def outgoing(header: PageHeader, line: int, text: bytes | str) -> Outgoing:
    text = text if isinstance(text, str) else text.decode()
    return Outgoing(header, RawRecord(text=text, place=f"line {line}"))


@dataclass
class ImportContext:
    catalog: Catalog
    staging: StagingDatabase
    # The source that the user gave, for runs whose files name none.
    source: str | None
    # Publish the code and the logs that come with traces.
    share_code: bool = False
    files: list[InputFile] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)

    def rejection(self, place: Place, reason: str, cause: str, content: bytes) -> Failure:
        file = self.files[place.file]
        origin = f"{file.origin}, line {place.line}"
        return Failure(origin, cause, content, file=file.read, reason=reason)

    def unusable(self, row: StagedRow, error: UnusableError) -> Failure:
        return self.rejection(row.place, error.reason, str(error), row.body)


class Importer(Protocol):
    """One format. It takes every document before it gives any record, so order never matters."""

    def __init__(self, ctx: ImportContext) -> None: ...

    def recognises(self, value: dict[str, Any]) -> bool:
        """By content, and leniently: a damaged document deserves its own cause."""

    def take(self, document: Document, place: Place) -> None:
        """Put it in the staging database. Raises `ValueError` for one that cannot be used."""

    def records(self) -> AsyncIterator[Outgoing | ScrapeItem]:
        """Those with one heading should follow each other, since they then share a page."""


def group_context(operation: bytes, workload: bytes, protocol: bytes, environment: bytes) -> str:
    """A `GroupManifests`, from manifests that are JSON already."""
    template = b'{"operation":%b,"workload":%b,"protocol":%b,"environment":%b}'
    return (template % (operation, workload, protocol, environment)).decode()


def run_entry(
    run: dict[str, Any], implementation: bytes, source: str, author: str | None, **more: Any
) -> bytes:
    """A `RunEntry`."""
    external_id = dig(run, "spec", "sourceNative", "externalId")
    if source == responses.SOURCE and isinstance(external_id, str) and external_id.isdecimal():
        external_id = f"submission/{external_id}"
    entry = {
        "run": run,
        "implementation": orjson.Fragment(implementation),
        "source": source,
        "externalId": external_id,
        "author": author or "unknown",
    }
    return orjson.dumps(entry | more)


def loose_manifests(rows: Iterable[StagedRow], source: str) -> Iterator[Outgoing]:
    for row in rows:
        header = PageHeader(row.place.file, source, MANIFEST_FORMAT, counted=False)
        yield outgoing(header, row.place.line, row.body)


def author_in(manifest: Any) -> str | None:
    authors = dig(manifest, "metadata", "authors")
    first = authors[0] if isinstance(authors, list) and authors else None
    name = dig(first, "name") or dig(first, "github")
    return name if isinstance(name, str) else None


def dig(value: Any, *path: str) -> Any:
    """None where JSON that has not been validated yet lacks that path."""
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value


def is_url(target: str) -> bool:
    """Of any scheme, since the error for a missing path would quote all of it."""
    return bool(re.match(r"[A-Za-z][A-Za-z0-9+.-]+://", target))
