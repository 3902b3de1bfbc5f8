"""Whatever could not be handled, kept with its bytes, its cause, and a message that replays it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from kernelfeed.errors import NotFoundError
from kernelfeed.infra import outbox
from kernelfeed.infra.database import Database, Executor, load_queries
from kernelfeed.infra.delivery import DeadLetterKeeper, Entry
from kernelfeed.manifests.digests import digest_bytes
from kernelfeed.models.base import Model
from kernelfeed.sources.messages import FileRead
from kernelfeed.text import clip, storable

SQL = load_queries(__file__)


class ListedRow(NamedTuple):
    source: str
    scope: str
    key: str
    fetched_at: datetime


@dataclass(frozen=True, slots=True)
class Undeliverable:
    origin: str
    cause: str
    content: bytes
    replay_stream: str
    replay_body: bytes
    # What makes a repeat the same dead letter, where that is not its origin and content.
    identity: str | None = None
    file: FileRead | None = None
    row: ListedRow | None = None

    @property
    def fault(self) -> str:
        return f"{self.origin}: {self.cause}"

    @property
    def fingerprint(self) -> str:
        if self.identity is not None:
            return digest_bytes(storable(self.identity).encode())
        place = f"{self.file.path} {self.origin}" if self.file else self.origin
        return digest_bytes(storable(place).encode() + b"\n" + self.content)


class DeadLetter(Model):
    id: int
    origin: str
    cause: str
    size: int
    occurrences: int
    first_seen_at: datetime
    last_seen_at: datetime
    replayed_at: datetime | None


async def keep(database: Executor, undeliverable: Iterable[Undeliverable]) -> None:
    rows = [
        (
            dead_letter.fingerprint,
            storable(clip(dead_letter.origin, 2000)),
            storable(clip(dead_letter.cause, 2000)),
            dead_letter.content,
            dead_letter.replay_stream,
            dead_letter.replay_body,
            dead_letter.file and dead_letter.file.path,
            dead_letter.row and [storable(part) for part in dead_letter.row[:3]],
            dead_letter.file.started_at
            if dead_letter.file
            else dead_letter.row and dead_letter.row.fetched_at,
        )
        for dead_letter in sorted(undeliverable, key=lambda dead_letter: dead_letter.fingerprint)
    ]
    if rows:
        await database.executemany(SQL["keep_dead_letter"], rows)


async def close_mended(database: Executor, read_through: Iterable[FileRead]) -> None:
    """Close dead letters of rows that have since been read well, and of these files or folders.

    One that their import found again stays open.
    """
    await database.execute(SQL["close_mended_rows"])
    for read in read_through:
        await database.execute(SQL["close_mended_files"], read.path, read.started_at)


def dead_letter_keeper(database: Database) -> DeadLetterKeeper:
    """How a service with a database keeps the entries that its consumers give up on."""

    async def keep_dead_letter(stream: str, entry: Entry, cause: str) -> None:
        await keep(database.pool, [Undeliverable(stream, cause, entry.body, stream, entry.body)])

    return keep_dead_letter


async def listed(database: Executor, *, replayed: bool, limit: int) -> list[DeadLetter]:
    rows = await database.fetch(SQL["dead_letters"], replayed, limit)
    return [DeadLetter.model_validate(dict(row)) for row in rows]


async def open_ids(database: Executor) -> list[int]:
    return [row["id"] for row in await database.fetch(SQL["open_dead_letters"])]


async def read(database: Executor, dead_letter_id: int) -> tuple[DeadLetter, bytes]:
    row = await database.fetchrow(SQL["dead_letter"], dead_letter_id)
    if row is None:
        raise _unknown(dead_letter_id)
    return DeadLetter.model_validate(dict(row)), row["content"]


async def replay(database: Database, dead_letter_id: int) -> None:
    """Queue a dead letter again. It is kept, closed, and opens again if it fails again."""
    async with database.transaction() as transaction:
        row = await transaction.fetchrow(SQL["mark_replayed"], dead_letter_id)
        if row is None:
            raise _unknown(dead_letter_id)
        await outbox.add_bytes(transaction, row["replay_stream"], row["replay_body"])


async def discard(database: Database, ids: Sequence[int]) -> None:
    async with database.transaction() as transaction:
        gone = {row["id"] for row in await transaction.fetch(SQL["discard_dead_letters"], ids)}
        if missing := set(ids) - gone:
            raise _unknown(min(missing))


def _unknown(dead_letter_id: int) -> NotFoundError:
    return NotFoundError("DEAD_LETTER_NOT_FOUND", f"There is no dead letter {dead_letter_id}.")
