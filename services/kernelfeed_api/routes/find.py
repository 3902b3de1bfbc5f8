from typing import Annotated

from fastapi import APIRouter, Depends, Query
from pydantic import ConfigDict, Field

from kernelfeed.catalog.search import resolver
from kernelfeed.catalog.search.question import MAX_QUESTION
from kernelfeed.models.base import Model
from kernelfeed.models.finding import Found
from kernelfeed_api.access import Reader, may_read
from kernelfeed_api.backend import API_PREFIX, Using

router = APIRouter(prefix=API_PREFIX, tags=["finding"], dependencies=[Depends(may_read)])


class FindQuery(Model):
    model_config = ConfigDict(extra="forbid", defer_build=False)

    q: str = Field(max_length=MAX_QUESTION, description="Such as `fp8 gemm on MI300X, m=1024`.")
    limit: int = Field(
        resolver.DEFAULT_GROUPS, ge=1, le=resolver.MAX_GROUPS, description="Groups to answer for."
    )


@router.get("/find")
async def find(backend: Using, reader: Reader, query: Annotated[FindQuery, Query()]) -> Found:
    """The fastest kernels for a question in words, or a choice of operations."""
    return await resolver.find(backend.database.pool, query.q, reader, query.limit)
