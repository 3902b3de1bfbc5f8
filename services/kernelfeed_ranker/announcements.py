"""The events that follow from ranking a group."""

from typing import Any

from kernelfeed.catalog.changes import ChangeKind
from kernelfeed.catalog.ranking import improvement
from kernelfeed.events.pending import Draft, draft
from kernelfeed.models.events import EventType
from kernelfeed.models.runs import Run


def run_changed(kind: ChangeKind, run: Run, data: dict[str, Any], traceparent: str | None) -> Draft:
    event = EventType(f"kernelfeed.run.{kind}")
    return draft(event, str(run.id), {"run": run.as_json(), **data}, traceparent)


def leader_changed(
    key: str, leader: Run | None, previous: Run | None, *, reinstated: bool, traceparent: str | None
) -> Draft:
    """`leader` is None when a group loses its last ranked run, `previous` when it gains a first."""
    gain = None
    if leader and leader.primary and previous and previous.primary:
        gain = improvement(previous.primary.value, leader.primary.value)
    cause = "reinstatement" if reinstated else "new_run"
    if previous and previous.ineligible and not reinstated:
        cause = "supersession" if "SUPERSEDED" in previous.ineligible else "retraction"
    data = {
        "leader": leader and leader.as_json(),
        "previous": previous and previous.as_json(),
        "improvement": gain,
        "cause": cause,
    }
    return draft(EventType.LEADER_CHANGED, key, data, traceparent)
