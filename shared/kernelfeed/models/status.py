from datetime import datetime
from uuid import UUID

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


class WorkerStatus(Model):
    name: str
    runner: str | None = Field(description="Null if its key is not registered: it gets no jobs.")
    operator: str | None
    hardware: str
    device: str
    sandbox: str
    rerun: UUID | None = Field(description="What it is running.")
    progress: str | None


class RerunQueue(Model):
    """The reruns in flight that asked for one kind of hardware."""

    hardware: str
    queued: int
    running: int
    workers: int = Field(description="Live, registered workers that could take them.")
    oldest_seconds: float


class Status(Model):
    idle: bool = Field(
        description="All is ranked and announced, and no rerun is running or could start."
    )
    faults: list[str] = Field(default_factory=list, description="What is wrong, worst first.")
    counts: Counts
    queues: list[Queue]
    sources: list[SourceStatus]
    services: dict[str, int] = Field(description="Copies of each service that are alive.")
    workers: list[WorkerStatus] = Field(default_factory=list)
    reruns: list[RerunQueue] = Field(default_factory=list)
