"""Postgres and Redis for a command, which says at once when it cannot reach them."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import asynccontextmanager
from typing import Any, TypeVar

import asyncpg
from redis.exceptions import RedisError

from kernelfeed.errors import KernelfeedError
from kernelfeed.infra.bus import Bus
from kernelfeed.infra.database import Database
from kernelfeed.infra.retries import is_outage
from kernelfeed.infra.schema import pending_migrations
from kernelfeed.infra.settings import Settings
from kernelfeed.infra.telemetry.tracing import configure_tracing

T = TypeVar("T")


@asynccontextmanager
async def open_database(settings: Settings, *, migrated: bool = True) -> AsyncIterator[Database]:
    async with Database.open(settings, timeout_seconds=None) as database:
        try:
            pending = await pending_migrations(database.pool)
        except (OSError, asyncpg.PostgresError, asyncpg.InterfaceError) as error:
            raise _unreachable("Postgres", "KERNELFEED_DATABASE_URL", error) from None
        if pending and migrated:
            raise KernelfeedError("NOT_MIGRATED", "The database needs `kernelfeed migrate` first.")
        yield database


@asynccontextmanager
async def open_bus(settings: Settings) -> AsyncIterator[Bus]:
    async with Bus.open(settings) as bus:
        try:
            await bus.redis.ping()
        except (OSError, RedisError) as error:
            raise _unreachable("Redis", "KERNELFEED_REDIS_URL", error) from None
        yield bus


def run(work: Coroutine[Any, Any, T]) -> T:
    try:
        configure_tracing("cli")
        return asyncio.run(work)
    except Exception as error:
        if not (is_outage(error) or isinstance(error, OSError)):
            raise
        raise KernelfeedError("UNAVAILABLE", f"It could not be finished: {error}") from None
    finally:
        # If it never started, Python would warn that it was not awaited.
        work.close()


def with_database(work: Callable[[Database], Awaitable[T]]) -> T:
    async def connected() -> T:
        async with open_database(Settings.load()) as database:
            return await work(database)

    return run(connected())


def with_both(work: Callable[[Database, Bus], Awaitable[T]]) -> T:
    async def connected() -> T:
        settings = Settings.load()
        async with open_database(settings) as database, open_bus(settings) as bus:
            return await work(database, bus)

    return run(connected())


def _unreachable(server: str, setting: str, error: Exception) -> KernelfeedError:
    cause = str(error).rstrip(".") or type(error).__name__
    return KernelfeedError(
        "UNREACHABLE",
        f"{server} cannot be used ({cause}). Start `kernelfeed up`, or check {setting}.",
    )
