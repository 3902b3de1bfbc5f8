"""A lock for each source, so that two copies never scrape one source at once."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from redis.exceptions import LockError, RedisError

from kernelfeed.errors import ConflictError
from kernelfeed.infra.bus import Bus
from kernelfeed.infra.retries import retry_outages

T = TypeVar("T")


class SourceLockLostError(ConflictError):
    def __init__(self, source: str) -> None:
        super().__init__(
            "LOCK_LOST", f"Another scraper took over {source} while this one was stalled."
        )


async def with_source_lock(
    bus: Bus,
    source: str,
    work: Callable[[], Awaitable[T]],
    *,
    lease: float,
    on_wait: Callable[[], None] = lambda: None,
) -> T:
    """Wait for the source's lock, and do `work` while renewing it at a quarter of its length."""
    lock = bus.redis.lock(f"kernelfeed:scraper:turn:{source}", timeout=lease, thread_local=False)
    if not await retry_outages(partial(lock.acquire, blocking=False), "lock a source"):
        on_wait()
        await retry_outages(lock.acquire, "lock a source")
    working = asyncio.ensure_future(work())
    try:
        while not (await asyncio.wait([working], timeout=lease / 4))[0]:
            if not await retry_outages(partial(_renew, lock), "renew a source's lock"):
                raise SourceLockLostError(source)
        return working.result()
    finally:
        working.cancel()
        await asyncio.wait([working])
        with suppress(RedisError, OSError):
            await lock.release()


async def _renew(lock: Any) -> bool:
    try:
        return bool(await lock.reacquire())
    except LockError:
        # Redis lost it, or it lapsed. That is harmless unless somebody else has it now.
        return bool(await lock.acquire(blocking=False))
