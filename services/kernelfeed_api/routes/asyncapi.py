from typing import Any

from fastapi import APIRouter, Depends

from kernelfeed_api import asyncapi
from kernelfeed_api.access import may_read

router = APIRouter(tags=["events"], dependencies=[Depends(may_read)])


@router.get("/asyncapi.json")
async def get_asyncapi() -> dict[str, Any]:
    """The Redis streams and the events, as AsyncAPI 3."""
    return asyncapi.document()
