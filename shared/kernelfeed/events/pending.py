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

Draft = dict[str, Any]
_DRAFTS_PER_ROW = 500


def draft(
    kind: EventType | Literal["kernelfeed.subscription.test"],
    subject: str,
    data: dict[str, Any],
    traceparent: str | None = None,
) -> Draft:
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


async def add_drafts(transaction: Connection, drafts: Sequence[Draft]) -> None:
    """They keep this order. Nudge `EVENTS_DRAFTED` after the commit."""
    for start in range(0, len(drafts), _DRAFTS_PER_ROW):
        some = drafts[start : start + _DRAFTS_PER_ROW]
        await transaction.execute(
            "INSERT INTO event_drafts (count, drafts) VALUES ($1, $2)",
            len(some),
            # They are much alike, and would otherwise be written to disk a second time in full.
            zstandard.compress(orjson.dumps(some, option=orjson.OPT_UTC_Z), level=1),
        )


def read_drafts(stored: bytes) -> list[Draft]:
    drafts: list[Draft] = orjson.loads(zstandard.decompress(stored))
    return drafts
