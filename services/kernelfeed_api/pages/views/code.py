"""What is taken away from a run: the changes in its code, and its badge."""

import asyncio
from typing import Literal

from fastapi import Request, Response

from kernelfeed.catalog.credits import credit_of
from kernelfeed.catalog.reads.code import rivals_with_code
from kernelfeed.catalog.reads.comparisons import names_of
from kernelfeed.catalog.reads.runs import run_detail
from kernelfeed.display.badges import badge
from kernelfeed.errors import NotFoundError
from kernelfeed_api.access import Reader
from kernelfeed_api.backend import Using
from kernelfeed_api.pages import listings
from kernelfeed_api.pages.rendering import render
from kernelfeed_api.pages.visitors import GET_OR_HEAD, NamedRun, page_router

router = page_router()
_BADGE_SECONDS = 300


@router.api_route("/runs/{reference}/diff", methods=GET_OR_HEAD)
async def diff_page(
    request: Request,
    backend: Using,
    reader: Reader,
    reference: str,
    against: Literal["leader", "previous"] = "leader",
) -> Response:
    database = backend.database.pool
    run = await run_detail(backend.database, reference, reader)
    rival = (await rivals_with_code(database, run, reader)).get(against)
    if run.bundle is None or rival is None:
        other = "the leader" if against == "leader" else "the previous record"
        raise NotFoundError(
            "NO_CODE", f"This needs code that you may read, both of this run and of {other}."
        )
    new, old = [await listings.files_of(database, b, reader) for b in (run.bundle, rival.bundle)]
    return render(
        request,
        "diff",
        run=run,
        other=rival.run,
        against=against,
        names=names_of([rival.run, run]),
        changes=await asyncio.to_thread(listings.changes_between, old, new),
        credits=[await credit_of(database, name) for name in {run.source, rival.run.source}],
    )


@router.api_route("/runs/{reference}/badge.svg", methods=GET_OR_HEAD)
async def badge_image(backend: Using, run: NamedRun) -> Response:
    audience = "public" if backend.settings.public_reads else "private"
    headers = {
        "Cache-Control": f"{audience}, max-age={_BADGE_SECONDS}",
        "Content-Security-Policy": "default-src 'none'",
        "X-Content-Type-Options": "nosniff",
    }
    return Response(badge(run), headers=headers, media_type="image/svg+xml")
