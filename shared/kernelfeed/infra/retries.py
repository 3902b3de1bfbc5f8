"""What is worth trying again, and when. An outage is retried for as long as it lasts."""

import asyncio
import errno
import logging
import re
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any, TypeVar

import redis.exceptions
from tenacity import (
    AsyncRetrying,
    RetryCallState,
    retry_if_exception,
    wait_exponential,
    wait_random_exponential,
)
from tenacity.wait import wait_base

log = logging.getLogger(__name__)
T = TypeVar("T")

# Connection, read-only standby, idle timeout, deadlock, resources, lock, shutdown and I/O.
_PASSING_SQLSTATES = ("08", "25006", "25P03", "40", "53", "55P03", "57", "58")
_NETWORK_ERRORS = (errno.ENETDOWN, errno.ENETUNREACH, errno.EHOSTDOWN, errno.EHOSTUNREACH)
# Replies that redis-py has no class for. A pipeline quotes its command before the reply.
_PASSING_REDIS_REPLY = re.compile(
    r"(^|caused error: \W*)(MISCONF|NOREPLICAS|BUSY|UNBLOCKED force unblock) "
)
_DEAD_CONNECTION = re.compile(r"\b(closed|released|in progress|is cancelling|state)\b")


@contextmanager
def heeding_cancellation() -> Iterator[None]:
    """Raise a cancellation that the block swallowed. Put it in any loop that runs until cancelled.

    On Python 3.11, `asyncio.wait_for` drops a cancellation that arrives just as its work ends, and
    redis-py sends every command through it. The loop would go on, and SIGTERM would not stop it.
    """
    task = asyncio.current_task()
    assert task is not None
    before = task.cancelling()
    try:
        yield
    finally:
        if task.cancelling() > before:
            raise asyncio.CancelledError


def is_outage(error: BaseException) -> bool:
    if isinstance(error, redis.exceptions.AuthenticationError):
        return False
    if isinstance(
        error,
        ConnectionError
        | TimeoutError
        | redis.exceptions.ConnectionError
        | redis.exceptions.TimeoutError
        | redis.exceptions.OutOfMemoryError
        | redis.exceptions.ReadOnlyError
        | redis.exceptions.MasterDownError
        | redis.exceptions.ExecAbortError,
    ):
        return True
    if isinstance(error, OSError):
        return error.errno in _NETWORK_ERRORS
    if isinstance(error, redis.exceptions.ResponseError):
        return bool(_PASSING_REDIS_REPLY.search(str(error)))
    if str(getattr(error, "sqlstate", "")).startswith(_PASSING_SQLSTATES):
        return True
    # A database that is closed for maintenance shares its SQLSTATE with faults in a query.
    if getattr(error, "sqlstate", "") == "55000":
        return "not currently accepting connections" in str(error)
    # asyncpg reports a connection that died mid-use with errors of its own, which have no
    # SQLSTATE. They are known by name, since services without a database never import it.
    if type(error).__name__ in ("InterfaceError", "InternalClientError"):
        return bool(_DEAD_CONNECTION.search(str(error)))
    # None of the URL's hosts is the primary, as in the middle of a failover.
    return type(error).__name__ == "TargetServerAttributeNotMatched"


def describe(error: BaseException) -> str:
    """redis-py's `repr` leaves out the message, and a timeout's `str` is empty."""
    return f"{type(error).__name__}: {error}".removesuffix(": ")


def shorten_outages(record: logging.LogRecord) -> bool:
    """A filter for a library's logger, which turns its error about an outage into a warning."""
    error = record.exc_info[1] if record.exc_info else None
    if error is None or not is_outage(error):
        return True
    log.warning("waiting out an outage", extra={"doing": record.name, "cause": describe(error)})
    return False


def backoff(first: float, longest: float) -> wait_base:
    """Pauses that double. Each is from half to all of its length, so that copies drift apart."""
    half = {"multiplier": first / 2, "max": longest / 2}
    return wait_exponential(**half) + wait_random_exponential(**half)


_OUTAGES: dict[str, Any] = {"retry": retry_if_exception(is_outage), "wait": backoff(0.05, 2)}


async def retry_outages(work: Callable[[], Awaitable[T]], doing: str) -> T:
    """Run `work`, which must be idempotent, until it gets past any outage."""

    async def attempt() -> T:
        with heeding_cancellation():
            return await work()

    def warn(state: RetryCallState) -> None:
        if error := state.outcome and state.outcome.exception():
            log.warning("waiting out an outage", extra={"doing": doing, "cause": describe(error)})

    return await AsyncRetrying(**_OUTAGES, before_sleep=warn)(attempt)


def retry_after(header: str | None, now: datetime, *, longest: float) -> float:
    """The seconds that the header asks for, up to `longest`. Nonsense asks for none."""
    try:
        seconds = float(header or 0)
    except ValueError:
        try:
            moment = parsedate_to_datetime(header or "")
        except (ValueError, OverflowError):
            return 0
        seconds = (moment.replace(tzinfo=moment.tzinfo or UTC) - now).total_seconds()
    return min(seconds, longest) if seconds > 0 else 0
