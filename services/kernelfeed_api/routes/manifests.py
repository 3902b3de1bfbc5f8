from fastapi import APIRouter, Depends, Request, Response

from kernelfeed.display.labels import as_digest
from kernelfeed.errors import NotFoundError
from kernelfeed.text import clip
from kernelfeed_api.access import may_read
from kernelfeed_api.backend import API_PREFIX, Using
from kernelfeed_api.caching import immutable

router = APIRouter(prefix=API_PREFIX, tags=["manifests"], dependencies=[Depends(may_read)])


@router.get("/manifests/{digest}")
async def get_manifest(request: Request, backend: Using, digest: str) -> Response:
    """A manifest of any kind, as canonical JSON."""
    digest = as_digest(digest)
    body = await backend.database.pool.fetchval(
        "SELECT body FROM manifests WHERE digest = $1", digest
    )
    if body is None:
        raise NotFoundError("MANIFEST_NOT_FOUND", f"There is no manifest {clip(digest, 80)}.")
    return immutable(request, backend, digest, body, "application/json")
