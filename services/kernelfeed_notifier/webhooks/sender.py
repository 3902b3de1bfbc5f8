"""One signed request to one endpoint. Nothing that leaves here names its URL or its secret."""

import asyncio
import socket
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime
from typing import Any, Self

import aiohttp
from standardwebhooks import Webhook
from yarl import URL

from kernelfeed.events.addresses import Networks, may_connect
from kernelfeed.infra.retries import retry_after
from kernelfeed_notifier.settings import NotifierSettings
from kernelfeed_notifier.webhooks.retries import Answer

# Under any server's own, so that a request seldom meets a connection as it is being closed.
_KEEP_ALIVE = 2
_BODY_BYTES, _BODY_SECONDS = 64 << 10, 1
_LONGEST_RETRY_AFTER = 3600


class _ForbiddenAddressError(OSError):
    pass


def signature_headers(event_id: str, payload: bytes, secrets: Sequence[str]) -> dict[str, str]:
    now = datetime.now(UTC)
    signatures = (Webhook(secret).sign(event_id, now, payload.decode()) for secret in secrets)
    return {
        "webhook-id": event_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": " ".join(signatures),
    }


class Sender:
    def __init__(self, session: aiohttp.ClientSession, timeout: float) -> None:
        self._session, self._timeout = session, timeout

    @classmethod
    @asynccontextmanager
    async def open(cls, settings: NotifierSettings) -> AsyncIterator[Self]:
        connector = aiohttp.TCPConnector(
            limit=0,
            keepalive_timeout=_KEEP_ALIVE,
            socket_factory=lambda target: _guarded_socket(target, settings.webhook_allow),
        )
        # With aiodns installed, aiohttp resolves names without threads, which a few dead name
        # servers would use up. It ignores proxy variables, which would get round the guard.
        async with aiohttp.ClientSession(
            connector=connector,
            timeout=aiohttp.ClientTimeout(),
            cookie_jar=aiohttp.DummyCookieJar(),
            auto_decompress=False,
        ) as session:
            yield cls(session, settings.webhook_timeout)

    async def post(
        self, url: str, query: Mapping[str, str], payload: bytes, headers: Mapping[str, str]
    ) -> Answer:
        try:
            # Requoting would spoil a signed URL.
            target = URL(url, encoded=url.isascii())
            async with asyncio.timeout(self._timeout):
                response = await self._session.post(
                    target.update_query(query) if query else target,
                    data=payload,
                    headers=headers,
                    allow_redirects=False,
                )
        except TimeoutError:
            return Answer(None, f"No answer within {self._timeout:g} s.")
        except (aiohttp.ClientError, OSError, ValueError) as error:
            return Answer(None, _cause(error))
        async with response:
            await _skip_body(response)
        status = response.status
        if 200 <= status < 300:
            return Answer(status)
        redirect = " Redirects are not followed." if 300 <= status < 400 else ""
        asked = response.headers.get("Retry-After")
        wait = retry_after(asked, datetime.now(UTC), longest=_LONGEST_RETRY_AFTER)
        return Answer(status, f"It answered HTTP {status}.{redirect}", wait)


async def _skip_body(response: aiohttp.ClientResponse) -> None:
    """Only so that the connection can be used again: the status has said it all."""
    if not response.content.is_eof():
        with suppress(aiohttp.ClientError, OSError):
            async with asyncio.timeout(_BODY_SECONDS):
                await response.content.read(_BODY_BYTES)


def _guarded_socket(target: Any, allowed: Networks) -> socket.socket:
    """Called with the very address that is then connected to, so a name cannot change meaning."""
    family, kind, protocol, _, address = target
    if not may_connect(address[0], allowed):
        raise _ForbiddenAddressError
    return socket.socket(family, kind, protocol)


def _cause(error: Exception) -> str:
    """In our own words, since aiohttp's quote the URL."""
    if isinstance(error, aiohttp.ClientSSLError):
        return "Its TLS certificate or handshake is not valid."
    if isinstance(error, aiohttp.ClientConnectorDNSError):
        return "Its host name could not be resolved."
    if isinstance(error, aiohttp.ClientConnectorError):
        if isinstance(error.os_error, _ForbiddenAddressError):
            return "Its address is not public, and is not in KERNELFEED_WEBHOOK_ALLOW."
        return "It could not be connected to."
    if isinstance(error, ValueError):
        return "Its URL cannot be used."
    if isinstance(error, aiohttp.ClientResponseError):
        return "Its answer was not HTTP."
    return "It hung up without an answer."
