"""What is named by its digest: manifests and artifacts."""

from fastapi import APIRouter, Depends, Request, Response

from kernelfeed.catalog import code_access
from kernelfeed.display.labels import as_digest
from kernelfeed.errors import NotFoundError
from kernelfeed.text import clip
from kernelfeed_api.access import Reader, may_read
from kernelfeed_api.backend import API_PREFIX, Using, immutable

router = APIRouter(prefix=API_PREFIX, dependencies=[Depends(may_read)])


@router.get("/manifests/{digest}", tags=["manifests"])
async def get_manifest(request: Request, backend: Using, digest: str) -> Response:
    """A manifest of any kind, as canonical JSON."""
    digest = as_digest(digest)
    body = await backend.database.pool.fetchval(
        "SELECT body FROM manifests WHERE digest = $1", digest
    )
    if body is None:
        raise NotFoundError("MANIFEST_NOT_FOUND", f"There is no manifest {clip(digest, 80)}.")
    return immutable(request, backend, digest, body, "application/json")


@router.get("/artifacts/{digest}", tags=["artifacts"])
async def get_artifact(request: Request, backend: Using, reader: Reader, digest: str) -> Response:
    """A bundle, samples or a log. Unless shared, code and its log need their sender's key."""
    digest = "sha256:" + digest.lower().removeprefix("sha256:")
    stored_as, body = await code_access.read_artifact(backend.database.pool, digest, reader)
    public = bool(await code_access.readable(backend.database.pool, [digest], None))
    # Its bytes and its type came from outside, so a browser must never take it for a page.
    media_type = "application/json" if stored_as.endswith("json") else "text/plain"
    return immutable(request, backend, digest, body, media_type, public=public)
