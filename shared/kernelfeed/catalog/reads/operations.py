from collections.abc import Collection

from kernelfeed.catalog.reads.groups import groups_by_id
from kernelfeed.catalog.reads.runs import manifests_by_digest
from kernelfeed.errors import NotFoundError
from kernelfeed.infra.cursors import Int64, Text, decode_cursor, page_of
from kernelfeed.infra.database import Executor, load_queries
from kernelfeed.models.base import Page
from kernelfeed.models.operations import Operation, OperationDetail, OperationOrder
from kernelfeed.text import clip

SQL = load_queries(__file__)
MAX_GROUPS = 500
_COUNTS = {"slug": "0::bigint", "contested": "largest_group::bigint", "runs": "run_count"}


async def list_operations(
    database: Executor,
    slugs: Collection[str] | None,
    limit: int,
    cursor: str | None,
    order: OperationOrder = "slug",
) -> Page[Operation]:
    """Those of `slugs`, or all."""
    by_count = order != "slug"
    place = decode_cursor(cursor, tuple[Int64, Text] if by_count else Text)
    count, after = (place or (None, "")) if by_count else (0, place or "")
    query = SQL["operations"].format(count=_COUNTS[order])
    rows = await database.fetch(
        query, None if slugs is None else list(slugs), count, after, limit + 1
    )
    places = {row["slug"]: (row["count"], row["slug"]) if by_count else row["slug"] for row in rows}
    operations = [Operation.model_validate(dict(row)) for row in rows]
    return page_of(operations, limit, lambda operation: places[operation.slug])


async def operation_detail(
    database: Executor, slug: str, limit: int = MAX_GROUPS, skip: int = 0
) -> OperationDetail:
    """Its newest definition, and the largest groups of all its definitions."""
    row = await database.fetchrow(SQL["operations"].format(count=_COUNTS["slug"]), [slug], 0, "", 1)
    if row is None:
        raise NotFoundError("OPERATION_NOT_FOUND", f"There is no operation {clip(slug, 100)!r}.")
    group_ids = [
        group["id"] for group in await database.fetch(SQL["groups_of_operation"], slug, limit, skip)
    ]
    (manifest,) = await manifests_by_digest(database, row["digest"])
    groups = await groups_by_id(database, group_ids)
    return OperationDetail.model_validate({**row, "manifest": manifest, "groups": groups})


async def busiest_operations(database: Executor, limit: int) -> list[tuple[str, int]]:
    """Slugs, with their numbers of runs."""
    return [
        (row["operation"], row["runs"])
        for row in await database.fetch(SQL["busiest_operations"], limit)
    ]
