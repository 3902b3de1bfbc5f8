from fastapi import APIRouter, Depends

from kernelfeed.models.status import Status
from kernelfeed_api.access import may_read
from kernelfeed_api.backend import API_PREFIX, Using
from kernelfeed_api.status import status

router = APIRouter(prefix=API_PREFIX, tags=["status"], dependencies=[Depends(may_read)])


@router.get("/status")
async def get_status(backend: Using) -> Status:
    """Counts, queues, sources and services."""
    return await status(backend.database.pool, backend.bus)
