"""What an export holds in place of private code: the same runs, as manifests alone."""

from collections.abc import AsyncIterator

from kernelfeed.catalog.ingest.stored import record_fields
from kernelfeed.infra.database import Connection, load_queries
from kernelfeed.manifests.digests import digest_bytes
from kernelfeed.sources.imports import export_rows
from kernelfeed.sources.imports.mappers import stand_in
from kernelfeed.sources.imports.records import RUN_RECORD_FORMAT
from kernelfeed.sources.mapped import Candidate
from kernelfeed.sources.registry import mapper_for

SQL = load_queries(__file__)
_ROWS_AT_ONCE = 10
_CONTEXT = export_rows.ContextRow(
    digest=digest_bytes(f"{RUN_RECORD_FORMAT}\n".encode()), format=RUN_RECORD_FORMAT, text=""
)


async def left_out(transaction: Connection) -> str | None:
    if not await transaction.fetchval(SQL["has_private_code"]):
        return None
    return "Private code and logs are left out. For a backup or a move, add --with-private-code."


async def stand_ins(transaction: Connection) -> AsyncIterator[export_rows.ExportRow]:
    """For each raw record that holds code or a log, one that gives the same run without."""
    first = True
    async for row in transaction.cursor(SQL["private_records"], prefetch=_ROWS_AT_ONCE):
        mapped = mapper_for(row["format"], row["context"].decode()).map(row["body"].decode())
        if not isinstance(mapped.outcome, Candidate):
            continue
        if first:
            yield _CONTEXT
            first = False
        yield export_rows.RecordRow(
            **record_fields(row), context=_CONTEXT.digest, text=stand_in(mapped).model_dump_json()
        )
