"""Each source's name, credit and licence."""

from collections.abc import Iterable

from kernelfeed.infra.database import Executor, load_queries
from kernelfeed.models.credits import Credit

SQL = load_queries(__file__)

_BUILT_IN = {
    "sol-execbench": {
        "name": "NVIDIA SOL-ExecBench",
        "attribution": "Results from NVIDIA's SOL-ExecBench leaderboard",
        "url": "https://research.nvidia.com/benchmarks/sol-execbench",
        "terms": "Its terms have a non-commercial clause, and grant no licence for its data.",
    }
}


async def credit_of(database: Executor, source: str) -> Credit:
    """A source of which nothing is known has only its own name."""
    row = await database.fetchrow(SQL["credit"], source)
    stored = {name: value for name, value in dict(row or {}).items() if value is not None}
    known = {"source": source, "name": source} | stored | _BUILT_IN.get(source, {})
    return Credit.model_validate(known)


async def add_credits(database: Executor, given: Iterable[Credit]) -> None:
    """What a later file leaves out is kept."""
    rows = [(c.source, c.name, c.attribution, c.url, c.licence, c.terms) for c in given]
    if rows:
        await database.executemany(SQL["add_credit"], sorted(rows, key=lambda row: row[0]))
