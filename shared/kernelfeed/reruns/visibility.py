"""A rerun as one reader may see it.

Its columns hold only what anybody may see, so a query that knows nothing of this leaks nothing.
The rest is in `restricted`, as the fields of a `Rerun`.
"""

from collections.abc import Sequence
from typing import Any
from uuid import UUID

import orjson

from kernelfeed.catalog.code_access import is_admin, readable
from kernelfeed.infra.database import Executor, Row, load_queries
from kernelfeed.models.keys import ApiKey

SQL = load_queries(__file__)

# The condition on a row for the reader `$2`, which is a key's id, 'admin' or null. To others, a
# private rerun is a place in the queue while it has one.
VISIBLE = "(NOT private OR state IN ('queued', 'running') OR $2::text IN (requester, 'admin'))"
_MASKED = ("request_id", "bundle", "progress", "reason", "hardware")


def reader_name(key: ApiKey | None) -> str | None:
    if key is None:
        return None
    return "admin" if is_admin(key) else str(key.id)


async def as_seen(
    database: Executor, rows: Sequence[Row], key: ApiKey | None
) -> list[dict[str, Any]]:
    reruns = [
        {
            **row,
            "cases": orjson.loads(row["cases"] or b"[]"),
            "bundle": orjson.loads(row["spec"] or b"{}").get("bundle"),
        }
        for row in rows
    ]
    bundles = [rerun["bundle"] for rerun in reruns]
    public = await readable(database, bundles, None)
    open_to_reader = await readable(database, bundles, key) if key else public
    for rerun in reruns:
        is_own = key is not None and reader_name(key) in ("admin", rerun["requester"])
        if is_own if rerun["private"] else rerun["bundle"] in open_to_reader:
            rerun |= orjson.loads(rerun["restricted"] or b"{}")
        elif rerun["private"]:
            rerun |= dict.fromkeys(_MASKED)
        rerun["code_shared"] = rerun["bundle"] in public
    return reruns


async def private_in_flight(database: Executor) -> set[UUID]:
    return {row["id"] for row in await database.fetch(SQL["private_in_flight"])}


def restricting(row: Row | None, **fields: Any) -> bytes:
    """The row's `restricted`, with these fields too."""
    return orjson.dumps(orjson.loads((row and row["restricted"]) or b"{}") | fields, default=str)
