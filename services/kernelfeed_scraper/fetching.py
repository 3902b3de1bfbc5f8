"""Polite HTTP: one request at a time, paced, bounded in size and time, and retried."""

import asyncio
import random
import time
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from importlib.metadata import version

import httpx

from kernelfeed_scraper.settings import ScraperSettings

# A pass gives up, rather than hold its lock through a longer wait than this.
LONGEST_WAIT = 300
_LONGEST_REST = 86_400
_RETRIED = {408, 425, 429, 500, 502, 503, 504}


class FetchError(Exception):
    """`content` is what did arrive of a response that cannot be used."""

    def __init__(
        self,
        cause: str,
        *,
        status: int | None = None,
        content: bytes | None = None,
        passing: bool = False,
        retry_after: float = 0,
    ) -> None:
        super().__init__(cause)
        self.status, self.content = status, content
        self.passing, self.retry_after = passing, retry_after


def open_client(token: str | None) -> httpx.AsyncClient:
    headers = {"User-Agent": f"kernelfeed/{version('kernelfeed')}", "Accept": "application/json"}
    if token:
        headers["Authorization"] = f"Bearer {token.strip()}"
    return httpx.AsyncClient(headers=headers, timeout=None, follow_redirects=True)


def retry_after(header: str | None, now: datetime) -> float:
    """`Retry-After` in seconds. It is either a number or a date."""
    if not header:
        return 0
    try:
        seconds = (
            int(header)
            if header.isdecimal()
            else (parsedate_to_datetime(header) - now).total_seconds()
        )
    except (ValueError, TypeError):
        return 0
    return min(max(0, seconds), _LONGEST_REST)


class Fetcher:
    def __init__(self, client: httpx.AsyncClient, settings: ScraperSettings) -> None:
        self._client, self._settings = client, settings
        self._not_before = 0.0

    async def get(self, url: str) -> bytes:
        attempt = 1
        while True:
            await asyncio.sleep(max(0, self._not_before - time.monotonic()))
            pause = self._settings.request_interval
            try:
                return await self._get_once(url)
            except FetchError as error:
                pause = max(pause, error.retry_after)
                last = attempt == self._settings.request_attempts or pause > LONGEST_WAIT
                if last or not error.passing:
                    raise
                backoff = self._settings.request_backoff * 2 ** (attempt - 1)
                pause = max(pause, min(backoff, LONGEST_WAIT) * random.uniform(0.5, 1))
                attempt += 1
            finally:
                self._not_before = time.monotonic() + pause

    async def _get_once(self, url: str) -> bytes:
        limit, seconds = self._settings.response_max_bytes, self._settings.request_timeout
        body = bytearray()
        try:
            async with asyncio.timeout(seconds), self._client.stream("GET", url) as response:
                check_status(response)
                async for chunk in response.aiter_bytes():
                    body += chunk
                    if len(body) > limit:
                        cause = f"the response is larger than {limit:,} bytes"
                        raise FetchError(cause, content=bytes(body[:limit]))
        except (httpx.HTTPError, TimeoutError) as error:
            why = f"no answer within {seconds:g} s" if isinstance(error, TimeoutError) else error
            if isinstance(error, httpx.LocalProtocolError):
                why = "the token cannot be sent in a header"
            cause = f"the response was cut off after {len(body):,} bytes" if body else "no response"
            raise FetchError(
                f"{cause} ({why})", content=bytes(body) or None, passing=True
            ) from None
        return bytes(body)


def check_status(response: httpx.Response) -> None:
    if not response.is_success:
        raise FetchError(
            f"HTTP {response.status_code} {httpx.codes.get_reason_phrase(response.status_code)}",
            status=response.status_code,
            passing=response.status_code in _RETRIED,
            retry_after=retry_after(response.headers.get("Retry-After"), datetime.now(UTC)),
        )
