from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated
from uuid import UUID

from fastapi import APIRouter, Depends, FastAPI, Query, Request

from kernelfeed.events import subscriptions
from kernelfeed.events.addresses import GuardSettings, check_url
from kernelfeed.infra.streams import EVENTS_PENDING
from kernelfeed.models.base import Page
from kernelfeed.models.keys import ApiKey
from kernelfeed.models.subscriptions import (
    DEFAULT_OVERLAP,
    Delivery,
    DeliveryState,
    ReplayRequest,
    RotationRequest,
    Subscription,
    SubscriptionRequest,
    SubscriptionWithSecret,
)
from kernelfeed_api.access import key_with
from kernelfeed_api.backend import API_PREFIX, Backend, Paging, Using


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    app.state.webhook_allow = GuardSettings.load().webhook_allow
    yield


router = APIRouter(prefix=f"{API_PREFIX}/subscriptions", tags=["webhooks"], lifespan=_lifespan)
Owner = Annotated[ApiKey, Depends(key_with("subscribe"))]


async def _owned(backend: Using, key: Owner, subscription_id: UUID) -> Subscription:
    return await subscriptions.get_subscription(
        backend.database.pool, backend.encryption, key.id, subscription_id
    )


Owned = Annotated[Subscription, Depends(_owned)]


class DeliveryQuery(Paging):
    state: DeliveryState | None = None


@router.post("", status_code=201)
async def create_subscription(
    request: Request, backend: Using, key: Owner, asked: SubscriptionRequest
) -> SubscriptionWithSecret:
    """Have matching events sent to a URL."""
    check_url(asked.url, request.app.state.webhook_allow)
    async with backend.database.transaction() as transaction:
        created = await subscriptions.create_subscription(
            transaction, backend.encryption, key.id, asked
        )
    await backend.bus.notify(EVENTS_PENDING)
    return created


@router.get("")
async def list_subscriptions(
    backend: Using, key: Owner, query: Annotated[Paging, Query()]
) -> Page[Subscription]:
    """Those of the caller's key, oldest first."""
    database = backend.database.pool
    return await subscriptions.list_subscriptions(
        database, backend.encryption, key.id, query.limit, query.cursor
    )


@router.get("/{subscription_id}")
async def get_subscription(subscription: Owned) -> Subscription:
    return subscription


@router.delete("/{subscription_id}", status_code=204)
async def delete_subscription(backend: Using, subscription: Owned) -> None:
    async with backend.database.transaction() as transaction:
        await subscriptions.delete_subscription(transaction, subscription)


@router.post("/{subscription_id}/test", status_code=202)
async def send_test_event(backend: Using, subscription: Owned) -> Delivery:
    """Queue an event that only this endpoint gets. It is tried once."""
    async with backend.database.transaction() as transaction:
        delivery = await subscriptions.queue_test(transaction, subscription)
    await backend.bus.notify(EVENTS_PENDING)
    return delivery


@router.post("/{subscription_id}/rotate-secret")
async def rotate_secret(
    backend: Using, key: Owner, subscription: Owned, asked: RotationRequest | None = None
) -> SubscriptionWithSecret:
    """A new secret. Deliveries are signed with the old one too, until the overlap ends."""
    overlap = asked.overlap_seconds if asked else DEFAULT_OVERLAP
    secret = await subscriptions.rotate_secret(
        backend.database.pool, backend.encryption, subscription, overlap
    )
    rotated = await _owned(backend, key, subscription.id)
    return SubscriptionWithSecret(**dict(rotated), secret=secret)


@router.post("/{subscription_id}/replay", status_code=202)
async def replay_events(
    backend: Using, key: Owner, subscription: Owned, asked: ReplayRequest
) -> Subscription:
    """Go on from another position, and enable the subscription if it was disabled."""
    return await _resume(backend, key, subscription, asked.after)


@router.post("/{subscription_id}/enable")
async def enable_subscription(backend: Using, key: Owner, subscription: Owned) -> Subscription:
    """Go on from where it stopped, and try what is pending at once."""
    return await _resume(backend, key, subscription, None)


@router.get("/{subscription_id}/deliveries")
async def list_deliveries(
    backend: Using, subscription: Owned, query: Annotated[DeliveryQuery, Query()]
) -> Page[Delivery]:
    """Newest first."""
    return await subscriptions.list_deliveries(
        backend.database.pool, subscription, query.state, query.limit, query.cursor
    )


@router.get("/{subscription_id}/deliveries/{delivery_id}")
async def get_delivery(backend: Using, subscription: Owned, delivery_id: UUID) -> Delivery:
    return await subscriptions.get_delivery(backend.database.pool, subscription, delivery_id)


async def _resume(
    backend: Backend, key: ApiKey, subscription: Subscription, after: int | None
) -> Subscription:
    async with backend.database.transaction() as transaction:
        await subscriptions.resume(transaction, subscription, after)
    await backend.bus.notify(EVENTS_PENDING)
    return await _owned(backend, key, subscription.id)
