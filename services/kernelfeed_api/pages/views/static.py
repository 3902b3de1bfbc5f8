"""Open to all, since the sign-in page needs them too."""

from fastapi import APIRouter, HTTPException, Request, Response

from kernelfeed_api.backend import FOR_GOOD, Using, immutable
from kernelfeed_api.pages.links import ASSETS
from kernelfeed_api.pages.visitors import READING

router = APIRouter()


@router.api_route("/static/{name}", methods=READING)
async def static_file(request: Request, backend: Using, name: str, v: str = "") -> Response:
    if (asset := ASSETS.get(name)) is None:
        raise HTTPException(404)
    response = immutable(request, backend, asset.version, asset.body, asset.media_type)
    # During an upgrade, a new page may ask an old copy of the api.
    response.headers["Cache-Control"] = FOR_GOOD if v == asset.version else "no-store"
    return response
