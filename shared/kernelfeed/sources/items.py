"""What a source yields as it is read. A source knows nothing of Redis."""

from collections.abc import AsyncGenerator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from kernelfeed.catalog.state import Authority
from kernelfeed.sources.messages import FileRead, Import, Kept, Listing, RawRecord

PAGE_RECORDS, PAGE_BYTES = 500, 1 << 20
# Of something unreadable, a dead letter keeps this much.
KEPT_BYTES = 1 << 20


@dataclass(frozen=True, slots=True)
class Records:
    format: str
    listing: Listing | None
    origin: str
    fetched_at: datetime
    context: str
    records: list[RawRecord]
    # Imported records bypass the fingerprint cache: their import keys have said that they are news.
    file: FileRead | None = None
    # Where it is not the scrape's own, since one file may hold several sources' records.
    source: str | None = None
    first_fetched_at: datetime | None = None
    # False for what is no result, such as a credit, and so is left out of the counts.
    counted: bool = True
    # Of two saved files, the one that mentions the later time is the newer; else the later written.
    newest: datetime | None = None
    saved_at: datetime | None = None
    authority: Authority | None = None
    kept: dict[str, Kept] = field(default_factory=dict)
    # They are no news, even from a source that has long been followed.
    history: bool = False


@dataclass(frozen=True, slots=True)
class Complete:
    """A listing was read from end to end, and nothing in it was in doubt."""

    listing: Listing
    origin: str
    fetched_at: datetime
    keys: frozenset[str]
    entries: dict[str, float]


@dataclass(frozen=True, slots=True)
class Revision:
    """A part of the source was read whole, and need not be read again until it has another."""

    part: str
    name: str
    records: int
    # Those that it completed. It is read again while a loss on one of them awaits confirmation.
    listings: list[Listing]


@dataclass(frozen=True, slots=True)
class Changed:
    """A part of the source is about to be read, so its `Revision` no longer says what we hold."""

    part: str


@dataclass(frozen=True, slots=True)
class ExportedSnapshot:
    """A listing snapshot that another installation made, and believed."""

    source: str
    listing: Listing
    origin: str
    fetched_at: datetime
    entries: dict[str, float]


@dataclass(frozen=True, slots=True)
class SignedResult:
    """A row of an export that is the scheduler's to judge, not the normalizer's."""

    row: dict[str, Any]
    runner_key: str


@dataclass(frozen=True, slots=True)
class Withheld:
    """Records that were read, but need not be published."""

    count: int
    # Why they are skipped; None if the catalog has them already.
    reason: str | None = None
    # Of those that an earlier import brought.
    content_keys: list[int] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Failure:
    """Something could not be read. With `content`, it is kept as a dead letter."""

    origin: str
    cause: str
    content: bytes | None = None
    scope: str | None = None
    # Seconds for which the source asked to be left alone.
    rest: float = 0
    file: FileRead | None = None
    # Given where it is one record of a file, which counts as rejected and cannot be fetched again.
    reason: str | None = None


@dataclass(frozen=True, slots=True)
class Notice:
    text: str


@dataclass(frozen=True, slots=True)
class Progress:
    done: int
    total: int | None


ScrapeItem = (
    Records
    | Complete
    | Revision
    | Changed
    | ExportedSnapshot
    | SignedResult
    | Withheld
    | Failure
    | Notice
    | Progress
)


@dataclass(frozen=True, slots=True)
class Scrape:
    """One source at one location, about to be read."""

    source: str
    # A base URL or an absolute path, from which something unreadable can be fetched again.
    location: str
    # What is shown in public in place of the location.
    origin: str
    items: AsyncGenerator[ScrapeItem, None]
    # It covers only part of the source, and so says nothing of its health.
    partial: bool = False
    # What was read to its end, once the items are used up.
    read_through: list[FileRead] = field(default_factory=list)
    # By part. Whoever remembers any adds them before reading the items.
    revisions: dict[str, Revision] = field(default_factory=dict)
    # The least seconds before the next scrape on a schedule.
    rest: float = 0
    # None for a source that speaks for itself.
    imported: Import | None = None
