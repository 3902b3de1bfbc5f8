"""What is named by its digest: manifests and artifacts."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import APIRouter, Depends, FastAPI, Request, Response

from kernelfeed.catalog import code_access
from kernelfeed.catalog.artifacts import artifact_head
from kernelfeed.display.labels import as_digest
from kernelfeed.errors import NotFoundError
from kernelfeed.text import clip
from kernelfeed_api.access import Reader, may_read
from kernelfeed_api.backend import API_PREFIX, Using, immutable, immutable_headers, unchanged
from kernelfeed_api.downloads import Download, Downloads


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    backend = app.state.backend
    app.state.downloads = Downloads(backend.database.by_key, backend.settings.max_downloads)
    yield


router = APIRouter(prefix=API_PREFIX, dependencies=[Depends(may_read)], lifespan=_lifespan)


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
    pool = backend.database.pool
    public = bool(await code_access.readable(pool, [digest], None))
    allowed = public or await code_access.readable(pool, [digest], reader)
    if not (allowed and (head := await artifact_head(pool, digest))):
        raise code_access.not_readable(digest)
    stored_as, size = head
    # Its bytes and its type came from outside, so a browser must never take it for a page.
    media_type = "application/json" if stored_as.endswith("json") else "text/plain"
    headers, downloads = (
        immutable_headers(backend, digest, public=public),
        request.app.state.downloads,
    )
    return unchanged(request, headers) or Download(downloads, digest, size, media_type, headers)
