"""Which imported records are stored already. A receipt commits with its record."""

from collections.abc import Sequence
from uuid import UUID

from kernelfeed.infra.database import Executor, load_queries

SQL = load_queries(__file__)


async def add_receipts(database: Executor, receipts: Sequence[UUID]) -> None:
    if receipts:
        await database.execute(SQL["add"], receipts)


async def known_receipts(database: Executor, receipts: Sequence[UUID]) -> set[UUID]:
    return {row["fingerprint"] for row in await database.fetch(SQL["known"], receipts)}
