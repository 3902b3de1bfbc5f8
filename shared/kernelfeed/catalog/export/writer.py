"""The whole catalog as rows, from one snapshot. It never reads keys, webhooks or dead letters."""

import base64
from collections.abc import AsyncIterator, Callable
from datetime import UTC, datetime
from typing import Any, BinaryIO

import orjson

from kernelfeed.catalog.credits import credit_of
from kernelfeed.catalog.export import privacy
from kernelfeed.catalog.ingest.lookups import named_operation
from kernelfeed.catalog.ingest.snapshots import load_snapshots
from kernelfeed.catalog.ingest.stored import record_fields
from kernelfeed.catalog.retractions import SNAPSHOTS_TO_VANISH, believed
from kernelfeed.catalog.runs import run_from_row
from kernelfeed.infra.database import Connection, Row, load_queries
from kernelfeed.reruns.results import export_signed_results
from kernelfeed.sources.imports import export_rows
from kernelfeed.sources.imports.records import ExportedAttestation, Tombstone
from kernelfeed.sources.mapped import PRIVATE
from kernelfeed.sources.messages import Listing

SQL = load_queries(__file__)
_ROWS_AT_ONCE, _LARGE_ROWS_AT_ONCE = 500, 10


async def write_export(
    transaction: Connection,
    file: BinaryIO,
    show: Callable[[int, int | None], None],
    *,
    with_private_code: bool = False,
) -> int:
    """Gives the number of runs."""

    def write(table: str, row: dict[str, Any]) -> None:
        line = {"table": export_rows.TABLE_PREFIX + table, "row": row}
        file.write(orjson.dumps(line, option=orjson.OPT_APPEND_NEWLINE))

    runs, total = (
        await transaction.fetchval(SQL["runs_in_all"]),
        await transaction.fetchval(SQL["total"]),
    )
    done = 0
    async for row in _rows(transaction, with_private_code):
        write(row.table, row.model_dump(mode="json", exclude_none=True))
        show(done := min(done + 1, total), total)
    async for result in export_signed_results(transaction, whole=with_private_code):
        write(export_rows.SIGNED_RESULTS, result)
    write(export_rows.End.table, export_rows.End(runs=runs).as_json())
    return int(runs)


async def _rows(transaction: Connection, whole: bool) -> AsyncIterator[export_rows.ExportRow]:
    yield export_rows.Start(version=export_rows.EXPORT_VERSION, exported_at=datetime.now(UTC))
    for row in await transaction.fetch(SQL["sources"]):
        yield export_rows.CreditRow(**dict(await credit_of(transaction, row["source"])))
    for row in await transaction.fetch(SQL["erasures"]):
        yield export_rows.ErasureRow(**row)
    async for row in transaction.cursor(SQL["manifests"], prefetch=_ROWS_AT_ONCE):
        yield _manifest(row)
    for query, at_once, convert in (
        ("artifacts", _LARGE_ROWS_AT_ONCE, _artifact),
        ("runs", _ROWS_AT_ONCE, _run),
        ("contexts", _LARGE_ROWS_AT_ONCE, _context),
        ("records", _ROWS_AT_ONCE, _record),
    ):
        async for row in transaction.cursor(SQL[query], whole, prefetch=at_once):
            yield convert(row)
    if not whole:
        async for stand_in in privacy.stand_ins(transaction):
            yield stand_in
    for source, scope in await transaction.fetch(SQL["scopes"]):
        for snapshot in await _snapshots(transaction, source, scope):
            yield snapshot


def _manifest(row: Row) -> export_rows.ExportRow:
    return export_rows.ManifestRow(digest=row["digest"], manifest=named_operation(row))


def _artifact(row: Row) -> export_rows.ExportRow:
    content = base64.b64encode(row["body"]).decode()
    return export_rows.ArtifactRow(
        digest=row["digest"], media_type=row["media_type"], base64=content, public=row["public"]
    )


def _run(row: Row) -> export_rows.ExportRow:
    return export_rows.RunRow(
        digest=row["digest"],
        run=run_from_row(row).as_json(),
        manifest=orjson.loads(row["body"]),
        retraction=row["retraction"],
        accepted=row["accepted"],
        disputed=row["disputed"],
        superseded_by=row["successor"],
        bundle=row["bundle"],
        artifacts=row["artifacts"],
        withdrawal=row["withdrawal"],
        attestations=[
            ExportedAttestation.model_validate_json(each) for each in row["attestations"]
        ],
    )


def _context(row: Row) -> export_rows.ExportRow:
    return export_rows.ContextRow(
        digest=row["digest"], format=row["format"], text=row["body"].decode()
    )


def _record(row: Row) -> export_rows.ExportRow:
    fields = record_fields(row)
    if row["run_id"] is None:
        reason, detail = row["skip_reason"], row["skip_detail"]
        fields["tombstone"] = Tombstone(reason=reason, detail=detail, twin=row["twin"])
    else:
        fields |= {"context": row["context"], "text": row["body"].decode()}
    return export_rows.RecordRow(**fields)


async def _snapshots(
    transaction: Connection, source: str, scope: str
) -> list[export_rows.SnapshotRow]:
    """Those that decide what has vanished, without the rows that were never public."""
    private = {
        row["owner"] for row in await transaction.fetch(SQL["hidden"], source, scope, PRIVATE)
    }
    listings = (await load_snapshots(transaction, [(source, scope)]))[source, scope]
    return [
        export_rows.SnapshotRow(
            source=source,
            listing=Listing(scope=scope, name=name),
            fetched_at=snapshot.fetched_at,
            entries={
                owner: score for owner, score in snapshot.entries.items() if owner not in private
            },
        )
        for name, stored in sorted(listings.items())
        for snapshot in believed(stored)[0][-SNAPSHOTS_TO_VANISH:]
    ]
