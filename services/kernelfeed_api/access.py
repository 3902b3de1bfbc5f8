"""Who may do what. Writing needs a key with the right scope; reading may need any key."""

import math
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from functools import lru_cache
from ipaddress import IPv6Address, ip_address, ip_network
from typing import Annotated

from fastapi import Depends, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from kernelfeed.errors import ForbiddenError, RateLimitedError, UnauthorizedError
from kernelfeed.infra.api_keys import authenticate
from kernelfeed.models.keys import ApiKey, Scope
from kernelfeed_api.backend import Backend, Using

_bearer = HTTPBearer(auto_error=False, description="A key from `kernelfeed keys create`.")
_Credentials = Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]
_MINUTE = 60
# A browser cannot send a bearer key. The cookie opens reads and the pages' forms, never the API's
# writes, which have no guard against being posted from another site.
KEY_COOKIE = "kernelfeed_key"


async def signed_in_key(request: Request, backend: Backend) -> ApiKey | None:
    secret = request.cookies.get(KEY_COOKIE)
    return await authenticate(backend.database.pool, secret) if secret else None


async def may_read(request: Request) -> None:
    backend: Backend = request.app.state.backend
    await _limit_reads(request, backend)
    if not backend.settings.public_reads and not await signed_in_key(request, backend):
        await _key_of(backend, await _bearer(request))


async def reader_of(request: Request) -> ApiKey | None:
    """A key that is unknown or revoked reads as nobody, where nobody may read."""
    backend: Backend = request.app.state.backend
    credentials, pool = await _bearer(request), backend.database.pool
    key = await authenticate(pool, credentials.credentials) if credentials else None
    return key or await signed_in_key(request, backend)


# For a route whose answer holds more for the sender of some code than for others.
Reader = Annotated[ApiKey | None, Depends(reader_of)]


def key_with(scope: Scope) -> Callable[..., Awaitable[ApiKey]]:
    """A dependency that gives the caller's key, and counts a write against its rate limit."""

    async def check(request: Request, backend: Using, credentials: _Credentials) -> ApiKey:
        if request.method == "GET":
            await _limit_reads(request, backend)
        key = await _key_of(backend, credentials)
        if not key.allows(scope):
            raise ForbiddenError("MISSING_SCOPE", f"This needs a key with the {scope} scope.")
        if request.method != "GET":
            await limit_rate(backend, f"key:{key.id}", key.rate_limit, _MINUTE)
        return key

    return check


class ReadCounts:
    """Kept in the process, since a read must not need Redis."""

    def __init__(self) -> None:
        self._counts, self._until = Counter[str](), 0.0

    def count(self, who: str) -> int:
        if (now := time.monotonic()) >= self._until:
            self._counts, self._until = Counter(), now + _MINUTE
        self._counts[who] += 1
        return self._counts[who]

    @property
    def seconds_left(self) -> int:
        return max(1, math.ceil(self._until - time.monotonic()))


async def _limit_reads(request: Request, backend: Backend) -> None:
    """A team may share an address, so once that has had its reads, each key has its own."""
    counts: ReadCounts = request.app.state.read_counts
    limit = backend.settings.reads_per_minute
    if counts.count(network_of(request.client.host if request.client else "")) <= limit:
        return
    if (key := await reader_of(request)) is None or counts.count(str(key.id)) > limit:
        wait = counts.seconds_left
        raise RateLimitedError(
            f"The limit is {limit:,} reads a minute. Try again in {wait} s.", wait
        )


@lru_cache(maxsize=1024)
def network_of(host: str) -> str:
    """One IPv6 subscriber has a whole /64 of addresses."""
    try:
        address = ip_address(host)
    except ValueError:
        return "unknown"
    if isinstance(address, IPv6Address):
        return str(address.ipv4_mapped or ip_network((int(address), 64), strict=False))
    return host


async def limit_rate(backend: Backend, who: str, limit: int, seconds: int) -> None:
    """Allow `limit` calls in a window that opens at the first. Copies of the api share it."""
    name = f"kernelfeed:rate:{who}"
    async with backend.bus.redis.pipeline(transaction=True) as together:
        used, _, left = await together.incr(name).expire(name, seconds, nx=True).ttl(name).execute()
    if used > limit:
        wait = max(1, left)
        raise RateLimitedError(
            f"The limit is {limit} requests in {seconds} s. Try again in {wait} s.", wait
        )


async def _key_of(backend: Backend, credentials: HTTPAuthorizationCredentials | None) -> ApiKey:
    if credentials is None:
        raise UnauthorizedError("MISSING_KEY", "This needs `Authorization: Bearer KEY`.")
    key = await authenticate(backend.database.pool, credentials.credentials)
    if key is None:
        raise UnauthorizedError("INVALID_KEY", "The key is unknown, or has been revoked.")
    return key
