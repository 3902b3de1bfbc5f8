from fastapi import APIRouter, Depends, Response

from kernelfeed.infra.telemetry.metrics import MEDIA_TYPE
from kernelfeed_api import monitoring
from kernelfeed_api.access import may_read
from kernelfeed_api.backend import Using

router = APIRouter(tags=["health"])


@router.get("/healthz")
async def is_alive() -> dict[str, str]:
    """The process answers."""
    return {"status": "ok"}


@router.get("/readyz")
async def is_ready(backend: Using) -> dict[str, str]:
    """Postgres and Redis answer too; 503 if not."""
    for ping in monitoring.PINGS.values():
        await ping(backend)
    return {"status": "ok"}


@router.get(
    "/metrics",
    dependencies=[Depends(may_read)],
    response_class=Response,
    responses={200: {"content": {"text/plain": {"schema": {"type": "string"}}}}},
)
async def get_metrics(backend: Using) -> Response:
    """The whole system's gauges and this copy's counters, as Prometheus reads them."""
    return Response(await monitoring.metrics(backend), media_type=MEDIA_TYPE)
