"""Events as the home page tells them: newest first, and one line for one change."""

from dataclasses import dataclass
from datetime import datetime

from kernelfeed.events.filters import Selector
from kernelfeed.events.log import find_events, last_sequence
from kernelfeed.infra.database import Executor
from kernelfeed.models.events import TYPE_PREFIX, Event, EventFilter
from kernelfeed.models.reruns import Rerun
from kernelfeed.models.runs import Run
from kernelfeed.reruns.store import withdrawn_among

_EVENTS = 30


@dataclass(frozen=True)
class Entry:
    sequence: int
    kind: str
    time: datetime
    subject: str
    run: Run | None
    rerun: Rerun | None
    improvement: float | None
    cause: str | None
    reason: str | None


@dataclass(frozen=True)
class Feed:
    entries: list[Entry]
    head: int
    # The sequence number from which the next page reads back.
    older: int | None


async def read_feed(database: Executor, until: int | None) -> Feed:
    head = await last_sequence(database)
    last = min(until or head, head)
    events = await find_events(database, Selector(EventFilter()), range(last, 0, -1), _EVENTS + 1)
    entries = [_entry(Event.model_validate_json(body)) for _, body in events[:_EVENTS]]
    reruns = [entry.rerun for entry in entries if entry.rerun]
    withdrawn = await withdrawn_among(database, [rerun.id for rerun in reruns])
    for rerun in reruns:
        rerun.withdrawn = rerun.id in withdrawn
    return Feed(_told_once(entries), head, events[-1].sequence if events[_EVENTS:] else None)


def _told_once(entries: list[Entry]) -> list[Entry]:
    """A new leader's line stands for its publication, and a rerun's last for its earlier ones."""
    leaders = {e.run.id for e in entries if e.run and e.kind == "group.leader_changed"}
    latest = {e.subject: e for e in reversed(entries) if e.kind.startswith("rerun.")}
    return [
        entry
        for entry in entries
        if latest.get(entry.subject, entry) is entry
        and not (entry.kind == "run.published" and entry.run and entry.run.id in leaders)
    ]


def _entry(event: Event) -> Entry:
    return Entry(
        sequence=int(event.sequence),
        kind=event.type.removeprefix(TYPE_PREFIX),
        time=event.time,
        subject=event.subject,
        run=event.run or event.leader,
        rerun=event.rerun,
        improvement=event.data.get("improvement"),
        cause=event.data.get("cause"),
        reason=event.data.get("reason"),
    )
