"""Signed results, out to an export and back in. Each carries its own proof."""

from collections.abc import AsyncIterator, Iterable
from typing import Any

from kernelfeed.infra.bus import Bus
from kernelfeed.infra.database import Connection, load_queries
from kernelfeed.reruns.messages import RESTORED_RESULTS, ExportedResult
from kernelfeed.reruns.signing import Signed

SQL = load_queries(__file__)
_PREFETCH = 10


async def export_signed_results(connection: Connection) -> AsyncIterator[dict[str, Any]]:
    """All but those of revoked runners, each with its bundle. It needs an open transaction."""
    async for row in connection.cursor(SQL["export"], prefetch=_PREFETCH):
        signed = Signed.model_validate_json(row["body"])
        exported = ExportedResult(signed=signed, bundle=row["bundle"], reviewed=row["reviewed"])
        yield exported.as_json()


async def restore_signed_results(bus: Bus, rows: Iterable[dict[str, Any]]) -> None:
    """Hand them to the scheduler. Raises `ValueError` at a row of another shape.

    One whose runner is not registered becomes a dead letter, to be replayed once it is.
    """
    for row in rows:
        await bus.publish(RESTORED_RESULTS, ExportedResult.model_validate(row))
