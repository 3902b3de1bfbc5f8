"""Each source's name, credit and licence."""

from collections.abc import Iterable

from kernelfeed.catalog.state import Authority, Columns
from kernelfeed.infra.database import Executor, load_queries
from kernelfeed.models.credits import Credit
from kernelfeed.sources.registry import source_of

SQL = load_queries(__file__)


def source_credit(run: Columns) -> Credit | None:
    """That of a source which can be followed, if the run is that source's.

    People's own traces are filed under their harness's name, but not under its licence.
    """
    source = source_of(run["source"])
    if source is None or (run["external_id"] is None and run["authority"] < Authority.RELAYED):
        return None
    return source.credit


async def credit_of_run(database: Executor, run: Columns) -> Credit:
    if (source := source_of(run["source"])) is None:
        return await credit_of(database, run["source"])
    return source_credit(run) or Credit(source=source.slug, name=source.slug)


async def credit_of(database: Executor, source: str) -> Credit:
    """A source of which nothing is known has only its own name."""
    row = await database.fetchrow(SQL["credit"], source)
    stored = {name: value for name, value in dict(row or {}).items() if value is not None}
    own = known.credit.model_dump(exclude_none=True) if (known := source_of(source)) else {}
    return Credit.model_validate({"source": source, "name": source} | stored | own)


async def add_credits(database: Executor, given: Iterable[Credit]) -> None:
    """What a later file leaves out is kept."""
    rows = [(c.source, c.name, c.attribution, c.url, c.licence, c.terms) for c in given]
    if rows:
        await database.executemany(SQL["add_credit"], sorted(rows, key=lambda row: row[0]))
