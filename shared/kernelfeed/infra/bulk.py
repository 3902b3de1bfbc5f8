"""Writing many rows at once. They go in key order, so that two writers cannot deadlock."""

import asyncio
import logging
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import asyncpg

from kernelfeed.infra.database import Connection, Row
from kernelfeed.infra.retries import shorten_outages

_COPY_TIMEOUT = 30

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
