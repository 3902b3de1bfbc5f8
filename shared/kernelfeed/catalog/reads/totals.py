"""Counts over the catalog, and over one author's runs."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from kernelfeed.catalog.authors import author_key
from kernelfeed.errors import NotFoundError
from kernelfeed.infra.database import Executor, load_queries
from kernelfeed.text import clip

SQL = load_queries(__file__)


async def totals(database: Executor) -> dict[str, Any]:
    (row,) = await database.fetch(SQL["totals"])
    return dict(row)


@dataclass(frozen=True)
class Author:
    """A name as sources give it. Two sources may mean different people by it."""

    name: str
    runs: int
    operations: int
    leads: int
    verified: int
    sources: list[str]
    first_observed_at: datetime
    last_observed_at: datetime


async def get_author(database: Executor, name: str) -> Author:
    name = await database.fetchval(SQL["spelling"], name, author_key(name)) or name
    (row,) = await database.fetch(SQL["author_totals"], name)
    if not row["runs"]:
        raise NotFoundError("AUTHOR_NOT_FOUND", f"No run is by {clip(name, 100)!r}.")
    return Author(name, **row)
