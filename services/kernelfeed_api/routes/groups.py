from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Query
from pydantic import Field

from kernelfeed.catalog.reads import groups
from kernelfeed.models.base import Page
from kernelfeed.models.groups import Record, Standings
from kernelfeed_api.access import may_read
from kernelfeed_api.backend import API_PREFIX, Paging, Using

router = APIRouter(prefix=API_PREFIX, tags=["groups"], dependencies=[Depends(may_read)])


class StandingsQuery(Paging):
    best: Literal["author"] | None = Field(None, description="Keep only each author's best run.")


@router.get("/groups/{key}")
async def get_group(
    backend: Using, key: str, query: Annotated[StandingsQuery, Query()]
) -> Standings:
    """A group's ranked runs. A unique prefix of its comparison key will do."""
    return await groups.standings(
        backend.database.pool, key, query.limit, query.cursor, best_by_author=bool(query.best)
    )


@router.get("/groups/{key}/history")
async def get_history(backend: Using, key: str, query: Annotated[Paging, Query()]) -> Page[Record]:
    """The runs that each beat all observed before them, oldest first."""
    return await groups.history(backend.database.pool, key, query.limit, query.cursor)
