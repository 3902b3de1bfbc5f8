"""Whatever could not be handled, kept with its bytes, its cause, and a message that replays it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from kernelfeed.errors import NotFoundError
from kernelfeed.infra import outbox
from kernelfeed.infra.database import Database, Executor, load_queries
from kernelfeed.infra.delivery import Bury, Entry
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
    # What makes a repeat the same letter, where that is not its origin and content.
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


async def keep(database: Executor, letters: Iterable[Undeliverable]) -> None:
    rows = [
        (
            letter.fingerprint,
            storable(clip(letter.origin, 2000)),
            storable(clip(letter.cause, 2000)),
            letter.content,
            letter.replay_stream,
            letter.replay_body,
            letter.file and letter.file.path,
            letter.row and [storable(part) for part in letter.row[:3]],
            letter.file.started_at if letter.file else letter.row and letter.row.fetched_at,
        )
        for letter in sorted(letters, key=lambda letter: letter.fingerprint)
    ]
    if rows:
        await database.executemany(SQL["keep_dead_letter"], rows)


async def close_mended(database: Executor, read_through: Iterable[FileRead]) -> None:
    """Close letters of rows that have since been read well, and of these files or folders.

    One that their import found again stays open.
    """
    await database.execute(SQL["close_mended_rows"])
    for read in read_through:
        await database.execute(SQL["close_mended_files"], read.path, read.started_at)


def burial(database: Database) -> Bury:
    """How a service with a database keeps the entries that its consumers give up on."""

    async def bury(stream: str, entry: Entry, cause: str) -> None:
        await keep(database.pool, [Undeliverable(stream, cause, entry.body, stream, entry.body)])

    return bury


async def listed(database: Executor, *, replayed: bool, limit: int) -> list[DeadLetter]:
    rows = await database.fetch(SQL["dead_letters"], replayed, limit)
    return [DeadLetter.model_validate(dict(row)) for row in rows]


async def open_ids(database: Executor) -> list[int]:
    return [row["id"] for row in await database.fetch(SQL["open_dead_letters"])]


async def read(database: Executor, letter_id: int) -> tuple[DeadLetter, bytes]:
    row = await database.fetchrow(SQL["dead_letter"], letter_id)
    if row is None:
        raise _unknown(letter_id)
    return DeadLetter.model_validate(dict(row)), row["content"]


async def replay(database: Database, letter_id: int) -> None:
    """Queue a letter again. It is kept, closed, and opens again if it fails again."""
    async with database.transaction() as transaction:
        row = await transaction.fetchrow(SQL["mark_replayed"], letter_id)
        if row is None:
            raise _unknown(letter_id)
        await outbox.add_bytes(transaction, row["replay_stream"], row["replay_body"])


async def discard(database: Database, ids: Sequence[int]) -> None:
    async with database.transaction() as transaction:
        gone = {row["id"] for row in await transaction.fetch(SQL["discard_dead_letters"], ids)}
        if missing := set(ids) - gone:
            raise _unknown(min(missing))


def _unknown(letter_id: int) -> NotFoundError:
    return NotFoundError("DEAD_LETTER_NOT_FOUND", f"There is no dead letter {letter_id}.")
