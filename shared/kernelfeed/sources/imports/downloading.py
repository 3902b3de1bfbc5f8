"""Fetching a file to import. It goes to disk as it arrives, and is then read like any other."""

from collections.abc import AsyncIterator
from pathlib import Path

import httpx

from kernelfeed.files.limits import MAX_FILE_BYTES
from kernelfeed.sources.http import FetchError, answer_to, open_client

SILENCE = 60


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
