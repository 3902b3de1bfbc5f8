"""A notifier's leases on subscriptions, and the deliveries that it stores when it lets them go."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple
from uuid import UUID, uuid4

from kernelfeed.infra.database import Database, Executor, load_queries
from kernelfeed.models.subscriptions import DeliveryState, Format

SQL = load_queries(__file__)


class DueDelivery(NamedTuple):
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


async def due_retries(database: Executor, subscription_id: UUID, limit: int) -> list[DueDelivery]:
    return [
        DueDelivery(*row)
        for row in await database.fetch(SQL["due_retries"], subscription_id, limit)
    ]


async def log_attempts(database: Executor, attempts: Sequence[Attempt]) -> None:
    if attempts:
        await database.execute(SQL["log_attempts"], *zip(*attempts, strict=True))


@dataclass(repr=False)
class Endpoint:
    """A leased subscription. A batch updates the fields from `position` on."""

    id: UUID
    lease: UUID
    encrypted_url: bytes
    format: Format
    filter: bytes
    encrypted_secrets: list[bytes]
    retry_due: bool
    replays: int
    position: int
    failures: int
    last_success_at: datetime | None
    resume_at: datetime
    disabled_reason: str | None


async def lease_some(
    database: Executor, seconds: float, held: Collection[UUID], limit: int
) -> list[Endpoint]:
    """Subscriptions that have something to send, those that have waited longest first."""
    rows = await database.fetch(
        SQL["lease"], uuid4(), timedelta(seconds=seconds), list(held), limit
    )
    return [Endpoint(**dict(row)) for row in rows]


async def renew(database: Executor, endpoints: Collection[Endpoint], seconds: float) -> None:
    ids, leases = [each.id for each in endpoints], [each.lease for each in endpoints]
    await database.execute(SQL["renew"], ids, leases, timedelta(seconds=seconds))


async def release(
    database: Database, endpoints: Sequence[Endpoint], attempts: Sequence[Attempt]
) -> None:
    """What was done under a lease that has since passed to another notifier is not stored."""
    states = [
        (
            each.id,
            each.lease,
            each.replays,
            each.position,
            each.failures,
            each.last_success_at,
            each.resume_at,
            each.disabled_reason,
        )
        for each in endpoints
    ]
    async with database.transaction() as transaction:
        ours = {
            row[0] for row in await transaction.fetch(SQL["release"], *zip(*states, strict=True))
        }
        await log_attempts(transaction, [each for each in attempts if each.subscription_id in ours])
