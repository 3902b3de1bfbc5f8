from fastapi import APIRouter

from kernelfeed_api.backend import Using

router = APIRouter(tags=["health"])


@router.get("/healthz")
async def is_alive() -> dict[str, str]:
    """The process answers."""
    return {"status": "ok"}


@router.get("/readyz")
async def is_ready(backend: Using) -> dict[str, str]:
    """Postgres and Redis answer too; 503 if not."""
    await backend.database.pool.fetchval("SELECT 1", timeout=3)
    await backend.bus.redis.ping()
    return {"status": "ok"}
