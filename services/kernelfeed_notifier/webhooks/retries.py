"""When to try again, and when to leave an endpoint alone."""

import random
from collections.abc import Collection, Sequence
from datetime import datetime
from typing import NamedTuple

_JITTER = 0.1
_FAILURES_BEFORE_PAUSING, _LONGEST_PAUSE = 10, 30
# Standard Webhooks asks a sender to slow down at these.
_OVERLOADED = (429, 502, 504)


class Answer(NamedTuple):
    status: int | None
    # None if the event was delivered.
    error: str | None = None
    retry_after: float = 0


def retry_wait(schedule: Sequence[float], attempts: int, answer: Answer) -> float | None:
    """Seconds until a failed delivery's next attempt, or None if it has had them all."""
    if attempts > len(schedule):
        return None
    return max(schedule[attempts - 1] * random.uniform(1, 1 + _JITTER), answer.retry_after)


def endpoint_pause(failures: int, answer: Answer) -> float:
    """Seconds in which the endpoint is sent nothing, after so many failures in a row.

    Without it, a bulk import would give a dead endpoint a million deliveries to retry.
    """
    past = failures - _FAILURES_BEFORE_PAUSING
    pause: float = min(2 ** min(past, 10), _LONGEST_PAUSE) if past >= 0 else 0
    return max(pause, answer.retry_after, 1 if answer.status in _OVERLOADED else 0)


def reason_to_disable(
    answer: Answer,
    *,
    gone: Collection[int],
    was_last: bool,
    first_tried: datetime,
    last_success: datetime | None,
) -> str | None:
    """After a failed attempt. An endpoint that has accepted another event since is left on."""
    if answer.status in gone:
        return f"It answered HTTP {answer.status}, which means that it is gone or forbidden."
    if was_last and (last_success is None or last_success < first_tried):
        return f"Every attempt since {first_tried:%Y-%m-%d %H:%M} UTC has failed. {answer.error}"
    return None
