"""Each event's delivery to a subscription: those due again, and the log of attempts."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple
from uuid import UUID

from kernelfeed.infra.database import Executor, load_queries
from kernelfeed.models.subscriptions import DeliveryState

SQL = load_queries(__file__)


class Parcel(NamedTuple):
    """A delivery, before an attempt."""

    id: UUID
    sequence: int
    attempts: int
    created_at: datetime
    body: bytes


class Attempt(NamedTuple):
    """A delivery, after one."""

    subscription_id: UUID
    id: UUID
    sequence: int
    event_id: str
    type: str
    state: DeliveryState
    attempts: int
    status: int | None
    error: str | None
    created_at: datetime
    attempted_at: datetime
    next_attempt_at: datetime | None
    body: bytes | None


async def due_retries(database: Executor, subscription_id: UUID, limit: int) -> list[Parcel]:
    return [Parcel(*row) for row in await database.fetch(SQL["due"], subscription_id, limit)]


async def log_attempts(database: Executor, attempts: Sequence[Attempt]) -> None:
    if attempts:
        await database.execute(SQL["log"], *zip(*attempts, strict=True))
