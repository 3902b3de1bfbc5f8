"""Polite HTTP for sources and for files to import: paced, bounded in size and time, and retried."""

import asyncio
import random
import ssl
import time
import zlib
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from pathlib import Path

import httpx

from kernelfeed.files.limits import MAX_FILE_BYTES
from kernelfeed.infra.retries import retry_after
from kernelfeed.sources.settings import ScraperSettings

# A scrape gives up, rather than hold its lock through a longer wait than this.
LONGEST_WAIT = 300
_LONGEST_REST = 86_400
MAX_REDIRECTS = 20
_PIECE = 256 << 10
_RETRIED = {408, 425, 429, 500, 502, 503, 504}

SILENCE = 60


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
    headers = {
        "User-Agent": f"kernelfeed/{version('kernelfeed')}",
        "Accept": "application/json",
        "Accept-Encoding": "gzip",
    }
    if token:
        headers["Authorization"] = f"Bearer {token.strip()}"
    return httpx.AsyncClient(headers=headers, timeout=None, verify=_trusted())


@cache
def _trusted() -> ssl.SSLContext:
    """It takes a megabyte, and a closed client keeps its own until the garbage collector runs."""
    return httpx.create_ssl_context()


@asynccontextmanager
async def answer_to(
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
        body, request = bytearray(), self._client.build_request("GET", url)
        try:
            async with asyncio.timeout(seconds), answer_to(self._client, request) as response:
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
            open_client(None) as client,
            answer_to(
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
