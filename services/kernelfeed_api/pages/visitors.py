"""Who may see pages, and the forms that they send."""

from collections.abc import Awaitable, Callable
from typing import Annotated
from urllib.parse import parse_qsl, urlsplit

from fastapi import APIRouter, Depends, Request
from pydantic import ValidationError

from kernelfeed.catalog.reads.directory import directory_of
from kernelfeed.catalog.references import find_run_id
from kernelfeed.catalog.runs import runs_by_id
from kernelfeed.errors import ForbiddenError, TooLargeError, UnauthorizedError
from kernelfeed.models.keys import ApiKey, Scope
from kernelfeed.models.runs import Run
from kernelfeed_api.access import limit_rate, may_read, network_of, signed_in_key
from kernelfeed_api.backend import Backend, Using
from kernelfeed_api.settings import PageSettings

# Link checkers and chat previews ask with HEAD.
GET_OR_HEAD = ["GET", "HEAD"]
_MINUTE, _HOUR = 60, 3600
# Room for the longest note in four-byte characters, each byte written as %XX.
MAX_FORM_BYTES = 64 << 10
# What signing in adds to a form that it sends again.
_SIGNING_IN = ("key", "then", "resend")


def page_router() -> APIRouter:
    """A form is read before anything can refuse it, so that the refusal can give it back."""
    return APIRouter(dependencies=[Depends(posted_form), Depends(may_read), Depends(_names)])


async def _names(backend: Using) -> None:
    """Templates name operations by the directory that was read last."""
    await directory_of(backend.database.pool)


def signed_in_with(scope: Scope) -> Callable[..., Awaitable[ApiKey]]:
    """A dependency that gives the visitor's key, and counts a form against its rate limit."""

    async def check(request: Request, backend: Using) -> ApiKey:
        key = await signed_in_key(request, backend)
        needs = f"Sign in with a key that has the {scope} scope."
        if key is None:
            raise UnauthorizedError("MISSING_KEY", needs)
        if not key.allows(scope):
            raise ForbiddenError("MISSING_SCOPE", needs)
        if request.method == "POST":
            await limit_forms(request, backend, key)
        return key

    return check


async def form_sender(request: Request, backend: Using) -> ApiKey | None:
    """The visitor's key if it may attest, or None where the forms are open to all."""
    settings: PageSettings = request.app.state.page_settings
    key = await signed_in_key(request, backend)
    if key and key.allows("attest"):
        return key
    if settings.public_forms:
        return None
    needs = "Notes and reports here need a key with the attest scope."
    raise ForbiddenError("MISSING_SCOPE", needs) if key else UnauthorizedError("MISSING_KEY", needs)


async def limit_forms(request: Request, backend: Backend, key: ApiKey | None) -> None:
    if key:
        return await limit_rate(backend, f"key:{key.id}", key.rate_limit, _MINUTE)
    settings: PageSettings = request.app.state.page_settings
    sender = network_of(request.client.host if request.client else "")
    await limit_rate(backend, f"forms:{sender}", settings.forms_per_address, _HOUR)
    await limit_rate(backend, "forms", settings.forms_in_all, _HOUR)


async def posted_form(request: Request, backend: Using) -> dict[str, str]:
    """The fields that were filled in, if this is a POST."""
    if request.method != "POST":
        return {}
    body = b""
    async for chunk in request.stream():
        if len(body := body + chunk) > MAX_FORM_BYTES:
            break
    fields = parse_qsl(body[:MAX_FORM_BYTES].decode(errors="replace"))
    # A browser counts a line break as one character, but sends two.
    form = {name: value.replace("\r\n", "\n") for name, value in fields if value.strip()}
    request.state.typed = {name: form[name] for name in form if name not in _SIGNING_IN}
    if not _is_same_origin(request, backend.settings.url):
        raise ForbiddenError(
            "CROSS_SITE_FORM",
            "This form was not sent from one of this site's pages. Programs use the API.",
        )
    request.state.own_form = True
    if len(body) > MAX_FORM_BYTES:
        raise TooLargeError("TOO_LARGE", f"A form is at most {MAX_FORM_BYTES:,} bytes.")
    return form


async def _typed(request: Request) -> dict[str, str]:
    typed: dict[str, str] = request.state.typed
    return typed


# A form's own fields, for a route of a `page_router`.
Fields = Annotated[dict[str, str], Depends(_typed)]


def _is_same_origin(request: Request, public_url: str) -> bool:
    """A page can forge neither header. Browsers send the first only to https and to loopback."""
    if site := request.headers.get("Sec-Fetch-Site"):
        return site == "same-origin"
    _, _, host = request.headers.get("Origin", "").partition("://")
    return bool(host) and host in (request.headers.get("Host"), urlsplit(public_url).netloc)


def faults_by_field(error: ValidationError) -> dict[str, str]:
    faults = {}
    for fault in error.errors(include_url=False, include_input=False):
        cause = "fill this in" if fault["type"] == "missing" else fault["msg"]
        cause = cause.removeprefix("Value error, ").replace("String should", "it should")
        faults[str(fault["loc"][0])] = f"{cause[:1].upper()}{cause[1:]}."
    return faults


async def _run(backend: Using, reference: str) -> Run:
    run_id = await find_run_id(backend.database.pool, reference)
    return (await runs_by_id(backend.database.pool, [run_id]))[run_id]


# The run that a form is about.
NamedRun = Annotated[Run, Depends(_run)]
