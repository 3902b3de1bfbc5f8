"""Plans for any route: one request, a paged list, and waiting out a restart."""

import logging
import random
from collections.abc import Iterator, Mapping
from typing import Any, Generic, TypeVar
from urllib.parse import quote
from uuid import UUID

import httpx
from pydantic import ValidationError

from kernelfeed.client.steps import Give, Items, Pause, Plan, Send
from kernelfeed.errors import KernelfeedError, UsageError, explain
from kernelfeed.models.base import Model, Page, Problem

log = logging.getLogger(__name__)
M = TypeVar("M", bound=Model)
_PAGE = 200
_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 5.0
_LONGEST_RATE_WAIT = 60


class _Page(Page[M], Generic[M]):
    warnings: tuple[str, ...] = ()


def send(method: str, path: str, *, stream: bool = False, **options: Any) -> Plan[httpx.Response]:
    response: httpx.Response = yield Send(method, path, options, stream)
    wait = response.headers.get("Retry-After", "")
    # A long loop of reads is slowed by the rate limit, not broken by it.
    if method == "GET" and response.status_code == 429 and wait.isdecimal() and not stream:
        yield Pause(min(int(wait), _LONGEST_RATE_WAIT))
        response = yield Send(method, path, options, stream)
    if not response.is_success:
        raise refusal(_parsed(Problem, response))
    return response


def request(model: type[M], method: str, path: str, **options: Any) -> Plan[M]:
    """Call any route under `/api/v1`. The options are httpx's."""
    return _parsed(model, (yield from send(method, path, **options)))


def get(model: type[M], path: str, **query: Any) -> Plan[M]:
    given = {name: value for name, value in query.items() if value is not None}
    return request(model, "GET", path, params=given)


def pages(model: type[M], path: str, **query: Any) -> Items[M]:
    page_type: Any = _Page.__class_getitem__(model)
    cursor = None
    while True:
        page = yield from get(page_type, path, **query, limit=_PAGE, cursor=cursor)
        for warning in () if cursor else page.warnings:
            log.warning("%s", warning)
        for item in page.items:
            yield Give(item)
        if (cursor := page.next_cursor) is None:
            return


def segment(value: str | UUID) -> str:
    """One segment of a path, whatever it holds."""
    return quote(str(value), safe=":", errors="replace").replace(".", "%2E") or "%20"


def checked(model: type[M], given: Mapping[str, Any]) -> M:
    """A caller's arguments as a request, or an error that names the one at fault."""
    try:
        return model.model_validate(given)
    except ValidationError as error:
        raise UsageError("INVALID_REQUEST", explain(error)) from None


def refusal(problem: Problem) -> KernelfeedError:
    needs_a_key = "This needs a key. Set KERNELFEED_API_KEY to one from `kernelfeed keys create`."
    error = KernelfeedError(
        problem.code, needs_a_key if problem.code == "MISSING_KEY" else problem.detail
    )
    error.status = problem.status
    return error


def bad_response(response: httpx.Response) -> KernelfeedError:
    url = str(response.url.copy_with(userinfo=b"")).partition("/api/v1")[0]
    error = KernelfeedError(
        "BAD_RESPONSE", f"{url} answered HTTP {response.status_code}, but not as Kernelfeed does."
    )
    error.status = response.status_code
    return error


def may_pass(error: KernelfeedError) -> bool:
    """Whether the same request may yet succeed. A proxy answers 502 while the api restarts."""
    return error.code == "UNREACHABLE" or error.status >= 500 or error.status == 429


def pauses() -> Iterator[float]:
    pause = _FIRST_PAUSE
    while True:
        yield pause * random.uniform(0.5, 1)
        pause = min(pause * 2, _LONGEST_PAUSE)


def _parsed(model: type[M], response: httpx.Response) -> M:
    try:
        return model.model_validate_json(response.content)
    except ValidationError:
        raise bad_response(response) from None
