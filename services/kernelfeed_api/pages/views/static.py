"""Open to all, since they are needed before signing in."""

from importlib.resources import files
from string import Template

from fastapi import APIRouter, HTTPException, Request, Response

from kernelfeed_api.backend import API_PREFIX, FOR_GOOD, Using, immutable
from kernelfeed_api.pages.links import ASSETS
from kernelfeed_api.pages.visitors import GET_OR_HEAD

router = APIRouter()
_LLMS = Template((files("kernelfeed_api.pages") / "templates/llms.txt").read_text("utf-8"))


@router.api_route("/llms.txt", methods=GET_OR_HEAD)
async def llms_txt(backend: Using) -> Response:
    site = backend.settings.url.rstrip("/")
    return Response(_LLMS.substitute(site=site, api=site + API_PREFIX), media_type="text/plain")


@router.api_route("/static/{name}", methods=GET_OR_HEAD)
async def static_file(request: Request, backend: Using, name: str, v: str = "") -> Response:
    if (asset := ASSETS.get(name)) is None:
        raise HTTPException(404)
    response = immutable(request, backend, asset.version, asset.body, asset.media_type)
    # During an upgrade, a new page may ask an old copy of the api.
    response.headers["Cache-Control"] = FOR_GOOD if v == asset.version else "no-store"
    return response
