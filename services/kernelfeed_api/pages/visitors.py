"""Who may see pages and send forms."""

from ipaddress import IPv6Address, ip_address, ip_network

from fastapi import APIRouter, Depends, Request

from kernelfeed.errors import ForbiddenError, UnauthorizedError
from kernelfeed.models.keys import ApiKey
from kernelfeed_api.access import limit_rate, may_read, signed_in_key
from kernelfeed_api.backend import Backend, Using
from kernelfeed_api.pages.settings import PageSettings

# Link checkers and chat previews ask with HEAD.
READING = ["GET", "HEAD"]
_MINUTE, _HOUR = 60, 3600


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


def network_of(host: str) -> str:
    """One IPv6 subscriber has a whole /64 of addresses."""
    try:
        address = ip_address(host)
    except ValueError:
        return "unknown"
    if isinstance(address, IPv6Address):
        return str(address.ipv4_mapped or ip_network((int(address), 64), strict=False))
    return host
