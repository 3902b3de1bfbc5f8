"""Our own export. Its raw records are read again as they were first read, at their first times."""

from collections.abc import AsyncIterator, Iterator
from datetime import UTC, datetime, timedelta
from hashlib import blake2b
from typing import Any

import orjson

from kernelfeed.errors import ConflictError
from kernelfeed.files.documents import Document
from kernelfeed.reruns.messages import ExportedResult
from kernelfeed.sources.imports import export_rows
from kernelfeed.sources.imports.importer import (
    ImportContext,
    Outgoing,
    PageHeader,
    loose_manifests,
    outgoing,
)
from kernelfeed.sources.imports.records import (
    ANNOTATION_FORMAT,
    CREDIT_FORMAT,
    ERASURE_FORMAT,
    TOMBSTONE_FORMAT,
    Annotation,
)
from kernelfeed.sources.imports.staging import Place, StagedRow
from kernelfeed.sources.items import ExportedSnapshot, Failure, ScrapeItem, SignedResult
from kernelfeed.sources.mapped import Candidate
from kernelfeed.sources.messages import Kept, RawRecord
from kernelfeed.sources.registry import mapper_for
from kernelfeed.text import clip

SOURCE = "export"
_KEPT = "ids and dates"
_ROWS = {row.table: row for row in export_rows.ExportRow.__subclasses__()}
# A version from the future would outrank every scrape until then.
_CLOCK_DRIFT = timedelta(hours=1)


def _table(table: str) -> str:
    return export_rows.TABLE_PREFIX + table


class ExportImporter:
    def __init__(self, ctx: ImportContext) -> None:
        self._ctx, self._staging = ctx, ctx.staging
        self._started: set[int] = set()
        self._ended: set[int] = set()

    def recognises(self, value: dict[str, Any]) -> bool:
        return str(value.get("table")).startswith(export_rows.TABLE_PREFIX)

    def take(self, document: Document, place: Place) -> None:
        table, given = document.value["table"], document.value.get("row")
        name = table.removeprefix(export_rows.TABLE_PREFIX)
        if name == export_rows.SIGNED_RESULTS and isinstance(given, dict):
            runner_key = ExportedResult.model_validate(given).signed.public_key
            self._staging.add(table, runner_key, place, orjson.dumps(given))
        elif name not in _ROWS:
            raise ValueError(f"table: an export has no such row of {clip(table, 60)}")
        elif kept := self._keep(_ROWS[name].model_validate_json(orjson.dumps(given)), place):
            self._staging.add(table, kept[0], place, kept[1])

    async def records(self) -> AsyncIterator[Outgoing | ScrapeItem]:
        for number in sorted(self._started - self._ended):
            yield Failure(self._ctx.files[number].origin, "it is cut off: it has no last row")
        # Annotations come before runs, so that a retracted run is never announced as a leader.
        for part in (
            self._credits_and_erasures,
            self._manifests,
            self._annotations,
            self._raw,
            self._snapshots,
        ):
            for item in part():
                yield item
        for row in self._staging.unused(_table(export_rows.SIGNED_RESULTS)):
            yield SignedResult(orjson.loads(row.body), row.key)

    def _keep(self, row: export_rows.ExportRow, place: Place) -> tuple[str, bytes] | None:
        """Its key and body in the staging database, if it is needed later."""
        key = ""
        match row:
            case export_rows.Start():
                _check_version(row)
                self._started.add(place.file)
                return None
            case export_rows.End():
                self._ended.add(place.file)
                return None
            case export_rows.ManifestRow():
                return "", orjson.dumps(row.manifest)
            case export_rows.RunRow():
                if kept := _kept(row):
                    self._staging.add(_KEPT, row.digest, place, kept.model_dump_json().encode())
                row = row.model_copy(update={"run": None, "manifest": None, "withdrawal": None})
                key = row.bundle or ""
                if row == export_rows.RunRow(digest=row.digest):
                    return None
            case export_rows.RecordRow():
                key = _page_key(row)
            case export_rows.SnapshotRow():
                _check_past(row.fetched_at)
            case export_rows.ArtifactRow() | export_rows.ContextRow():
                key = row.digest
        return key, row.model_dump_json().encode()

    def _credits_and_erasures(self) -> Iterator[Outgoing | ScrapeItem]:
        for table, format_name in (
            (export_rows.CreditRow.table, CREDIT_FORMAT),
            (export_rows.ErasureRow.table, ERASURE_FORMAT),
        ):
            for row in self._staging.unused(_table(table)):
                header = PageHeader(row.place.file, SOURCE, format_name, counted=False)
                yield outgoing(header, row.place.line, row.body)

    def _manifests(self) -> Iterator[Outgoing | ScrapeItem]:
        return loose_manifests(self._staging.unused(_table(export_rows.ManifestRow.table)), SOURCE)

    def _annotations(self) -> Iterator[Outgoing | ScrapeItem]:
        for staged in self._staging.unused(_table(export_rows.RunRow.table)):
            row, (file, line) = export_rows.RunRow.model_validate_json(staged.body), staged.place
            wanted = [*row.artifacts, *filter(None, [row.bundle])]
            found = {digest: each for digest in wanted if (each := self._artifact(digest))}
            if missing := set(wanted) - found.keys():
                yield self._missing(staged, f"its artifact {min(missing)}")
            public = [digest for digest, each in found.items() if each.is_public]
            bundle = found.pop(row.bundle or "", None)
            context = bundle.content().decode(errors="replace") if bundle else ""
            header = PageHeader(file, SOURCE, ANNOTATION_FORMAT, context, counted=False)
            decided = row.model_dump(
                include={"retraction", "accepted", "disputed", "attestations"}, by_alias=False
            )
            own = Annotation(
                run=row.digest, artifacts=list(found.values()), public=public, **decided
            )
            # Apart, because a supersession waits for its second run.
            replaced = Annotation(run=row.digest, superseded_by=row.superseded_by)
            if bundle or own != Annotation(run=row.digest):
                yield outgoing(header, line, own.model_dump_json())
            if row.superseded_by:
                yield outgoing(header, line, replaced.model_dump_json())

    def _artifact(self, digest: str) -> export_rows.ArtifactRow | None:
        body = self._staging.get(_table(export_rows.ArtifactRow.table), digest)
        return export_rows.ArtifactRow.model_validate_json(body) if body else None

    def _raw(self) -> Iterator[Outgoing | ScrapeItem]:
        page, header = None, None
        for staged in self._staging.unused(_table(export_rows.RecordRow.table)):
            row = export_rows.RecordRow.model_validate_json(staged.body)
            if (staged.key, staged.place.file) != page:
                page, header = (staged.key, staged.place.file), self._header(row, staged.place)
            if header is None:
                yield self._missing(staged, f"its context {clip(str(row.context), 80)}")
                continue
            origin = self._ctx.files[staged.place.file].origin
            record = RawRecord(
                text=row.tombstone.model_dump_json() if row.tombstone else row.text or "",
                key=row.key,
                place=f"in {origin}, line {staged.place.line}",
                owner=row.owner,
                score=row.score,
            )
            digest = row.run or _run_of(header, record)
            kept = digest and self._staging.get(_KEPT, digest)
            yield Outgoing(
                header,
                record,
                (digest, Kept.model_validate_json(kept)) if digest and kept else None,
            )

    def _header(self, row: export_rows.RecordRow, place: Place) -> PageHeader | None:
        format_name, text = TOMBSTONE_FORMAT, ""
        if not row.tombstone:
            body = self._staging.get(_table(export_rows.ContextRow.table), row.context or "")
            if body is None:
                return None
            context = export_rows.ContextRow.model_validate_json(body)
            format_name, text = context.format, context.text
        fetched = (row.first_fetched_at, row.last_fetched_at)
        return PageHeader(
            place.file,
            row.source,
            format_name,
            text,
            True,
            row.listing,
            row.origin,
            fetched,
            row.saved_at,
            row.newest,
            row.authority,
        )

    def _snapshots(self) -> Iterator[Outgoing | ScrapeItem]:
        for staged in self._staging.unused(_table(export_rows.SnapshotRow.table)):
            row = export_rows.SnapshotRow.model_validate_json(staged.body)
            origin = self._ctx.files[staged.place.file].origin
            yield ExportedSnapshot(row.source, row.listing, origin, row.fetched_at, row.entries)

    def _missing(self, staged: StagedRow, what: str) -> ScrapeItem:
        cause = f"{what} is not in the file"
        return self._ctx.rejection(staged.place, "MISSING_PART", cause, staged.body)


def _kept(row: export_rows.RunRow) -> Kept | None:
    if row.run is None:
        return None
    # Version 1 gives only the reason that is shown, which is the maintainer's if there is one.
    shown = None if row.retraction else row.run.get("retractionReason")
    return Kept.model_validate(row.run | {"withdrawal": row.withdrawal or shown})


def _run_of(header: PageHeader, record: RawRecord) -> str | None:
    """Version 1 does not say which run a record gave. The normalizer reports one that fails."""
    try:
        outcome = mapper_for(header.format, header.context).map(record.text).outcome
    except (ValueError, RecursionError):
        return None
    return outcome.run.digest if isinstance(outcome, Candidate) else None


def _check_version(start: export_rows.Start) -> None:
    if start.version > export_rows.EXPORT_VERSION:
        raise ConflictError(
            "NEWER_EXPORT",
            f"The export has version {start.version}, from a newer release of Kernelfeed, and "
            "nothing was imported. Upgrade Kernelfeed.",
        )


def _check_past(moment: datetime) -> None:
    if moment > datetime.now(UTC) + _CLOCK_DRIFT:
        raise ValueError(f"it was fetched at {moment.isoformat()}, which is in the future")


def _page_key(row: export_rows.RecordRow) -> str:
    """Equal for records that can share a page, and in the order in which they were first seen."""
    _check_past(row.last_fetched_at)
    if row.listing and not row.key:
        raise ValueError("key: a row of a listing needs one")
    shared = row.model_dump_json(
        include={"source", "origin", "listing", "context", "saved_at", "newest", "authority"}
    )
    times = f"{row.first_fetched_at.timestamp():020.6f} {row.last_fetched_at.timestamp()}"
    return f"{times} {bool(row.tombstone)} {blake2b(shared.encode(), digest_size=16).hexdigest()}"
