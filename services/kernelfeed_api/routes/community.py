from typing import Annotated
from uuid import UUID

from fastapi import APIRouter, Depends, Query

from kernelfeed.catalog import community
from kernelfeed.catalog.references import find_run_id
from kernelfeed.models.base import Page
from kernelfeed.models.community import Attestation, AttestationRequest, Report, ReportRequest
from kernelfeed.models.keys import ApiKey
from kernelfeed_api.access import key_with, may_read
from kernelfeed_api.backend import API_PREFIX, Paging, Using

router = APIRouter(prefix=API_PREFIX, tags=["attestations and reports"])
Attester = Annotated[ApiKey, Depends(key_with("attest"))]
_ADMIN = [Depends(key_with("admin"))]


@router.post("/runs/{reference}/attestations", status_code=201)
async def add_attestation(
    backend: Using, key: Attester, reference: str, said: AttestationRequest
) -> Attestation:
    """A public note on a run. It never changes the evidence level."""
    database = backend.database.pool
    run_id = await find_run_id(database, reference)
    return await community.add_attestation(database, run_id, said, key)


@router.get("/runs/{reference}/attestations", dependencies=[Depends(may_read)])
async def list_attestations(
    backend: Using, reference: str, query: Annotated[Paging, Query()]
) -> Page[Attestation]:
    """Newest first."""
    database = backend.database.pool
    run_id = await find_run_id(database, reference)
    return await community.list_attestations(database, run_id, query.limit, query.cursor)


@router.delete("/attestations/{attestation_id}", status_code=204, dependencies=_ADMIN)
async def hide_attestation(backend: Using, attestation_id: UUID) -> None:
    await community.set_hidden(backend.database.pool, attestation_id, "attestation")


@router.post("/runs/{reference}/reports", status_code=201)
async def add_report(backend: Using, key: Attester, reference: str, said: ReportRequest) -> Report:
    """Tell the maintainers of a problem with a run. Only they can read it."""
    database = backend.database.pool
    return await community.add_report(database, await find_run_id(database, reference), said, key)


@router.get("/reports", dependencies=_ADMIN)
async def list_reports(backend: Using, query: Annotated[Paging, Query()]) -> Page[Report]:
    """Those that await review, oldest first."""
    return await community.open_reports(backend.database.pool, query.limit, query.cursor)


@router.delete("/reports/{report_id}", status_code=204, dependencies=_ADMIN)
async def hide_report(backend: Using, report_id: UUID) -> None:
    await community.set_hidden(backend.database.pool, report_id, "report")
