"""What each type of event has in its `data`, for the AsyncAPI document."""

from typing import Literal

from pydantic import Field

from kernelfeed.models.base import Model
from kernelfeed.models.events import EventType
from kernelfeed.models.reruns import Rerun
from kernelfeed.models.runs import Run


class RunPublished(Model):
    """A new run, with its rank at that moment."""

    run: Run


class StandingChanged(Model):
    """A run was retracted, superseded or reinstated."""

    run: Run
    reason: str


class RunVerified(Model):
    """A rerun raised a run's evidence level."""

    run: Run
    rerun: Rerun


class AuditFailed(Model):
    """A run's kernel met its problem's rule, and the audit has a counterexample."""

    run: Run
    rerun: Rerun
    reason: str


class LeaderChanged(Model):
    """A group has a different leader."""

    leader: Run | None = Field(description="Null if the group has no ranked run left.")
    previous: Run | None
    improvement: float | None
    cause: Literal["new_run", "reinstatement", "supersession", "retraction"]


class RerunChanged(Model):
    """A rerun has a new state."""

    rerun: Rerun


class SourceBackfilled(Model):
    """A scrape or an import brought history, whose own events say `backfill`."""

    source: str
    runs: int = Field(description="Those that were stored when it ended.")


class SourceChanged(Model):
    """A source began to fail, or ceased to."""

    source: str
    reason: str


class CatalogRestored(Model):
    """The catalog went back to a backup. What was announced between that and this is undone."""

    last_kept: str = Field(description="The `sequence` of the backup's last event.")


EVENT_DATA: dict[EventType, type[Model]] = {
    EventType.RUN_PUBLISHED: RunPublished,
    EventType.RUN_RETRACTED: StandingChanged,
    EventType.RUN_SUPERSEDED: StandingChanged,
    EventType.RUN_REINSTATED: StandingChanged,
    EventType.RUN_VERIFIED: RunVerified,
    EventType.RUN_AUDIT_FAILED: AuditFailed,
    EventType.LEADER_CHANGED: LeaderChanged,
    EventType.RERUN_QUEUED: RerunChanged,
    EventType.RERUN_STARTED: RerunChanged,
    EventType.RERUN_FINISHED: RerunChanged,
    EventType.RERUN_REJECTED: RerunChanged,
    EventType.SOURCE_FAILING: SourceChanged,
    EventType.SOURCE_RECOVERED: SourceChanged,
    EventType.SOURCE_BACKFILLED: SourceBackfilled,
    EventType.CATALOG_RESTORED: CatalogRestored,
}
