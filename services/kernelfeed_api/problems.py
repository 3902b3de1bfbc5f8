"""Every error as RFC 9457 problem details with a stable `code`, or as a page where one was due."""

import logging
from collections.abc import Mapping
from http import HTTPStatus

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from kernelfeed.errors import KernelfeedError, RateLimitedError, UnauthorizedError
from kernelfeed.infra.retries import describe, is_outage
from kernelfeed.models.base import Problem
from kernelfeed.text import clip, storable
from kernelfeed_api.access import KEY_COOKIE
from kernelfeed_api.backend import FOR_GOOD
from kernelfeed_api.pages.rendering import render
from kernelfeed_api.request_limits import check_url, with_bounded_body

log = logging.getLogger(__name__)
MEDIA_TYPE = "application/problem+json"
_FOR_PROGRAMS = ("/api/", "/healthz", "/readyz", "/metrics", "/openapi.json", "/asyncapi.json")


def problem(
    request: Request, status: int, code: str, detail: str, headers: Mapping[str, str] | None = None
) -> Response:
    body = Problem(
        title=HTTPStatus(status).phrase, status=status, code=code, detail=storable(detail)
    )
    if not request.scope["path"].startswith(_FOR_PROGRAMS):
        typed, own = getattr(request.state, "typed", None), hasattr(request.state, "own_form")
        shown = {
            "problem": body,
            "typed": typed,
            "may_resend": own and request.scope["path"] != "/sign-in",
        }
        return render(request, "error", status=status, headers=headers, **shown)
    return Response(body.model_dump_json(), status, headers, MEDIA_TYPE)


def answer_with_problems(app: FastAPI) -> None:
    app.add_middleware(_Guard)

    @app.exception_handler(KernelfeedError)
    async def refused(request: Request, error: KernelfeedError) -> Response:
        headers = {}
        if isinstance(error, RateLimitedError):
            headers["Retry-After"] = str(error.retry_after)
        if isinstance(error, UnauthorizedError):
            headers["WWW-Authenticate"] = "Bearer"
        return problem(request, error.status, error.code, str(error), headers)

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> Response:
        faults = [
            f"{clip('.'.join(map(str, fault['loc'][1:] or fault['loc'])), 100)}: "
            + ("it is not known here" if fault["type"] == "extra_forbidden" else fault["msg"])
            for fault in error.errors()[:5]
        ]
        detail = "; ".join(faults).replace("Value error, ", "")
        return problem(request, 422, "INVALID_REQUEST", detail)

    @app.exception_handler(ClientDisconnect)
    async def abandoned(request: Request, _: ClientDisconnect) -> Response:
        return problem(request, 400, "CUT_OFF", "The connection closed before the body's end.")

    @app.exception_handler(HTTPException)
    async def unrouted(request: Request, error: HTTPException) -> Response:
        code = "TOO_LARGE" if error.status_code == 413 else HTTPStatus(error.status_code).name
        return problem(request, error.status_code, code, error.detail, error.headers)


class _Guard:
    """Refuses what no route could use, and answers for what no route expected."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        try:
            check_url(scope)
        except KernelfeedError as error:
            refusal = problem(Request(scope), error.status, error.code, str(error))
            return await refusal(scope, receive, send)
        started = False

        async def watch(message: Message) -> None:
            nonlocal started
            started = True
            if message["type"] == "http.response.start" and KEY_COOKIE in Request(scope).cookies:
                _forbid_storing(MutableHeaders(scope=message))
            await send(message)

        try:
            await self._app(scope, with_bounded_body(scope, receive), watch)
        except Exception as error:
            if started:
                raise
            await _unexpected(Request(scope), error)(scope, receive, send)


def _forbid_storing(headers: MutableHeaders) -> None:
    """Going back shows a stored answer without asking, even after signing out."""
    if headers.get("Cache-Control") != FOR_GOOD:
        headers["Cache-Control"] = "no-store"


def _unexpected(request: Request, error: Exception) -> Response:
    if is_outage(error):
        log.warning("a request met an outage", extra={"cause": describe(error)})
        detail = "Postgres or Redis is not answering. Try again shortly."
        return problem(request, 503, "UNAVAILABLE", detail, {"Retry-After": "2"})
    log.error("a request failed", exc_info=error, extra={"path": request.url.path})
    return problem(request, 500, "INTERNAL_ERROR", "Something went wrong; the api's log says what.")
