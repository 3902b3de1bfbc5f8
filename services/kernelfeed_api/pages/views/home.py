from typing import Annotated

from fastapi import Query, Request, Response

from kernelfeed.catalog.reads.groups import case_sizes
from kernelfeed.catalog.reads.operations import busiest_operations
from kernelfeed.catalog.reads.totals import totals
from kernelfeed_api.backend import Using
from kernelfeed_api.pages.feed import read_feed
from kernelfeed_api.pages.rendering import render
from kernelfeed_api.pages.visitors import READING, page_router
from kernelfeed_api.status import status

router = page_router()
_BUSIEST = 10


@router.api_route("/", methods=READING)
async def home_page(
    request: Request, backend: Using, until: Annotated[int | None, Query(ge=1)] = None
) -> Response:
    database = backend.database.pool
    feed = await read_feed(database, until)
    return render(
        request,
        "home",
        feed=feed,
        sizes=await case_sizes(database, [entry.run for entry in feed.entries if entry.run]),
        newest=until is None,
        totals=await totals(database),
        busiest=await busiest_operations(database, _BUSIEST),
    )


@router.api_route("/status", methods=READING)
async def status_page(request: Request, backend: Using) -> Response:
    return render(request, "status", now=await status(backend.database.pool, backend.bus))
