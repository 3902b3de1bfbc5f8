"""Artifacts as streams. A download holds one chunk, and no connection to Postgres between two."""

import asyncio
from collections.abc import AsyncIterator, Mapping

from starlette.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from kernelfeed.catalog.artifacts import artifact_chunk
from kernelfeed.errors import KernelfeedError
from kernelfeed.infra.database import Executor

_CHUNK_BYTES = 32 << 10
# Downloads take turns, and leave the other connections free.
_READING_AT_ONCE = 2


class TooManyDownloadsError(KernelfeedError):
    status = 503


class Downloads:
    def __init__(self, database: Executor, limit: int) -> None:
        self._database, self.limit, self.under_way = database, limit, 0
        self._reading = asyncio.Semaphore(_READING_AT_ONCE)

    async def chunks(self, digest: str, size: int) -> AsyncIterator[bytes]:
        for start in range(0, size, _CHUNK_BYTES):
            # Sending nothing waits for the reader, before there is a chunk to hold meanwhile.
            yield b""
            async with self._reading:
                chunk = await artifact_chunk(self._database, digest, start, _CHUNK_BYTES)
            yield chunk
            del chunk


class Download(StreamingResponse):
    """With its length, so that one which is cut off cannot pass for whole."""

    def __init__(
        self, among: Downloads, digest: str, size: int, media_type: str, headers: Mapping[str, str]
    ) -> None:
        self._among = among
        headers = {**headers, "Content-Length": str(size)}
        super().__init__(among.chunks(digest, size), headers=headers, media_type=media_type)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        among = self._among
        if among.under_way >= among.limit:
            raise TooManyDownloadsError(
                "TOO_MANY_DOWNLOADS",
                f"This api has its {among.limit:,} downloads under way. Try again shortly.",
            )
        among.under_way += 1
        try:
            await super().__call__(scope, receive, send)
        finally:
            among.under_way -= 1
