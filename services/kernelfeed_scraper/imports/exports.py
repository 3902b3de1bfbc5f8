"""Our own export. Its raw records are read again as they were first read, at their first times."""

from collections.abc import AsyncIterator, Iterator
from datetime import UTC, datetime, timedelta
from hashlib import blake2b
from typing import Any

import orjson

from kernelfeed.errors import ConflictError
from kernelfeed.files.documents import Document
from kernelfeed.messages import export
from kernelfeed.messages.imported import (
    ANNOTATION_FORMAT,
    CREDIT_FORMAT,
    TOMBSTONE_FORMAT,
    Annotation,
    Attachment,
)
from kernelfeed.messages.raw import RawRecord
from kernelfeed.messages.reruns import ExportedResult
from kernelfeed.text import clip
from kernelfeed_scraper.findings import ExportedRoll, Failure, Finding, SignedResult
from kernelfeed_scraper.imports.collecting import Heading, Intake, Outgoing, outgoing
from kernelfeed_scraper.imports.ready_made import loose_manifests
from kernelfeed_scraper.imports.spill import Place, Spilled

SOURCE = "export"
_ROWS = {row.table: row for row in export.ExportRow.__subclasses__()}
# A version from the future would outrank every scrape until then.
_CLOCK_DRIFT = timedelta(hours=1)


def _pile(table: str) -> str:
    return export.TABLE_PREFIX + table


class ExportCollector:
    def __init__(self, intake: Intake) -> None:
        self._intake, self._spill = intake, intake.spill
        self._started: set[int] = set()
        self._ended: set[int] = set()

    def recognises(self, value: dict[str, Any]) -> bool:
        return str(value.get("table")).startswith(export.TABLE_PREFIX)

    def take(self, document: Document, place: Place) -> None:
        table, given = document.value["table"], document.value.get("row")
        name = table.removeprefix(export.TABLE_PREFIX)
        if name == export.SIGNED_RESULTS and isinstance(given, dict):
            runner_key = ExportedResult.model_validate(given).signed.public_key
            self._spill.add(table, runner_key, place, orjson.dumps(given))
        elif name not in _ROWS:
            raise ValueError(f"table: an export has no such row of {clip(table, 60)}")
        elif kept := self._keep(_ROWS[name].model_validate_json(orjson.dumps(given)), place):
            self._spill.add(table, kept[0], place, kept[1])

    async def records(self) -> AsyncIterator[Outgoing | Finding]:
        for number in sorted(self._started - self._ended):
            yield Failure(self._intake.files[number].origin, "it is cut off: it has no last row")
        # Annotations come before runs, so that a retracted run is never announced as a leader.
        for part in (self._credits, self._manifests, self._annotations, self._raw, self._rolls):
            for item in part():
                yield item
        for row in self._spill.unused(_pile(export.SIGNED_RESULTS)):
            yield SignedResult(orjson.loads(row.body), row.key)

    def _keep(self, row: export.ExportRow, place: Place) -> tuple[str, bytes] | None:
        """Its key and body in the spill, if it is needed later."""
        key = ""
        match row:
            case export.Start():
                _check_version(row)
                self._started.add(place.file)
                return None
            case export.End():
                self._ended.add(place.file)
                return None
            case export.ManifestRow():
                return "", orjson.dumps(row.manifest)
            case export.RunRow():
                row, key = row.model_copy(update={"run": None, "manifest": None}), row.bundle or ""
                if row == export.RunRow(digest=row.digest):
                    return None
            case export.RecordRow():
                key = _page_key(row)
            case export.RollRow():
                _check_past(row.fetched_at)
            case export.ArtifactRow() | export.ContextRow():
                key = row.digest
        return key, row.model_dump_json().encode()

    def _credits(self) -> Iterator[Outgoing | Finding]:
        for row in self._spill.unused(_pile(export.CreditRow.table)):
            heading = Heading(row.place.file, SOURCE, CREDIT_FORMAT, counted=False)
            yield outgoing(heading, row.place.line, row.body)

    def _manifests(self) -> Iterator[Outgoing | Finding]:
        return loose_manifests(self._spill.unused(_pile(export.ManifestRow.table)), SOURCE)

    def _annotations(self) -> Iterator[Outgoing | Finding]:
        for spilled in self._spill.unused(_pile(export.RunRow.table)):
            row, (file, line) = export.RunRow.model_validate_json(spilled.body), spilled.place
            wanted = [*row.artifacts, *filter(None, [row.bundle])]
            found = {digest: each for digest in wanted if (each := self._artifact(digest))}
            if missing := set(wanted) - found.keys():
                yield self._missing(spilled, f"its artifact {min(missing)}")
            bundle = found.pop(row.bundle or "", None)
            context = bundle.content().decode(errors="replace") if bundle else ""
            heading = Heading(file, SOURCE, ANNOTATION_FORMAT, context, counted=False)
            decided = row.model_dump(include={"retraction", "accepted", "disputed"}, by_alias=False)
            own = Annotation(run=row.digest, artifacts=list(found.values()), **decided)
            # Apart, because a supersession waits for its second run.
            replaced = Annotation(run=row.digest, superseded_by=row.superseded_by)
            if bundle or own != Annotation(run=row.digest):
                yield outgoing(heading, line, own.model_dump_json())
            if row.superseded_by:
                yield outgoing(heading, line, replaced.model_dump_json())

    def _artifact(self, digest: str) -> Attachment | None:
        body = self._spill.get(_pile(export.ArtifactRow.table), digest)
        return Attachment.model_validate_json(body) if body else None

    def _raw(self) -> Iterator[Outgoing | Finding]:
        page, heading = None, None
        for spilled in self._spill.unused(_pile(export.RecordRow.table)):
            row = export.RecordRow.model_validate_json(spilled.body)
            if (spilled.key, spilled.place.file) != page:
                page, heading = (spilled.key, spilled.place.file), self._heading(row, spilled.place)
            if heading is None:
                yield self._missing(spilled, f"its context {clip(str(row.context), 80)}")
                continue
            origin = self._intake.files[spilled.place.file].origin
            record = RawRecord(
                text=row.tombstone.model_dump_json() if row.tombstone else row.text or "",
                key=row.key,
                place=f"in {origin}, line {spilled.place.line}",
                holder=row.holder,
                score=row.score,
            )
            yield Outgoing(heading, record)

    def _heading(self, row: export.RecordRow, place: Place) -> Heading | None:
        format_name, text = TOMBSTONE_FORMAT, ""
        if not row.tombstone:
            body = self._spill.get(_pile(export.ContextRow.table), row.context or "")
            if body is None:
                return None
            context = export.ContextRow.model_validate_json(body)
            format_name, text = context.format, context.text
        fetched = (row.first_fetched_at, row.last_fetched_at)
        return Heading(
            place.file, row.source, format_name, text, True, row.listing, row.origin, fetched
        )

    def _rolls(self) -> Iterator[Outgoing | Finding]:
        for spilled in self._spill.unused(_pile(export.RollRow.table)):
            row = export.RollRow.model_validate_json(spilled.body)
            origin = self._intake.files[spilled.place.file].origin
            yield ExportedRoll(row.source, row.listing, origin, row.fetched_at, row.seats)

    def _missing(self, spilled: Spilled, what: str) -> Finding:
        cause = f"{what} is not in the file"
        return self._intake.rejection(spilled.place, "MISSING_PART", cause, spilled.body)


def _check_version(start: export.Start) -> None:
    if start.version > export.EXPORT_VERSION:
        raise ConflictError(
            "NEWER_EXPORT",
            f"The export has version {start.version}, from a newer release of Kernelfeed, and "
            "nothing was imported. Upgrade Kernelfeed.",
        )


def _check_past(moment: datetime) -> None:
    if moment > datetime.now(UTC) + _CLOCK_DRIFT:
        raise ValueError(f"it was fetched at {moment.isoformat()}, which is in the future")


def _page_key(row: export.RecordRow) -> str:
    """Equal for records that can share a page, and in the order in which they were first seen."""
    _check_past(row.last_fetched_at)
    if row.listing and not row.key:
        raise ValueError("key: a row of a listing needs one")
    shared = row.model_dump_json(include={"source", "origin", "listing", "context"})
    times = f"{row.first_fetched_at.timestamp():020.6f} {row.last_fetched_at.timestamp()}"
    return f"{times} {bool(row.tombstone)} {blake2b(shared.encode(), digest_size=16).hexdigest()}"
