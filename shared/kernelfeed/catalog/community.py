"""Attestations and reports. One that is hidden is kept, so that hiding can be undone."""

from typing import Literal
from uuid import UUID

from uuid_utils.compat import uuid7

from kernelfeed.errors import NotFoundError
from kernelfeed.infra.cursors import decode_cursor, page_of
from kernelfeed.infra.database import Connection, Executor, load_queries, lock
from kernelfeed.models.base import Page
from kernelfeed.models.community import Attestation, AttestationRequest, Report, ReportRequest
from kernelfeed.models.keys import ApiKey

SQL = load_queries(__file__)
Kind = Literal["attestation", "report"]


async def add_attestation(
    database: Executor, run_id: UUID, said: AttestationRequest, key: ApiKey | None
) -> Attestation:
    (row,) = await database.fetch(
        SQL["add_attestation"],
        uuid7(),
        run_id,
        said.type,
        _author(said, key),
        said.body,
        said.evidence_url,
        said.measured_ns,
        said.hardware,
        key and key.id,
    )
    return Attestation.model_validate(dict(row))


async def add_report(
    database: Executor, run_id: UUID, said: ReportRequest, key: ApiKey | None
) -> Report:
    fields = (said.reason, said.body, said.evidence_url, said.contact)
    (row,) = await database.fetch(SQL["add_report"], uuid7(), run_id, *fields, key and key.id)
    return Report.model_validate(dict(row))


async def just_sent(
    transaction: Connection,
    run_id: UUID,
    said: AttestationRequest | ReportRequest,
    key: ApiKey | None,
) -> UUID | None:
    """The id of the very same, if it came in the last minutes, as after a double click.

    Its lock keeps a second from being added until the transaction ends.
    """
    await lock(transaction, f"said of {run_id}")
    fields, table = said.model_dump(by_alias=False), "reports"
    if isinstance(said, AttestationRequest):
        fields, table = fields | {"author": _author(said, key)}, "attestations"
    query = SQL["just_sent"].format(table=table)
    rows = await transaction.fetch(query, run_id, key and key.id, said.body)
    return next((row["id"] for row in rows if fields.items() <= dict(row).items()), None)


def _author(said: AttestationRequest, key: ApiKey | None) -> str:
    return said.author or (key.name if key else "Anonymous")


async def list_attestations(
    database: Executor, run_id: UUID | None, limit: int, cursor: str | None = None
) -> Page[Attestation]:
    """Newest first: those of one run, or of all."""
    rows = await database.fetch(SQL["attestations"], run_id, decode_cursor(cursor, UUID), limit + 1)
    return page_of([Attestation.model_validate(dict(row)) for row in rows], limit, lambda a: a.id)


async def open_reports(database: Executor, limit: int, cursor: str | None = None) -> Page[Report]:
    """Oldest first."""
    rows = await database.fetch(SQL["reports"], decode_cursor(cursor, UUID), limit + 1)
    return page_of([Report.model_validate(dict(row)) for row in rows], limit, lambda r: r.id)


async def set_hidden(database: Executor, item_id: UUID, *kinds: Kind, hidden: bool = True) -> Kind:
    """Which of `kinds` it turned out to be."""
    for kind in kinds:
        if await database.fetchval(
            SQL["hide_submission"].format(table=f"{kind}s"), item_id, hidden
        ):
            return kind
    code = f"{kinds[0].upper()}_NOT_FOUND"
    raise NotFoundError(code, f"There is no {' or '.join(kinds)} {item_id}.")
