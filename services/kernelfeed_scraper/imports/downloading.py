"""Fetching a file to import. It goes to disk as it arrives, and is then read like any other."""

from collections.abc import AsyncIterator
from pathlib import Path

import httpx

from kernelfeed.files.limits import MAX_FILE_BYTES
from kernelfeed_scraper.fetching import FetchError, check_status, open_client

_SILENCE = 60


async def download(url: str, to: Path) -> AsyncIterator[float]:
    """Yields the share that has arrived. Raises `FetchError`."""
    # Left as it was sent, compressed data meets the reader's limits, and not httpx's decoder.
    headers = {"Accept": "*/*", "Accept-Encoding": "identity"}
    try:
        async with (
            open_client(None) as client,
            client.stream("GET", url, headers=headers, timeout=_SILENCE) as response,
        ):
            check_status(response)
            length = response.headers.get("Content-Length", "")
            total = int(length) if length.isdecimal() else 0
            with to.open("wb") as file:
                async for chunk in response.aiter_raw():
                    if max(total, file.tell() + len(chunk)) > MAX_FILE_BYTES:
                        raise FetchError(f"it is larger than {MAX_FILE_BYTES >> 30} GiB")
                    file.write(chunk)
                    yield file.tell() / total if total else 0
    except httpx.TimeoutException:
        raise FetchError(f"nothing arrived for {_SILENCE} s") from None
    except (httpx.HTTPError, httpx.InvalidURL, OSError, ValueError) as error:
        raise FetchError(f"it cannot be fetched ({error or type(error).__name__})") from None
