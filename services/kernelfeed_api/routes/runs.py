from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request

from kernelfeed.catalog.reads import comparisons, runs
from kernelfeed.catalog.search import lists as search
from kernelfeed.models.base import Page
from kernelfeed.models.runs import Comparison, Run, RunDetail, RunFilter
from kernelfeed_api.access import Reader, may_read, reader_of
from kernelfeed_api.backend import API_PREFIX, Paging, Using

router = APIRouter(prefix=API_PREFIX, tags=["runs"])


class RunQuery(RunFilter, Paging):
    pass


@router.get("/runs", dependencies=[Depends(may_read)])
async def list_runs(
    backend: Using, reader: Reader, query: Annotated[RunQuery, Query()]
) -> Page[Run]:
    """Every run, live or not: the latest to be published first, unless `sort` says otherwise."""
    return await search.list_runs(backend.database.pool, query, query.limit, query.cursor, reader)


@router.get("/runs/{reference}")
async def get_run(request: Request, reference: str) -> RunDetail:
    """One run, by its id, its digest, or a unique prefix of the digest."""
    # The busiest route: as dependencies, these calls would be a quarter of its cost.
    await may_read(request)
    database, reader = request.app.state.backend.database, await reader_of(request)
    return await runs.run_detail(database, reference, reader)


@router.get("/compare", dependencies=[Depends(may_read)])
async def compare_runs(backend: Using, run: Annotated[list[str], Query()]) -> Comparison:
    """Names the first mismatch, and names no winner across groups."""
    return await comparisons.compare(backend.database.pool, run)
