"""A run's attestations, and the forms for a note and for a report."""

from typing import Annotated, Literal

from fastapi import Depends, Request, Response
from fastapi.responses import RedirectResponse
from pydantic import ValidationError

from kernelfeed.catalog import community
from kernelfeed.errors import RateLimitedError
from kernelfeed.infra.cursors import DEFAULT_LIMIT
from kernelfeed.models.community import MAX_BODY, MAX_NAME, AttestationRequest, ReportRequest
from kernelfeed.models.keys import ApiKey
from kernelfeed.models.runs import Run
from kernelfeed_api.backend import Using
from kernelfeed_api.pages.rendering import render
from kernelfeed_api.pages.visitors import (
    GET_OR_HEAD,
    Fields,
    NamedRun,
    faults_by_field,
    form_sender,
    limit_forms,
    page_router,
)

router = page_router()
_LIMITS = {"name": MAX_NAME, "body": MAX_BODY}


Sender = Annotated[ApiKey | None, Depends(form_sender)]


@router.api_route("/runs/{reference}/notes", methods=GET_OR_HEAD)
async def notes_page(
    request: Request, backend: Using, run: NamedRun, cursor: str | None = None
) -> Response:
    page = await community.list_attestations(backend.database.pool, run.id, DEFAULT_LIMIT, cursor)
    return render(request, "notes", run=run, page=page)


@router.api_route(
    "/runs/{reference}/attest", methods=GET_OR_HEAD, dependencies=[Depends(form_sender)]
)
async def attest_page(request: Request, run: NamedRun) -> Response:
    return render(request, "attest", run=run, limits=_LIMITS, form={}, faults={})


@router.api_route(
    "/runs/{reference}/report", methods=GET_OR_HEAD, dependencies=[Depends(form_sender)]
)
async def report_page(request: Request, run: NamedRun, sent: bool = False) -> Response:
    template = "reported" if sent else "report"
    return render(request, template, run=run, limits=_LIMITS, form={}, faults={})


@router.post("/runs/{reference}/attest")
async def attest(
    request: Request, backend: Using, form: Fields, key: Sender, run: NamedRun
) -> Response:
    try:
        said = AttestationRequest.model_validate(form)
        async with backend.database.transaction() as transaction:
            if (made := await community.just_sent(transaction, run.id, said, key)) is None:
                await limit_forms(request, backend, key)
                made = (await community.add_attestation(transaction, run.id, said, key)).id
    except (ValidationError, RateLimitedError) as error:
        return _form_again(request, "attest", run, form, error)
    return RedirectResponse(f"/runs/{run.id}#note-{made}", 303)


@router.post("/runs/{reference}/report")
async def report(
    request: Request, backend: Using, form: Fields, key: Sender, run: NamedRun
) -> Response:
    try:
        said = ReportRequest.model_validate(form)
        async with backend.database.transaction() as transaction:
            if await community.just_sent(transaction, run.id, said, key) is None:
                await limit_forms(request, backend, key)
                await community.add_report(transaction, run.id, said, key)
    except (ValidationError, RateLimitedError) as error:
        return _form_again(request, "report", run, form, error)
    return RedirectResponse(f"/runs/{run.id}/report?sent=1", 303)


def _form_again(
    request: Request,
    template: Literal["attest", "report"],
    run: Run,
    form: dict[str, str],
    error: ValidationError | RateLimitedError,
) -> Response:
    """With all that was typed still in it."""
    if isinstance(error, ValidationError):
        status, headers, faults = 422, {}, faults_by_field(error)
    else:
        status, headers, faults = 429, {"Retry-After": str(error.retry_after)}, {"": str(error)}
    shown = {"run": run, "limits": _LIMITS, "form": form, "faults": faults}
    return render(request, template, status=status, headers=headers, **shown)
