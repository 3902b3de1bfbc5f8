"""Rerun requests that have been answered, so that a repeat gets the same rerun for a day."""

from uuid import UUID

from kernelfeed.infra.database import Connection, Executor, Row, load_queries
from kernelfeed.manifests.digests import digest_bytes

SQL = load_queries(__file__)


async def earlier_answer(database: Executor, requester: str, key: str) -> Row | None:
    return await database.fetchrow(SQL["find"], requester, _hashed(key))


async def keep_answer(
    transaction: Connection, requester: str, key: str, rerun_id: UUID, fingerprint: str = ""
) -> None:
    await transaction.execute(SQL["add"], requester, _hashed(key), fingerprint, rerun_id)


async def forget_old_answers(database: Executor) -> None:
    await database.execute(SQL["forget_old"])


def _hashed(key: str) -> str:
    return digest_bytes(key.encode(errors="replace"))
