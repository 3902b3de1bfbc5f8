"""Postgres: the connection pool, named queries, locks, and writing many rows at once."""

import asyncio
import logging
import re
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager, suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, TypeAlias

import asyncpg
from asyncpg.pool import PoolConnectionProxy

from kernelfeed.infra.retries import shorten_outages
from kernelfeed.infra.settings import Settings

Row: TypeAlias = asyncpg.Record

_COPY_TIMEOUT = 30

if TYPE_CHECKING:
    Connection: TypeAlias = PoolConnectionProxy[Row]
    Executor: TypeAlias = Connection | asyncpg.Pool[Row]
else:
    Connection = PoolConnectionProxy
    Executor = Connection | asyncpg.Pool

_CONNECT_TIMEOUT = 10
_CLOSE_TIMEOUT = 2
_SESSION = {
    "application_name": "kernelfeed",
    "jit": "off",
    "timezone": "UTC",
    # A frozen process must not hold its locks for ever.
    "idle_in_transaction_session_timeout": "30s",
    # A plan made while a table was empty would go on scanning it once it is large.
    "plan_cache_mode": "force_custom_plan",
    "random_page_cost": "1.1",
}
_PLANNED_ONCE = {"plan_cache_mode": "force_generic_plan", "enable_seqscan": "off"}
_BY_KEY_CONNECTIONS = 4


def load_queries(module_file: str) -> Mapping[str, str]:
    """Those of the `queries.sql` beside a module. Each starts at a `-- name: …` line."""
    return _queries_in(Path(module_file).with_name("queries.sql"))


@cache
def _queries_in(file: Path) -> Mapping[str, str]:
    _, *parts = re.split(r"^-- name: (\w+)\n", file.read_text("utf-8"), flags=re.MULTILINE)
    names, queries = parts[::2], (sql.strip().rstrip(";") for sql in parts[1::2])
    assert len(set(names)) == len(names), f"{file} uses a name twice"
    return dict(zip(names, queries, strict=True))


class Database:
    def __init__(self, pool: "asyncpg.Pool[Row]", by_key: "asyncpg.Pool[Row]") -> None:
        self.pool = pool
        # For a query that only follows keys, and would take longer to plan than to run.
        self.by_key = by_key

    @classmethod
    @asynccontextmanager
    async def open(
        cls, settings: Settings, *, size: int = 4, timeout_seconds: float | None = 30
    ) -> AsyncIterator[Self]:
        """Connects on first use. The timeout turns a stalled connection into an outage."""
        url = settings.require_database_url()
        async with (
            _pool(url, size, timeout_seconds, _SESSION) as pool,
            _pool(url, _BY_KEY_CONNECTIONS, timeout_seconds, _SESSION | _PLANNED_ONCE) as by_key,
        ):
            yield cls(pool, by_key)

    @asynccontextmanager
    async def transaction(
        self, isolation: Literal["read_committed", "repeatable_read"] = "read_committed"
    ) -> AsyncIterator[Connection]:
        async with self.pool.acquire() as connection:
            try:
                async with connection.transaction(isolation=isolation):
                    yield connection
            finally:
                _drop_if_unfinished(connection)


def _drop_if_unfinished(connection: Connection) -> None:
    """One that could not roll back is dying, and the pool would log an error for trying again."""
    with suppress(asyncpg.InterfaceError):
        if connection.is_in_transaction():
            connection.terminate()


@asynccontextmanager
async def _pool(
    url: str, size: int, timeout_seconds: float | None, session: dict[str, str]
) -> AsyncIterator["asyncpg.Pool[Row]"]:
    pool = await asyncpg.create_pool(
        url,
        min_size=0,
        max_size=size,
        timeout=_CONNECT_TIMEOUT,
        command_timeout=timeout_seconds,
        server_settings=session,
        connect=_connect,
        reset=_keep_session,
    )
    try:
        yield pool
    finally:
        try:
            await asyncio.wait_for(pool.close(), _CLOSE_TIMEOUT)
        except TimeoutError:
            pool.terminate()


async def _connect(*arguments: Any, **options: Any) -> "asyncpg.Connection[Row]":
    """Here, and only here, any `OSError` is an outage: an unknown name, or a missing socket."""
    try:
        connection: asyncpg.Connection[Row] = await asyncpg.connect(*arguments, **options)
    except OSError as error:
        raise ConnectionError(str(error) or type(error).__name__) from error
    return connection


async def lock(transaction: Connection, *names: str) -> None:
    """Hold named locks until the transaction ends. One order for all rules out deadlock."""
    await transaction.execute(
        "SELECT pg_advisory_xact_lock(hashtextextended(name, 0)) FROM unnest($1::text[]) name",
        sorted(set(names)),
    )


async def _keep_session(_: object) -> None:
    """We leave no session state behind, so the pool's reset would be a wasted round trip."""


# When a connection dies during a COPY, asyncpg also leaves the error in a future that nobody reads.
logging.getLogger("asyncio").addFilter(shorten_outages)


async def insert_in_order(
    transaction: Connection, query: str, rows: Iterable[tuple[Any, ...]]
) -> list[Row]:
    """The query takes an array for each column."""
    columns = list(zip(*sorted(rows), strict=True))
    return await transaction.fetch(query, *columns) if columns else []


async def copy_in_order(
    transaction: Connection, table: str, columns: str, rows: Iterable[tuple[Any, ...]]
) -> None:
    """asyncpg waits for room to write without a timeout, even once its connection has died."""
    if not (records := sorted(rows)):
        return
    copying = asyncio.create_task(
        transaction.copy_records_to_table(table, records=records, columns=columns.split())
    )

    def give_up(_: object = None) -> None:
        copying.cancel()

    transaction.add_termination_listener(give_up)
    try:
        await asyncio.wait([copying], timeout=_COPY_TIMEOUT)
        # uvloop raises RuntimeError for a write to a connection that it has just found closed.
        if not copying.done() or copying.cancelled() or type(copying.exception()) is RuntimeError:
            raise ConnectionError(f"The connection stalled or died during a COPY into {table}.")
    except BaseException:
        give_up()
        copying.add_done_callback(lambda ended: ended.cancelled() or ended.exception())
        with suppress(asyncpg.InterfaceError):
            transaction.terminate()
        raise
    with suppress(asyncpg.InterfaceError):
        transaction.remove_termination_listener(give_up)
    copying.result()
