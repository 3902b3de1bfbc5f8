"""The catalog's size. Unlike the status, it needs no Redis, so the home page outlives an outage."""

from kernelfeed.infra.database import Executor, load_queries

SQL = load_queries(__file__)


async def totals(database: Executor) -> dict[str, int]:
    (row,) = await database.fetch(SQL["totals"])
    return dict(row)
