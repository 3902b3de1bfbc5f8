"""Looking at artifacts without fetching them whole."""

from collections.abc import Sequence

from kernelfeed.infra.database import Executor, load_queries

SQL = load_queries(__file__)


async def artifact_sizes(database: Executor, digests: Sequence[str]) -> dict[str, int]:
    """Bytes, for those that are stored here."""
    rows = await database.fetch(SQL["sizes"], digests) if digests else []
    return {row["digest"]: row["size"] for row in rows}


async def artifact_tail(database: Executor, digest: str, limit: int) -> tuple[str, bool]:
    """Its last `limit` bytes as text, and whether that is all of it."""
    row = await database.fetchrow(SQL["tail"], digest, limit)
    return (row["tail"].decode(errors="replace"), row["whole"]) if row else ("", True)
