"""Each source's name, credit and licence."""

from collections.abc import Iterable

from kernelfeed.infra.database import Executor, load_queries
from kernelfeed.models.credits import Credit
from kernelfeed.sources.registry import SOURCES

SQL = load_queries(__file__)


async def credit_of(database: Executor, source: str) -> Credit:
    """A source of which nothing is known has only its own name."""
    row = await database.fetchrow(SQL["credit"], source)
    stored = {name: value for name, value in dict(row or {}).items() if value is not None}
    own = (each.credit.model_dump(exclude_none=True) for each in SOURCES if each.slug == source)
    known = {"source": source, "name": source} | stored | next(own, {})
    return Credit.model_validate(known)


async def add_credits(database: Executor, given: Iterable[Credit]) -> None:
    """What a later file leaves out is kept."""
    rows = [(c.source, c.name, c.attribution, c.url, c.licence, c.terms) for c in given]
    if rows:
        await database.executemany(SQL["add_credit"], sorted(rows, key=lambda row: row[0]))
