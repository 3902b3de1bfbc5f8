from fastapi import Request, Response

from kernelfeed_api.backend import Using
from kernelfeed_api.pages.rendering import render
from kernelfeed_api.pages.visitors import GET_OR_HEAD, page_router
from kernelfeed_api.pages.warnings import page_warnings
from kernelfeed_api.status import status

router = page_router()


@router.api_route("/status", methods=GET_OR_HEAD)
async def status_page(request: Request, backend: Using) -> Response:
    now = await status(backend.database.pool, backend.bus)
    return render(request, "status", now=now, warnings=await page_warnings(request, backend))
