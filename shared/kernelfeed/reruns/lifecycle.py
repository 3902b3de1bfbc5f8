"""A rerun's life as a state machine. Whatever happens, and however often, it ends once."""

from dataclasses import dataclass, replace

from kernelfeed.models.events import EventType
from kernelfeed.models.reruns import RerunState

MAX_LOSSES = 3


@dataclass(frozen=True, slots=True)
class Life:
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


Happening = Started | HandedBack | Lost | Measured | Published | Cancelled


def after(life: Life, happening: Happening) -> Life:
    """`life` itself where the happening is late, repeated or out of place."""
    measuring = life.state == "running" and not life.measured
    match happening:
        case Started() if life.state == "queued":
            return replace(life, state="running", attempts=life.attempts + 1)
        case HandedBack(attempt) if measuring and attempt == life.attempts:
            return replace(life, state="queued")
        case Lost(attempt) if measuring and attempt == life.attempts:
            losses = life.losses + 1
            return replace(life, state="queued" if losses < MAX_LOSSES else "failed", losses=losses)
        case Measured(attempt) if measuring and attempt == life.attempts:
            return replace(life, measured=True)
        case Published() if life.state == "running" and life.measured:
            return replace(life, state="finished")
        case Cancelled() if life.state == "queued" or measuring:
            return replace(life, state="cancelled")
    return life


def announcement(before: Life, now: Life) -> EventType | None:
    """Every way to end is `rerun.finished`, so a subscriber has one event to wait for."""
    if now.state in (before.state, "queued"):
        return None
    return EventType.RERUN_STARTED if now.state == "running" else EventType.RERUN_FINISHED
