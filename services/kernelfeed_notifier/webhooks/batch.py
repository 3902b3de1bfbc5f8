"""One endpoint's delivery batch: its due retries, then its next events, one request at a time."""

import logging
import time
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property, lru_cache
from typing import Any

import orjson
from uuid_utils.compat import uuid7

from kernelfeed.events.filters import Selector
from kernelfeed.events.log import EventTail, PositionGoneError
from kernelfeed.infra.database import Executor
from kernelfeed.infra.encryption import Encryption, OtherKeyError
from kernelfeed.infra.retries import is_outage
from kernelfeed.infra.telemetry.tracing import current_traceparent, span
from kernelfeed.models.events import TEST_EVENT, EventFilter
from kernelfeed.models.subscriptions import DeliveryState
from kernelfeed_notifier.settings import NotifierSettings
from kernelfeed_notifier.webhooks.formats import DIALECTS
from kernelfeed_notifier.webhooks.leases import Attempt, DueDelivery, Endpoint, due_retries
from kernelfeed_notifier.webhooks.retries import (
    Answer,
    endpoint_pause,
    reason_to_disable,
    retry_wait,
)
from kernelfeed_notifier.webhooks.sender import Sender, signature_headers

log = logging.getLogger(__name__)

# What a batch has sent is stored when it ends, so a kill repeats no more than this.
_BATCH_SECONDS = 0.5
_EVENTS_PER_READ = 100
_PAUSE_AFTER_OUTAGE, _PAUSE_AFTER_FAULT = 1, 60


@dataclass(frozen=True)
class BatchContext:
    settings: NotifierSettings
    database: Executor
    tail: EventTail
    sender: Sender
    encryption: Encryption


class DeliveryBatch:
    """It stores nothing itself. At every await, `endpoint` and `attempts` are fit to be stored."""

    def __init__(self, context: BatchContext, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self.attempts: list[Attempt] = []
        self._context, self._dialect = context, DIALECTS[endpoint.format]
        self._over = False

    def end(self) -> None:
        """Start no further request."""
        self._over = True

    async def take(self) -> None:
        try:
            await self._send_what_is_due()
        except PositionGoneError as error:
            self._disable(f"{error} Replay from there.")
        except OtherKeyError as error:
            # Not disabled, so that it goes on by itself with the right key.
            log.error("a webhook cannot be decrypted", extra=self._facts() | {"cause": str(error)})
            self._pause(_PAUSE_AFTER_FAULT)
        except Exception as error:
            if is_outage(error):
                self._pause(_PAUSE_AFTER_OUTAGE)
            else:
                log.exception("a webhook's delivery batch failed", extra=self._facts())
                self._pause(_PAUSE_AFTER_FAULT)

    async def _send_what_is_due(self) -> None:
        context, endpoint = self._context, self.endpoint
        retries = []
        if endpoint.retry_due:
            retries = await due_retries(context.database, endpoint.id, _EVENTS_PER_READ)
        deadline = time.monotonic() + _BATCH_SECONDS
        for delivery in retries:
            await self._deliver(delivery)
            if self._over or time.monotonic() > deadline:
                return
        selector = _selector(endpoint.filter, is_chat=self._dialect.message is not None)
        while True:
            batch = await context.tail.read(selector, endpoint.position, _EVENTS_PER_READ)
            for sequence, body in batch.events:
                await self._deliver(DueDelivery(uuid7(), sequence, 0, datetime.now(UTC), body))
                endpoint.position = sequence
                if self._over or time.monotonic() > deadline:
                    return
            endpoint.position = batch.position
            if len(batch.events) < _EVENTS_PER_READ:
                return

    @cached_property
    def _decrypted(self) -> list[str]:
        """Its URL, then its secrets."""
        tokens = (self.endpoint.encrypted_url, *self.endpoint.encrypted_secrets)
        return [self._context.encryption.decrypt(token) for token in tokens]

    async def _deliver(self, delivery: DueDelivery) -> None:
        dialect, event = self._dialect, orjson.loads(delivery.body)
        base_url = self._context.settings.url
        payload = dialect.payload(delivery.body, event, base_url)
        url, *secrets = self._decrypted
        headers = signature_headers(event["id"], payload, secrets)
        headers |= dialect.headers(base_url)
        with span("webhook", [event.get("traceparent")], **self._facts()) as sending:
            if traceparent := current_traceparent():
                headers["traceparent"] = traceparent
            answer = await self._context.sender.post(url, dialect.query, payload, headers)
            sending.set_attribute("kernelfeed.outcome", answer.error or "delivered")
        self._note(delivery, event, answer)

    def _note(self, delivery: DueDelivery, event: Mapping[str, Any], answer: Answer) -> None:
        endpoint, dialect, now = self.endpoint, self._dialect, datetime.now(UTC)
        if answer.error is None:
            endpoint.failures, endpoint.last_success_at = 0, now
            self._pause(dialect.pace)
            wait = None
        else:
            endpoint.failures += 1
            self._pause(max(dialect.pace, endpoint_pause(endpoint.failures, answer)))
            wait = None if event["type"] == TEST_EVENT else self._after_failure(delivery, answer)
        ended: DeliveryState = "failed" if answer.error else "delivered"
        self.attempts.append(
            Attempt(
                subscription_id=endpoint.id,
                id=delivery.id,
                sequence=delivery.sequence,
                event_id=event["id"],
                type=event["type"],
                state=ended if wait is None else "pending",
                attempts=delivery.attempts + 1,
                status=answer.status,
                error=answer.error,
                created_at=delivery.created_at,
                attempted_at=now,
                next_attempt_at=None if wait is None else now + timedelta(seconds=wait),
                body=None if wait is None else delivery.body,
            )
        )

    def _after_failure(self, delivery: DueDelivery, answer: Answer) -> float | None:
        """Seconds until the next attempt. One that disables the endpoint waits to be enabled."""
        wait = retry_wait(self._context.settings.webhook_retries, delivery.attempts + 1, answer)
        if reason := reason_to_disable(
            answer,
            gone=self._dialect.gone,
            was_last=wait is None,
            first_tried=delivery.created_at,
            last_success=self.endpoint.last_success_at,
        ):
            self._disable(reason)
            return 0
        return wait

    def _pause(self, seconds: float) -> None:
        if seconds:
            self.endpoint.resume_at = datetime.now(UTC) + timedelta(seconds=seconds)
            self.end()

    def _disable(self, reason: str) -> None:
        log.warning("a webhook was disabled", extra=self._facts() | {"cause": reason})
        self.endpoint.disabled_reason = reason
        self.end()

    def _facts(self) -> dict[str, str]:
        return {"subscription": str(self.endpoint.id)}


@lru_cache(maxsize=4096)
def _selector(stored: bytes, *, is_chat: bool) -> Selector:
    return Selector(EventFilter.model_validate_json(stored), for_people=is_chat)
