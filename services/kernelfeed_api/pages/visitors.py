"""Who may see pages, and the forms that they send."""

from urllib.parse import parse_qsl, urlsplit

from fastapi import APIRouter, Depends, Request
from pydantic import ValidationError

from kernelfeed.errors import ForbiddenError, TooLargeError, UnauthorizedError
from kernelfeed.models.keys import ApiKey
from kernelfeed_api.access import limit_rate, may_read, network_of, signed_in_key
from kernelfeed_api.backend import Backend, Using
from kernelfeed_api.settings import PageSettings

# Link checkers and chat previews ask with HEAD.
READING = ["GET", "HEAD"]
_MINUTE, _HOUR = 60, 3600
# Room for the longest note in four-byte characters, each byte written as %XX.
MAX_FORM_BYTES = 64 << 10


def page_router() -> APIRouter:
    return APIRouter(dependencies=[Depends(may_read)])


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
    """The fields that were filled in."""
    if not _is_same_origin(request, backend.settings.url):
        raise ForbiddenError(
            "CROSS_SITE_FORM",
            "This form was not sent from one of this site's pages. Programs use the API.",
        )
    body = b""
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_FORM_BYTES:
            raise TooLargeError("TOO_LARGE", f"A form is at most {MAX_FORM_BYTES:,} bytes.")
    fields = parse_qsl(body.decode(errors="replace"))
    # A browser counts a line break as one character, but sends two.
    return {name: value.replace("\r\n", "\n") for name, value in fields if value.strip()}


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
