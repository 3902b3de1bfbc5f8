from kernelfeed.catalog.reads.groups import groups_by_id
from kernelfeed.catalog.reads.runs import manifests_by_digest
from kernelfeed.errors import NotFoundError
from kernelfeed.infra.cursors import Text, decode_cursor, page_of
from kernelfeed.infra.database import Executor, load_queries
from kernelfeed.models.base import Page
from kernelfeed.models.operations import Operation, OperationDetail
from kernelfeed.text import clip

SQL = load_queries(__file__)
MAX_GROUPS = 500


async def list_operations(
    database: Executor, search: str | None, limit: int, cursor: str | None
) -> Page[Operation]:
    after = decode_cursor(cursor, Text) or ""
    words = (search or "").lower().replace("_", " ").split()
    rows = await database.fetch(SQL["operations"], after, None, words, limit + 1)
    return page_of([Operation.model_validate(dict(r)) for r in rows], limit, lambda op: op.slug)


async def operation_detail(
    database: Executor, slug: str, limit: int = MAX_GROUPS, skip: int = 0
) -> OperationDetail:
    """Its newest definition, and the largest groups of all its definitions."""
    row = await database.fetchrow(SQL["operations"], "", slug, [], 1)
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
