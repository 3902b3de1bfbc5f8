"""A rerun's lifecycle as a state machine. Whatever happens, and however often, it ends once."""

from dataclasses import dataclass, replace

from kernelfeed.models.events import EventType
from kernelfeed.models.reruns import RerunState

MAX_LOSSES = 3


@dataclass(frozen=True, slots=True)
class Status:
    state: RerunState = "queued"
    attempts: int = 0
    # Attempts that ended through a fault of ours.
    losses: int = 0
    # Its result is in, and only has to be published.
    measured: bool = False


@dataclass(frozen=True, slots=True)
class Started:
    pass


@dataclass(frozen=True, slots=True)
class HandedBack:
    """Its worker was stopped or revoked, which says nothing against the job."""

    attempt: int


@dataclass(frozen=True, slots=True)
class Lost:
    """Its worker died, or failed."""

    attempt: int


@dataclass(frozen=True, slots=True)
class Measured:
    attempt: int


@dataclass(frozen=True, slots=True)
class Published:
    pass


@dataclass(frozen=True, slots=True)
class Cancelled:
    pass


Transition = Started | HandedBack | Lost | Measured | Published | Cancelled


def after(status: Status, transition: Transition) -> Status:
    """`status` itself where the transition is late, repeated or out of place."""
    measuring = status.state == "running" and not status.measured
    match transition:
        case Started() if status.state == "queued":
            return replace(status, state="running", attempts=status.attempts + 1)
        case HandedBack(attempt) if measuring and attempt == status.attempts:
            return replace(status, state="queued")
        case Lost(attempt) if measuring and attempt == status.attempts:
            losses = status.losses + 1
            return replace(
                status, state="queued" if losses < MAX_LOSSES else "failed", losses=losses
            )
        case Measured(attempt) if measuring and attempt == status.attempts:
            return replace(status, measured=True)
        case Published() if status.state == "running" and status.measured:
            return replace(status, state="finished")
        case Cancelled() if status.state == "queued" or measuring:
            return replace(status, state="cancelled")
    return status


def announcement(before: Status, now: Status) -> EventType | None:
    """Every way to end is `rerun.finished`, so a subscriber has one event to wait for."""
    if now.state in (before.state, "queued"):
        return None
    return EventType.RERUN_STARTED if now.state == "running" else EventType.RERUN_FINISHED
