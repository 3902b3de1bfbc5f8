"""Taking turns, so that two copies never scrape one source at once."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from redis.exceptions import LockError, RedisError

from kernelfeed.errors import ConflictError
from kernelfeed.infra.bus import Bus
from kernelfeed.infra.retries import outlast

T = TypeVar("T")


class TurnLostError(ConflictError):
    def __init__(self, source: str) -> None:
        super().__init__(
            "TURN_LOST", f"Another scraper took over {source} while this one was stalled."
        )


async def in_turn(
    bus: Bus,
    source: str,
    work: Callable[[], Awaitable[T]],
    *,
    lease: float,
    on_wait: Callable[[], None] = lambda: None,
) -> T:
    """Wait for the source's lock, and do `work` while renewing it at a quarter of its length."""
    lock = bus.redis.lock(f"kernelfeed:scraper:turn:{source}", timeout=lease, thread_local=False)
    if not await outlast(partial(lock.acquire, blocking=False), "take a turn"):
        on_wait()
        await outlast(lock.acquire, "take a turn")
    working = asyncio.ensure_future(work())
    try:
        while not (await asyncio.wait([working], timeout=lease / 4))[0]:
            if not await outlast(partial(_renew, lock), "keep a turn"):
                raise TurnLostError(source)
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
