"""Polite HTTP for sources and for files to import: paced, bounded in size and time, and retried."""

import asyncio
import ssl
import time
import zlib
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Self

import httpx
from tenacity import AsyncRetrying, retry_if_exception, stop_after_attempt

from kernelfeed.files.parsed import MAX_FILE_BYTES
from kernelfeed.infra.retries import backoff, retry_after
from kernelfeed.infra.settings import same_origin
from kernelfeed.sources.settings import ScraperSettings
from kernelfeed.sources.source import LONGEST_WAIT, FetchError, SourceSettings

_LONGEST_REST = 86_400
MAX_REDIRECTS = 20
_PIECE = 256 << 10
_RETRIED = {408, 425, 429, 500, 502, 503, 504}

SILENCE = 60


def _open_client() -> httpx.AsyncClient:
    headers = {
        "User-Agent": f"kernelfeed/{version('kernelfeed')}",
        "Accept": "application/json",
        "Accept-Encoding": "gzip",
    }
    return httpx.AsyncClient(headers=headers, timeout=None, verify=_trusted())


@cache
def _trusted() -> ssl.SSLContext:
    """It takes a megabyte, and a closed client keeps its own until the garbage collector runs."""
    return httpx.create_ssl_context()


@asynccontextmanager
async def _answer_to(
    client: httpx.AsyncClient, request: httpx.Request
) -> AsyncIterator[httpx.Response]:
    """A successful response, unread. httpx would hold each redirect's body, however long."""
    for _ in range(MAX_REDIRECTS + 1):
        async with aclosing(await client.send(request, stream=True)) as response:
            if response.next_request is None:
                _check_status(response)
                yield response
                return
            request = response.next_request
    raise FetchError(f"it redirects more than {MAX_REDIRECTS} times")


class Fetcher:
    """One request at a time. Raises `FetchError` once trying again is of no use."""

    def __init__(
        self, client: httpx.AsyncClient, settings: ScraperSettings, own: SourceSettings, pace: float
    ) -> None:
        self._client, self._settings, self._own = client, settings, own
        self._interval, self._not_before = max(settings.request_interval, pace), 0.0

    @classmethod
    @asynccontextmanager
    async def open(
        cls, settings: ScraperSettings, own: SourceSettings, pace: float
    ) -> AsyncIterator[Self]:
        async with _open_client() as client:
            yield cls(client, settings, own, pace)

    async def get(self, url: str) -> bytes:
        retrying = AsyncRetrying(
            retry=retry_if_exception(_may_pass),
            stop=stop_after_attempt(self._settings.request_attempts),
            wait=backoff(self._settings.request_backoff, LONGEST_WAIT),
            reraise=True,
        )
        return await retrying(self._get_paced, url)

    async def _get_paced(self, url: str) -> bytes:
        await asyncio.sleep(max(0, self._not_before - time.monotonic()))
        pause = self._interval
        try:
            return await self._get_once(url)
        except FetchError as error:
            pause = max(pause, error.retry_after)
            raise
        finally:
            self._not_before = time.monotonic() + pause

    def _request(self, url: str) -> httpx.Request:
        """httpx drops the token from a redirect to another origin."""
        token = self._own.token if same_origin(url, self._own.url) else None
        headers = {"Authorization": f"Bearer {token.get_secret_value().strip()}"} if token else {}
        return self._client.build_request("GET", url, headers=headers)

    async def _get_once(self, url: str) -> bytes:
        limit, seconds = self._settings.response_max_bytes, self._settings.request_timeout
        body, request = bytearray(), self._request(url)
        try:
            async with asyncio.timeout(seconds), _answer_to(self._client, request) as response:
                async for chunk in _pieces(response):
                    body += chunk
                    if len(body) > limit:
                        cause = f"the response is larger than {limit:,} bytes"
                        raise FetchError(cause, content=bytes(body[:limit]))
        except (httpx.HTTPError, TimeoutError, zlib.error) as error:
            why = f"no answer within {seconds:g} s" if isinstance(error, TimeoutError) else error
            if isinstance(error, httpx.LocalProtocolError):
                why = "the token cannot be sent in a header"
            cause = f"the response was cut off after {len(body):,} bytes" if body else "no response"
            raise FetchError(
                f"{cause} ({why})", content=bytes(body) or None, passing=True
            ) from None
        return bytes(body)


def _may_pass(error: BaseException) -> bool:
    return isinstance(error, FetchError) and error.passing and error.retry_after <= LONGEST_WAIT


async def _pieces(response: httpx.Response) -> AsyncIterator[bytes]:
    """httpx would expand all that has arrived at once, and a few bytes can hold gigabytes."""
    packed = response.headers.get("Content-Encoding", "").lower() == "gzip"
    gzip = zlib.decompressobj(zlib.MAX_WBITS | 16)
    async for chunk in response.aiter_raw():
        if not packed:
            yield chunk
        elif not gzip.eof:
            yield gzip.decompress(chunk, _PIECE)
            while not gzip.eof and (piece := gzip.decompress(gzip.unconsumed_tail, _PIECE)):
                yield piece


def _check_status(response: httpx.Response) -> None:
    if not response.is_success:
        raise FetchError(
            f"HTTP {response.status_code} {httpx.codes.get_reason_phrase(response.status_code)}",
            status=response.status_code,
            passing=response.status_code in _RETRIED,
            retry_after=retry_after(
                response.headers.get("Retry-After"), datetime.now(UTC), longest=_LONGEST_REST
            ),
        )


async def download(url: str, to: Path) -> AsyncIterator[float]:
    """Yields the share that has arrived. Raises `FetchError`."""
    # Left as it was sent, compressed data meets the reader's limits, and not httpx's decoder.
    headers = {"Accept": "*/*", "Accept-Encoding": "identity"}
    try:
        async with (
            _open_client() as client,
            _answer_to(
                client, client.build_request("GET", url, headers=headers, timeout=SILENCE)
            ) as response,
        ):
            length = response.headers.get("Content-Length", "")
            total = int(length) if length.isdecimal() else 0
            with to.open("wb") as file:
                async for chunk in response.aiter_raw():
                    if max(total, file.tell() + len(chunk)) > MAX_FILE_BYTES:
                        raise FetchError(f"it is larger than {MAX_FILE_BYTES >> 30} GiB")
                    file.write(chunk)
                    yield file.tell() / total if total else 0
    except httpx.TimeoutException:
        raise FetchError(f"nothing arrived for {SILENCE} s") from None
    except httpx.InvalidURL:
        # httpx quotes the part at fault, which may be a password.
        raise FetchError("it is malformed; in a password, write / ? # as %2F %3F %23") from None
    except (httpx.HTTPError, OSError, ValueError) as error:
        raise FetchError(f"it cannot be fetched ({error or type(error).__name__})") from None
