"""The notifier's inbox: events that have happened, and wait for their sequence numbers."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any, Literal

import orjson
import zstandard
from uuid_utils.compat import uuid7

from kernelfeed.infra.database import Connection
from kernelfeed.infra.telemetry.tracing import current_traceparent
from kernelfeed.models.events import EVENT_SOURCE, EventType

PendingEvent = dict[str, Any]
_EVENTS_PER_ROW = 100


def pending_event(
    kind: EventType | Literal["kernelfeed.subscription.test"],
    subject: str,
    data: dict[str, Any],
    traceparent: str | None = None,
) -> PendingEvent:
    event = {
        "specversion": "1.0",
        "id": uuid7(),
        "source": EVENT_SOURCE,
        "type": str(kind),
        "subject": subject,
        "time": datetime.now(UTC),
        "datacontenttype": "application/json",
        "data": data,
    }
    if traceparent := traceparent or current_traceparent():
        event["traceparent"] = traceparent
    return event


async def add_pending(transaction: Connection, pending: Sequence[PendingEvent]) -> None:
    """They keep this order. Notify `EVENTS_PENDING` after the commit."""
    rows = [pending[at : at + _EVENTS_PER_ROW] for at in range(0, len(pending), _EVENTS_PER_ROW)]
    if rows:
        await transaction.executemany(
            "INSERT INTO pending_events (count, events) VALUES ($1, $2)",
            [(len(some), stored_form(some)) for some in rows],
        )


def stored_form(pending: Sequence[PendingEvent]) -> bytes:
    """They are much alike, and would otherwise be written to disk a second time in full."""
    return zstandard.compress(orjson.dumps(pending, option=orjson.OPT_UTC_Z), level=1)


def read_pending(stored: bytes) -> list[PendingEvent]:
    pending: list[PendingEvent] = orjson.loads(zstandard.decompress(stored))
    return pending
