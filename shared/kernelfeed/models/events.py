from datetime import datetime
from enum import StrEnum
from typing import Any, Literal
from uuid import UUID

from pydantic import Field

from kernelfeed.models.base import Model

EVENT_SOURCE = "urn:kernelfeed"
SEQUENCE_DIGITS = 20


class EventType(StrEnum):
    RUN_PUBLISHED = "kernelfeed.run.published"
    RUN_RETRACTED = "kernelfeed.run.retracted"
    RUN_SUPERSEDED = "kernelfeed.run.superseded"
    RUN_REINSTATED = "kernelfeed.run.reinstated"
    RUN_VERIFIED = "kernelfeed.run.verified"
    LEADER_CHANGED = "kernelfeed.group.leader_changed"
    RERUN_QUEUED = "kernelfeed.rerun.queued"
    RERUN_STARTED = "kernelfeed.rerun.started"
    RERUN_FINISHED = "kernelfeed.rerun.finished"
    RERUN_REJECTED = "kernelfeed.rerun.rejected"
    SOURCE_FAILING = "kernelfeed.source.failing"
    SOURCE_RECOVERED = "kernelfeed.source.recovered"


class Event(Model):
    """A CloudEvent. Its `id` is the same on every channel and every redelivery."""

    specversion: Literal["1.0"] = "1.0"
    id: UUID
    source: str
    type: str
    subject: str
    time: datetime
    datacontenttype: str = "application/json"
    sequence: str = Field(description="Zero-padded; counts up from 1 without a gap.")
    traceparent: str | None = None
    data: dict[str, Any]
