"""Polite HTTP for sources and for files to import: paced, bounded in size and time, and retried."""

import asyncio
import re
import ssl
import time
import zlib
from collections import Counter
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import aclosing, asynccontextmanager
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple, Self, TypeVar
from urllib.parse import urlsplit

import httpx
from tenacity import AsyncRetrying, retry_if_exception, stop_after_attempt

from kernelfeed.files.parsed import MAX_FILE_BYTES
from kernelfeed.infra.retries import backoff, retry_after
from kernelfeed.infra.settings import same_origin
from kernelfeed.sources.items import Failure
from kernelfeed.sources.settings import ScraperSettings
from kernelfeed.sources.shapes import MisshapenError
from kernelfeed.sources.source import (
    LONGEST_WAIT,
    OUTAGES_IN_A_ROW,
    TOO_LARGE,
    FetchError,
    GivingUpError,
    SourceSettings,
    UnreadError,
)

T = TypeVar("T")

_RANGE = "Content-Range"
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
    client: httpx.AsyncClient, request: httpx.Request, *, keep_password: bool = False
) -> AsyncIterator[httpx.Response]:
    """A successful response, unread. httpx would hold each redirect's body, however long."""
    for _ in range(MAX_REDIRECTS + 1):
        async with aclosing(await client.send(request, stream=True)) as response:
            if response.next_request is None:
                _check_status(response)
                yield response
                return
            request = response.next_request
            if not keep_password:
                # httpx drops it only where the origin changes.
                request.headers.pop("Authorization", None)
    raise FetchError(f"it redirects more than {MAX_REDIRECTS} times")


class Part(NamedTuple):
    body: bytes
    # Of the whole file.
    size: int


class Fetcher:
    """One request at a time, each host at its own pace."""

    def __init__(
        self,
        client: httpx.AsyncClient,
        settings: ScraperSettings,
        own: SourceSettings,
        pace: Mapping[str, float],
    ) -> None:
        self._client, self._settings, self._own, self._pace = client, settings, own, pace
        self._not_before: dict[str, float] = {}
        self._outages_in_a_row: Counter[str] = Counter()

    @classmethod
    @asynccontextmanager
    async def open(
        cls, settings: ScraperSettings, own: SourceSettings, pace: Mapping[str, float]
    ) -> AsyncIterator[Self]:
        async with _open_client() as client:
            yield cls(client, settings, own, pace)

    async def read(self, url: str, parse: Callable[[bytes], T], scope: str | None = None) -> T:
        """Raises `UnreadError`, also where `parse` raises `MisshapenError`, or `GivingUpError`."""
        body, _ = await self._get(url, scope, None)
        try:
            return parse(body)
        except MisshapenError as error:
            raise UnreadError(Failure(url, str(error), body, scope)) from None

    async def read_range(self, url: str, span: range, scope: str | None = None) -> Part:
        part = await self._get(url, scope, span)
        if len(part.body) != len(span):
            cause = f"it is cut off: {len(part.body):,} of {len(span):,} bytes at {span.start:,}"
            raise UnreadError(Failure(url, cause, part.body, scope))
        return part

    async def _get(self, url: str, scope: str | None, span: range | None) -> Part:
        retrying = AsyncRetrying(
            retry=retry_if_exception(_may_pass),
            stop=stop_after_attempt(self._settings.request_attempts),
            wait=backoff(self._settings.request_backoff, LONGEST_WAIT),
            reraise=True,
        )
        host = urlsplit(url).netloc
        try:
            part: Part = await retrying(self._get_paced, url, span)
        except FetchError as error:
            outages = self._outages_in_a_row[host] + (error.passing and error.content is None)
            given_up = error.retry_after > LONGEST_WAIT or outages >= OUTAGES_IN_A_ROW
            self._outages_in_a_row[host] = 0 if given_up else outages
            if given_up:
                cause = f"{error}; the rest of this scrape was given up"
                raise GivingUpError(Failure(url, cause, rest=error.retry_after)) from None
            failure = Failure(url, str(error), error.content, scope, rest=error.retry_after)
            raise UnreadError(failure, error.status) from None
        self._outages_in_a_row[host] = 0
        return part

    async def _get_paced(self, url: str, span: range | None) -> Part:
        address = urlsplit(url)
        wait = self._not_before.get(address.netloc, 0) - time.monotonic()
        if wait > LONGEST_WAIT:
            raise FetchError("its rate limit is used up", retry_after=wait)
        await asyncio.sleep(max(0, wait))
        rest, pace = 0.0, self._pace.get(address.hostname or "", 0)
        try:
            part, rest = await self._get_once(url, span)
        except FetchError as error:
            rest = error.retry_after
            raise
        finally:
            pause = max(self._settings.request_interval, pace, rest)
            self._not_before[address.netloc] = time.monotonic() + pause
        return part

    def _request(self, url: str, span: range | None) -> httpx.Request:
        token = self._own.token if same_origin(url, self._own.token_url) else None
        headers = {"Authorization": f"Bearer {token.get_secret_value().strip()}"} if token else {}
        if span is not None:
            headers |= {"Accept": "*/*", "Accept-Encoding": "identity"}
            headers["Range"] = f"bytes={span.start}-{span.stop - 1}"
        return self._client.build_request("GET", url, headers=headers)

    async def _get_once(self, url: str, span: range | None) -> tuple[Part, float]:
        """With the seconds until the host's rate limit allows another."""
        limit, seconds = self._settings.response_max_bytes, self._settings.request_timeout
        body, request = bytearray(), self._request(url, span)
        try:
            async with asyncio.timeout(seconds), _answer_to(self._client, request) as response:
                async for chunk in _pieces(response):
                    body += chunk
                    if len(body) > limit:
                        cause = f"the response is larger than {limit:,} bytes"
                        raise FetchError(cause, status=TOO_LARGE, content=bytes(body[:limit]))
        except (httpx.HTTPError, TimeoutError, zlib.error) as error:
            why = f"no answer within {seconds:g} s" if isinstance(error, TimeoutError) else error
            if isinstance(error, httpx.LocalProtocolError):
                why = "the token cannot be sent in a header"
            cause = f"the response was cut off after {len(body):,} bytes" if body else "no response"
            raise FetchError(
                f"{cause} ({why})", content=bytes(body) or None, passing=True
            ) from None
        return _part(response, bytes(body), span), _until_reset(response)


def _part(response: httpx.Response, body: bytes, span: range | None) -> Part:
    if span is None:
        return Part(body, len(body))
    if response.status_code != httpx.codes.PARTIAL_CONTENT:
        # A server may ignore a range.
        return Part(body[span.start : span.stop], len(body))
    sent = re.fullmatch(rf"bytes {span.start}-\d+/(\d{{1,15}})", response.headers.get(_RANGE, ""))
    if sent is None:
        raise FetchError("it sent another range than was asked for")
    return Part(body, int(sent[1]))


def _until_reset(response: httpx.Response) -> float:
    """Seconds, if the response says that a rate limit is used up: Hugging Face's, or GitHub's."""
    headers, refused = response.headers, response.status_code == httpx.codes.TOO_MANY_REQUESTS
    stated = dict(re.findall(r"\b([rt])=(\d{1,12})", headers.get("RateLimit", "")))
    seconds = float(stated.get("t", 0)) if refused or stated.get("r") == "0" else 0
    left = headers.get("X-RateLimit-Remaining", "0" if response.is_client_error else "")
    if left == "0" and re.fullmatch("[0-9]{1,12}", reset := headers.get("X-RateLimit-Reset", "")):
        seconds = max(seconds, int(reset) - time.time())
    return min(seconds, _LONGEST_REST)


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
        status, asked = response.status_code, response.headers.get("Retry-After")
        rest = retry_after(asked, datetime.now(UTC), longest=_LONGEST_REST)
        rest = max(rest, _until_reset(response))
        # GitHub refuses with either status.
        limited = status == httpx.codes.FORBIDDEN and rest > 0
        raise FetchError(
            f"HTTP {status} {httpx.codes.get_reason_phrase(status)}"
            + (" (its rate limit is used up)" if limited else ""),
            status=httpx.codes.TOO_MANY_REQUESTS if limited else status,
            passing=limited or status in _RETRIED,
            retry_after=rest,
        )


async def download(url: str, to: Path) -> AsyncIterator[float]:
    """Yields the share that has arrived. Raises `FetchError`."""
    # Left as it was sent, compressed data meets the reader's limits, and not httpx's decoder.
    headers = {"Accept": "*/*", "Accept-Encoding": "identity"}
    try:
        async with (
            _open_client() as client,
            _answer_to(
                client,
                client.build_request("GET", url, headers=headers, timeout=SILENCE),
                keep_password=True,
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
