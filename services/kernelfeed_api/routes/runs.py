from typing import Annotated

from fastapi import APIRouter, Depends, Query

from kernelfeed.catalog.reads import comparisons, runs
from kernelfeed.catalog.search import lists as search
from kernelfeed.models.base import Page
from kernelfeed.models.runs import Comparison, Run, RunDetail, RunFilter
from kernelfeed_api.access import Reader, may_read
from kernelfeed_api.backend import API_PREFIX, Paging, Using

router = APIRouter(prefix=API_PREFIX, tags=["runs"], dependencies=[Depends(may_read)])


class RunQuery(RunFilter, Paging):
    pass


@router.get("/runs")
async def list_runs(
    backend: Using, reader: Reader, query: Annotated[RunQuery, Query()]
) -> Page[Run]:
    """Every run, live or not: the latest to be published first, unless `sort` says otherwise."""
    return await search.list_runs(backend.database.pool, query, query.limit, query.cursor, reader)


@router.get("/runs/{reference}")
async def get_run(backend: Using, reader: Reader, reference: str) -> RunDetail:
    """One run, by its id, its digest, or a unique prefix of the digest."""
    return await runs.run_detail(backend.database, reference, reader)


@router.get("/compare")
async def compare_runs(backend: Using, run: Annotated[list[str], Query()]) -> Comparison:
    """Names the first mismatch, and names no winner across groups."""
    return await comparisons.compare(backend.database.pool, run)
