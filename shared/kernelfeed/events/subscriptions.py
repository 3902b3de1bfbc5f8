"""Webhooks as their owners see and change them. The notifier does the sending."""

import base64
import secrets
from typing import Any
from uuid import UUID

import orjson
from uuid_utils.compat import uuid7

from kernelfeed.errors import ConflictError, NotFoundError
from kernelfeed.events.addresses import format_for
from kernelfeed.events.log import kept_events
from kernelfeed.events.pending import pending_event
from kernelfeed.events.resolution import resolve_filter, warnings_about
from kernelfeed.infra.cursors import decode_cursor, page_of
from kernelfeed.infra.database import Connection, Executor, Row, load_queries, lock
from kernelfeed.infra.encryption import Encryption, OtherKeyError
from kernelfeed.models.base import Page
from kernelfeed.models.events import TEST_EVENT, format_sequence
from kernelfeed.models.subscriptions import (
    Delivery,
    DeliveryState,
    Subscription,
    SubscriptionRequest,
    SubscriptionWithSecret,
)
from kernelfeed.text import storable

SQL = load_queries(__file__)
MAX_PER_KEY = 100
_LAST_UUID = UUID(int=2**128 - 1)


async def create_subscription(
    transaction: Connection, encryption: Encryption, key_id: UUID, asked: SubscriptionRequest
) -> SubscriptionWithSecret:
    await lock(transaction, f"subscriptions of {key_id}")
    if await transaction.fetchval(SQL["count_subscriptions"], key_id) >= MAX_PER_KEY:
        raise ConflictError(
            "TOO_MANY_SUBSCRIPTIONS", f"A key has at most {MAX_PER_KEY} webhooks. Delete one first."
        )
    kept, wanted = await kept_events(transaction), await resolve_filter(transaction, asked.filter)
    subscription_id, secret = uuid7(), _new_secret()
    await transaction.execute(
        SQL["create_subscription"],
        subscription_id,
        key_id,
        encryption.encrypt(asked.url),
        asked.format or format_for(asked.url),
        asked.description and storable(asked.description),
        orjson.dumps(wanted.as_query()),
        encryption.encrypt(secret),
        kept.last if asked.after is None else kept.check(asked.after),
    )
    created = await get_subscription(transaction, encryption, key_id, subscription_id)
    return SubscriptionWithSecret(**dict(created), secret=secret)


async def get_subscription(
    database: Executor, encryption: Encryption, key_id: UUID, subscription_id: UUID
) -> Subscription:
    """Another key's is as unknown as one that does not exist."""
    rows = await database.fetch(SQL["subscriptions"], key_id, subscription_id, subscription_id, 1)
    if not rows:
        raise NotFoundError(
            "SUBSCRIPTION_NOT_FOUND", f"This key has no subscription {subscription_id}."
        )
    return await _subscription(database, rows[0], encryption)


async def list_subscriptions(
    database: Executor, encryption: Encryption, key_id: UUID, limit: int, cursor: str | None
) -> Page[Subscription]:
    """Oldest first."""
    first = decode_cursor(cursor, UUID) or UUID(int=0)
    rows = await database.fetch(SQL["subscriptions"], key_id, first, _LAST_UUID, limit + 1)
    found = [await _subscription(database, row, encryption) for row in rows]
    return page_of(found, limit, lambda _: found[limit].id)


async def delete_subscription(transaction: Connection, subscription: Subscription) -> None:
    await transaction.execute(SQL["delete_subscription"], subscription.id)
    await transaction.execute(SQL["delete_pending"], subscription.id)


async def rotate_secret(
    database: Executor, encryption: Encryption, subscription: Subscription, overlap: int
) -> str:
    if not subscription.url:
        raise OtherKeyError
    secret = _new_secret()
    await database.execute(
        SQL["rotate_secret"], subscription.id, encryption.encrypt(secret), overlap
    )
    return secret


async def resume(transaction: Connection, subscription: Subscription, after: int | None) -> None:
    """Enable it and try what is pending at once. With `after`, go on from there."""
    (await kept_events(transaction)).check(subscription.position if after is None else after)
    await transaction.execute(SQL["resume_subscription"], subscription.id, after)
    if after is not None:
        await transaction.execute(SQL["delete_replayed"], subscription.id, after)
    await transaction.execute(SQL["retry_now"], subscription.id)


async def queue_test(transaction: Connection, subscription: Subscription) -> Delivery:
    if subscription.disabled_reason:
        raise ConflictError(
            "SUBSCRIPTION_DISABLED", f"Enable it first. {subscription.disabled_reason}"
        )
    event = pending_event(TEST_EVENT, str(subscription.id), {}) | {"sequence": format_sequence(0)}
    body = orjson.dumps(event, option=orjson.OPT_UTC_Z)
    await transaction.execute(SQL["end_pause"], subscription.id)
    (row,) = await transaction.fetch(
        SQL["queue_delivery"], subscription.id, uuid7(), event["id"], TEST_EVENT, body
    )
    return Delivery.model_validate(dict(row))


async def list_deliveries(
    database: Executor,
    subscription: Subscription,
    state: DeliveryState | None,
    limit: int,
    cursor: str | None,
) -> Page[Delivery]:
    """Newest first."""
    before = decode_cursor(cursor, UUID) or _LAST_UUID
    rows = await database.fetch(SQL["deliveries"], subscription.id, before, state, limit + 1)
    return page_of([Delivery.model_validate(dict(row)) for row in rows], limit, lambda d: d.id)


async def get_delivery(
    database: Executor, subscription: Subscription, delivery_id: UUID
) -> Delivery:
    row = await database.fetchrow(SQL["delivery"], subscription.id, delivery_id)
    if row is None:
        raise NotFoundError("DELIVERY_NOT_FOUND", f"Its log has no delivery {delivery_id}.")
    return Delivery.model_validate(dict(row))


async def _subscription(database: Executor, row: Row, encryption: Encryption) -> Subscription:
    facts: dict[str, Any] = {**row, "filter": orjson.loads(row["filter"])}
    facts["warnings"] = await warnings_about(database, facts["filter"])
    try:
        facts["url"] = encryption.decrypt(row["url"])
    except OtherKeyError as error:
        facts |= {"url": "", "disabled_reason": str(error)}
    state = "disabled" if facts["disabled_reason"] else "failing" if row["failures"] else "active"
    return Subscription.model_validate(facts | {"state": state})


def _new_secret() -> str:
    return "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()
