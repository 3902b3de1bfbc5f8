from datetime import datetime

from pydantic import Field

from kernelfeed.models.base import Model


class Counts(Model):
    runs: int
    ranked_runs: int
    groups: int
    operations: int
    events: int
    dead_letters: int
    awaiting_review: int
    skipped: dict[str, int] = Field(description="Source records that do not count, by reason.")


class Queue(Model):
    name: str
    lag: int = Field(description="Items that wait or are being worked on.")
    oldest_seconds: float | None


class SourceStatus(Model):
    name: str
    failing: bool
    reason: str | None
    notice: str | None
    last_pass_at: datetime | None
    last_success_at: datetime | None


class Status(Model):
    idle: bool = Field(description="Everything published so far is ranked and announced.")
    counts: Counts
    queues: list[Queue]
    sources: list[SourceStatus]
    services: dict[str, int] = Field(description="Copies of each service that are alive.")
