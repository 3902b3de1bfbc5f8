from typing import Annotated

from fastapi import APIRouter, Depends, Query
from pydantic import Field

from kernelfeed.catalog.reads import operations
from kernelfeed.catalog.search.selection import operations_matching
from kernelfeed.models.base import Page
from kernelfeed.models.operations import Operation, OperationDetail, OperationOrder
from kernelfeed_api.access import may_read
from kernelfeed_api.backend import API_PREFIX, Paging, Using

router = APIRouter(prefix=API_PREFIX, tags=["operations"], dependencies=[Depends(may_read)])


class OperationQuery(Paging):
    q: str | None = Field(None, description="A question, as `/find` takes it, or a part of a name.")
    sort: OperationOrder = Field("slug", description="`contested`: by its largest group.")


@router.get("/operations")
async def list_operations(
    backend: Using, query: Annotated[OperationQuery, Query()]
) -> Page[Operation]:
    """Operations, by slug unless `sort` says otherwise."""
    database = backend.database.pool
    slugs = await operations_matching(database, query.q)
    return await operations.list_operations(database, slugs, query.limit, query.cursor, query.sort)


@router.get("/operations/{slug}")
async def get_operation(backend: Using, slug: str) -> OperationDetail:
    """An operation's signature, and its groups with their leaders."""
    return await operations.operation_detail(backend.database.pool, slug)
