"""An admin's decisions on held runs and readers' reports."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Literal
from uuid import UUID

from fastapi import Depends, Request, Response
from fastapi.responses import RedirectResponse

from kernelfeed.catalog import community, moderation
from kernelfeed.catalog.references import find_run_id
from kernelfeed.catalog.runs import runs_by_id
from kernelfeed.errors import InvalidError
from kernelfeed.infra.cursors import DEFAULT_LIMIT
from kernelfeed.infra.database import Connection
from kernelfeed.infra.streams import GROUPS_TOUCHED
from kernelfeed.text import clip
from kernelfeed_api.backend import Backend, Using
from kernelfeed_api.pages.rendering import render
from kernelfeed_api.pages.visitors import GET_OR_HEAD, Fields, page_router, signed_in_with

router = page_router()
_ADMIN = [Depends(signed_in_with("admin"))]
_LONGEST_REASON = 500


@router.api_route("/review", methods=GET_OR_HEAD, dependencies=_ADMIN)
async def review_page(
    request: Request,
    backend: Using,
    cursor: str | None = None,
    done: Literal["accepted", "retracted", "closed"] | None = None,
) -> Response:
    database = backend.database.pool
    reports = await community.open_reports(database, DEFAULT_LIMIT, cursor)
    held = await moderation.awaiting_review(database, DEFAULT_LIMIT + 1)
    return render(
        request,
        "review",
        held=held[:DEFAULT_LIMIT],
        more_held=len(held) > DEFAULT_LIMIT,
        reports=reports,
        runs=await runs_by_id(database, [report.run_id for report in reports.items]),
        longest_reason=_LONGEST_REASON,
        done=done,
    )


@router.post("/runs/{reference}/accept", dependencies=_ADMIN)
async def accept_run(backend: Using, reference: str) -> Response:
    await _decide(backend, reference, moderation.accept)
    return RedirectResponse("/review?done=accepted", 303)


@router.post("/runs/{reference}/retract", dependencies=_ADMIN)
async def retract_run(backend: Using, form: Fields, reference: str) -> Response:
    if not (reason := clip(form.get("body", "").strip(), _LONGEST_REASON)):
        raise InvalidError("INVALID_REQUEST", "A retraction needs a reason, to show with the run.")
    await _decide(backend, reference, partial(moderation.retract, reason=reason))
    return RedirectResponse("/review?done=retracted", 303)


@router.post("/reports/{report_id}/close", dependencies=_ADMIN)
async def close_report(backend: Using, report_id: UUID) -> Response:
    await community.set_hidden(backend.database.pool, report_id, "report")
    return RedirectResponse("/review?done=closed", 303)


async def _decide(
    backend: Backend, reference: str, decision: Callable[[Connection, UUID], Awaitable[bool]]
) -> None:
    async with backend.database.transaction() as transaction:
        await decision(transaction, await find_run_id(transaction, reference))
    await backend.bus.notify(GROUPS_TOUCHED)
