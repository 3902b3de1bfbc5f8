from typing import get_args

from fastapi import Request, Response

from kernelfeed.catalog.artifacts import artifact_tail
from kernelfeed.catalog.code_access import readable
from kernelfeed.catalog.runs import runs_by_id
from kernelfeed.infra.cursors import DEFAULT_LIMIT
from kernelfeed.models.reruns import RerunState
from kernelfeed.reruns.store import get_rerun, list_reruns
from kernelfeed_api.access import Reader
from kernelfeed_api.backend import Using
from kernelfeed_api.pages import plots
from kernelfeed_api.pages.rendering import render
from kernelfeed_api.pages.visitors import READING, page_router

router = page_router()
_LOG_BYTES = 32 << 10


@router.api_route("/reruns", methods=READING)
async def reruns_page(
    request: Request,
    backend: Using,
    reader: Reader,
    state: RerunState | None = None,
    cursor: str | None = None,
) -> Response:
    page = await list_reruns(
        backend.database.pool, state=state, limit=DEFAULT_LIMIT, cursor=cursor, reader=reader
    )
    return render(request, "reruns", page=page, state=state, states=get_args(RerunState))


@router.api_route("/reruns/{rerun_id}", methods=READING)
async def rerun_page(request: Request, backend: Using, reader: Reader, rerun_id: str) -> Response:
    database = backend.database.pool
    rerun = await get_rerun(database, rerun_id, reader)
    claim = (await runs_by_id(database, [rerun.claim])).get(rerun.claim) if rerun.claim else None
    open_to_reader = await readable(database, [rerun.log, rerun.bundle], reader)
    log, whole = "", True
    if rerun.log and rerun.log in open_to_reader:
        log, whole = await artifact_tail(database, rerun.log, _LOG_BYTES)
    return render(
        request,
        "rerun",
        rerun=rerun,
        claim=claim,
        # On other hardware, the difference between the two figures would mean nothing.
        alike=claim is not None and claim.gpu == rerun.hardware,
        bars=plots.bars({"Claimed": rerun.claimed_ns, "Measured": rerun.measured_ns}, "ns"),
        log=log,
        whole_log=whole,
        open_to_reader=open_to_reader,
    )
