"""Publishing as plain JSON, which any language can read. FastStream's own format is binary."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, Self

from redis.asyncio import BlockingConnectionPool, Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.exceptions import AuthenticationError, NoPermissionError

from kernelfeed.errors import UsageError
from kernelfeed.infra.retries import describe, heeding_cancellation, is_outage
from kernelfeed.infra.settings import Settings
from kernelfeed.infra.streams import M, Notification, Stream
from kernelfeed.infra.telemetry.tracing import current_traceparent

log = logging.getLogger(__name__)

SOCKET_TIMEOUT = 5
_MAX_CONNECTIONS = 32
_SMALL_MESSAGE = 64 << 10
_NOTIFICATIONS_KEPT = 100


def connection_options() -> dict[str, Any]:
    # One retry replaces a stale connection. Longer waits are the caller's to decide.
    return {
        "socket_timeout": SOCKET_TIMEOUT,
        "socket_connect_timeout": SOCKET_TIMEOUT,
        "retry": Retry(NoBackoff(), 1),
    }


def entry_fields(body: bytes, traceparent: str | None) -> dict[Any, Any]:
    return {"json": body, "traceparent": traceparent} if traceparent else {"json": body}


def _bad_url(error: Exception) -> UsageError:
    return UsageError("BAD_SETTING", f"KERNELFEED_REDIS_URL: {str(error).rstrip('.')}.")


class Bus:
    def __init__(self, redis: Redis, stream_max_bytes: int) -> None:
        # redis-py's annotations serve its sync and async clients at once, and so say little.
        self.redis: Any = redis
        self._stream_max_bytes = stream_max_bytes

    @classmethod
    @asynccontextmanager
    async def open(cls, settings: Settings) -> AsyncIterator[Self]:
        """Connects on first use. Being turned away is a fault in the settings, not an outage."""
        url = settings.require_redis_url()
        try:
            pool = BlockingConnectionPool.from_url(
                url, max_connections=_MAX_CONNECTIONS, **connection_options()
            )
        except ValueError as error:
            raise _bad_url(error) from None
        async with Redis.from_pool(pool) as redis:
            try:
                yield cls(redis, settings.stream_max_bytes)
            except (AuthenticationError, NoPermissionError) as error:
                raise _bad_url(error) from None

    async def publish(self, stream: Stream[M], message: M) -> bytes:
        """Add a message once the stream has room, and give its entry's id."""
        body = message.model_dump_json().encode()
        await self.wait_for_room(stream.name, len(body))
        entry_id: bytes = await self.redis.xadd(
            stream.name, entry_fields(body, current_traceparent())
        )
        return entry_id

    async def has_room(self, stream: str, size: int) -> bool:
        """Small messages have twice the room, so that a bulk import does not hold them up."""
        limit = self._stream_max_bytes * (2 if size < _SMALL_MESSAGE else 1)
        if (await self.redis.memory_usage(stream, samples=0) or 0) < limit:
            return True
        return not await self.redis.xlen(stream)

    async def wait_for_room(self, stream: str, size: int) -> None:
        while True:
            with heeding_cancellation():
                if await self.has_room(stream, size):
                    return
            await asyncio.sleep(0.05)

    async def notify(self, stream: Stream[Notification]) -> None:
        """Wake a service after a commit. Its sweep makes up for a notification that is lost."""
        try:
            await self.redis.xadd(
                stream.name, entry_fields(b"{}", None), maxlen=_NOTIFICATIONS_KEPT, approximate=True
            )
        except Exception as error:
            if not is_outage(error):
                raise
            log.warning(
                "a notification was lost", extra={"stream": stream.name, "cause": describe(error)}
            )
