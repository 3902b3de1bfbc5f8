"""Errors, typed by what the caller should do about them."""

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError

_FAULTS_NAMED = 3
# A message may quote what was sent, such as a key in place of an id, and may become a public event.
_API_KEY = re.compile(r"\bkf_[\w-]{40,}", re.ASCII)


class KernelfeedError(Exception):
    """Something a person can mend. The message is a sentence; `code` is stable."""

    status = 400

    def __init__(self, code: str, message: str) -> None:
        super().__init__(_API_KEY.sub("kf_***", message))
        self.code = code


class UsageError(KernelfeedError):
    """A setting or an argument is wrong. The command exits 2."""


class NotFoundError(KernelfeedError):
    status = 404


class ConflictError(KernelfeedError):
    status = 409


class TooLargeError(KernelfeedError):
    status = 413


class InvalidError(KernelfeedError):
    """The input is well-formed, but cannot be accepted."""

    status = 422


class UnauthorizedError(KernelfeedError):
    status = 401


class ForbiddenError(KernelfeedError):
    status = 403


class RateLimitedError(KernelfeedError):
    status = 429

    def __init__(self, message: str, retry_after: int) -> None:
        super().__init__("RATE_LIMITED", message)
        self.retry_after = retry_after


def explain(error: "ValidationError") -> str:
    """Name the fields at fault and why, without echoing input, which may be huge or secret."""
    faults = error.errors(include_url=False, include_input=False)
    named = []
    for fault in faults[:_FAULTS_NAMED]:
        field = ".".join(str(part)[:60] for part in fault["loc"])
        cause = fault["msg"].removeprefix("Value error, ")
        named.append(f"{field}: {cause}" if field else cause)
    if len(faults) > _FAULTS_NAMED:
        named.append(f"and {len(faults) - _FAULTS_NAMED} more")
    return "; ".join(named)
