"""What a source yields as it is read. A source knows nothing of Redis."""

from collections.abc import AsyncIterator
from dataclasses import dataclass
from datetime import datetime

from kernelfeed.messages.raw import Listing, RawRecord


@dataclass(frozen=True, slots=True)
class Records:
    format: str
    listing: Listing | None
    origin: str
    fetched_at: datetime
    context: str
    records: list[RawRecord]


@dataclass(frozen=True, slots=True)
class Complete:
    """A listing was read from end to end, and nothing in it was in doubt."""

    listing: Listing
    origin: str
    fetched_at: datetime
    keys: frozenset[str]
    seats: dict[str, float]


@dataclass(frozen=True, slots=True)
class Failure:
    """Something could not be read. With `content`, it is kept as a dead letter."""

    origin: str
    cause: str
    content: bytes | None = None
    scope: str | None = None
    # Seconds for which the source asked to be left alone.
    rest: float = 0


@dataclass(frozen=True, slots=True)
class Notice:
    text: str


@dataclass(frozen=True, slots=True)
class Progress:
    done: int
    total: int | None


Finding = Records | Complete | Failure | Notice | Progress


@dataclass(frozen=True, slots=True)
class Reading:
    """One source at one location, about to be read."""

    source: str
    # A base URL or an absolute path, from which something unreadable can be fetched again.
    location: str
    # What is shown in public in place of the location.
    origin: str
    findings: AsyncIterator[Finding]
    # It covers only part of the source, and so says nothing of its health.
    partial: bool = False
