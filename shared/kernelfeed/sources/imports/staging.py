"""A temporary SQLite file, so that a file's rows can be joined in any order in bounded memory."""

import sqlite3
from collections.abc import Iterator
from typing import NamedTuple

_SCHEMA = """
PRAGMA journal_mode = OFF;
PRAGMA synchronous = OFF;
PRAGMA temp_store = FILE;
PRAGMA cache_size = -32000;
CREATE TABLE rows (pile TEXT, key TEXT, file INTEGER, line INTEGER, body BLOB);
CREATE INDEX rows_by_key ON rows (pile, key);
CREATE TABLE used (pile TEXT, key TEXT, PRIMARY KEY (pile, key)) WITHOUT ROWID;
BEGIN;
"""


class Place(NamedTuple):
    # An index into the import's files.
    file: int
    line: int


class StagedRow(NamedTuple):
    key: str
    place: Place
    body: bytes


class StagingDatabase:
    def __init__(self) -> None:
        # Without a name, SQLite makes a file that goes when it is closed or the process dies.
        self._file = sqlite3.connect("", isolation_level=None)
        self._file.executescript(_SCHEMA)
        self.added = self.taken = 0

    def close(self) -> None:
        self._file.close()

    def add(self, table: str, key: str, place: Place, body: bytes) -> None:
        self.added += 1
        self._file.execute("INSERT INTO rows VALUES (?, ?, ?, ?, ?)", (table, key, *place, body))

    def get(self, table: str, key: str) -> bytes | None:
        query = "SELECT body FROM rows WHERE pile = ? AND key = ? LIMIT 1"
        row = self._file.execute(query, (table, key)).fetchone()
        return row[0] if row else None

    def find(self, table: str, key: str) -> Iterator[StagedRow]:
        return self._select("AND key = ?", table, key)

    def use(self, table: str, key: str) -> bytes | None:
        """As `get`, and `unused` will leave it out."""
        self._file.execute("INSERT OR IGNORE INTO used VALUES (?, ?)", (table, key))
        return self.get(table, key)

    def unused(self, table: str) -> Iterator[StagedRow]:
        """By key, and then in the order that they were added."""
        absent = "NOT EXISTS (SELECT 1 FROM used WHERE (pile, key) = (rows.pile, rows.key))"
        for row in self._select(f"AND {absent}", table):
            self.taken += 1
            yield row

    def _select(self, condition: str, *values: str) -> Iterator[StagedRow]:
        query = f"SELECT key, file, line, body FROM rows WHERE pile = ? {condition}"
        for key, file, line, body in self._file.execute(f"{query} ORDER BY key, rowid", values):
            yield StagedRow(key, Place(file, line), body)
