"""Reading a form, which must be small and must come from one of our own pages."""

from urllib.parse import parse_qsl, urlsplit

from fastapi import Request
from pydantic import ValidationError

from kernelfeed.errors import ForbiddenError, TooLargeError
from kernelfeed_api.backend import Using

# Room for the longest note in four-byte characters, each byte written as %XX.
MAX_FORM_BYTES = 64 << 10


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
