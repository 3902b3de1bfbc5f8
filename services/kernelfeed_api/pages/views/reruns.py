from typing import Annotated, get_args

import orjson
from fastapi import Depends, Request, Response
from fastapi.responses import RedirectResponse

from kernelfeed.catalog.artifacts import artifact_tail
from kernelfeed.catalog.code_access import readable
from kernelfeed.catalog.runs import runs_by_id
from kernelfeed.errors import InvalidError, RateLimitedError
from kernelfeed.infra.cursors import DEFAULT_LIMIT
from kernelfeed.models.keys import ApiKey
from kernelfeed.models.reruns import RerunState
from kernelfeed.reruns import store, submit
from kernelfeed.reruns.requests import read_request
from kernelfeed.reruns.store import get_rerun, list_reruns
from kernelfeed_api.access import Reader
from kernelfeed_api.backend import Using
from kernelfeed_api.pages import plots
from kernelfeed_api.pages.rendering import render
from kernelfeed_api.pages.visitors import GET_OR_HEAD, Fields, NamedRun, page_router, signed_in_with
from kernelfeed_api.pages.warnings import RERUNS, page_warnings

router = page_router()
_LOG_BYTES = 32 << 10
Requester = Annotated[ApiKey, Depends(signed_in_with("rerun"))]


@router.api_route("/reruns", methods=GET_OR_HEAD)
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
    return render(
        request,
        "reruns",
        page=page,
        state=state,
        states=get_args(RerunState),
        warnings=await page_warnings(request, backend, *RERUNS),
    )


@router.api_route("/reruns/{rerun_id}", methods=GET_OR_HEAD)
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
        may_cancel=await store.can_be_cancelled_by(database, rerun, reader),
        signed_in=reader is not None,
        warnings=[] if rerun.ended else await page_warnings(request, backend, *RERUNS),
    )


@router.api_route("/runs/{reference}/rerun", methods=GET_OR_HEAD)
async def ask_page(request: Request, _: Requester, run: NamedRun) -> Response:
    return render(request, "ask_rerun", run=run, form={}, faults={})


@router.post("/runs/{reference}/rerun")
async def ask(
    request: Request, backend: Using, form: Fields, key: Requester, run: NamedRun
) -> Response:
    """A double click queues one rerun, since a key's same request in flight gives the same."""
    asked = {name: form[name] for name in ("hardware", "private") if name in form}
    try:
        rerun = await submit.enqueue(
            backend.database,
            backend.bus,
            read_request(orjson.dumps(asked | {"run": str(run.id)})),
            submit.Requester.of(key),
            request.app.state.admission,
        )
    except (InvalidError, RateLimitedError) as refusal:
        shown = {"run": run, "form": form, "faults": {"": str(refusal)}}
        return render(request, "ask_rerun", status=refusal.status, headers=None, **shown)
    return RedirectResponse(f"/reruns/{rerun.id}", 303)


@router.post("/reruns/{rerun_id}/cancel")
async def cancel(backend: Using, key: Requester, rerun_id: str) -> Response:
    async with store.changing_reruns(backend.database, backend.bus) as transaction:
        rerun = await store.cancel(transaction, rerun_id, key)
    return RedirectResponse(f"/reruns/{rerun.id}", 303)
