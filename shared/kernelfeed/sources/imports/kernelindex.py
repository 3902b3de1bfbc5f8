"""KernelIndex's catalog export: JSON lines of `{table, row}`, whose rows are joined by id."""

from collections.abc import AsyncIterator, Iterator
from hashlib import blake2b
from typing import Annotated, Any

import orjson
from pydantic import AfterValidator

from kernelfeed.catalog.state import Authority
from kernelfeed.files.documents import Document
from kernelfeed.manifests import BenchmarkRun, present, seal
from kernelfeed.manifests.operation import model_labels
from kernelfeed.manifests.spelling import validated, with_utc_time
from kernelfeed.models.base import Model
from kernelfeed.models.credits import Credit
from kernelfeed.sources.imports import importer
from kernelfeed.sources.imports.importer import (
    ImportContext,
    Outgoing,
    PageHeader,
    UnusableError,
    dig,
    missing_manifest,
    outgoing,
)
from kernelfeed.sources.imports.records import (
    ANNOTATION_FORMAT,
    CREDIT_FORMAT,
    RUN_RECORD_FORMAT,
    Annotation,
)
from kernelfeed.sources.imports.staging import Place
from kernelfeed.sources.items import ScrapeItem
from kernelfeed.text import clip

SOURCE = "kernelindex"
_MANIFEST_TABLES = ("projects", "operations", "workloads", "implementations")
# These repeat what the manifests say, or follow from it.
_DERIVED_TABLES = {"measurements", "record_events", "operation_aliases", "artifacts"}
_PARENTS = {"workloads": "operationId", "implementations": "projectId"}
_RUNS, _RUN_IDS, _ANNOTATED = "benchmark_runs", "run ids", "annotated runs"


class _ManifestRow(Model):
    id: str
    manifest: dict[str, Any]
    tags: list[str] | None = None

    def labelled(self) -> dict[str, Any]:
        match self.manifest, model_labels(self.tags or ()):
            case {"metadata": dict(metadata)}, dict(labels) if "labels" not in metadata:
                return self.manifest | {"metadata": metadata | {"labels": labels}}
        return self.manifest


class _RunManifests(Model):
    run: Annotated[dict[str, Any], AfterValidator(with_utc_time)]
    protocol: dict[str, Any]
    environment: dict[str, Any]


class _RunRow(Model):
    id: str
    run_digest: str | None = None
    implementation_id: str
    workload_id: str
    source_id: str
    manifest: _RunManifests
    supersedes_id: str | None = None
    retracted_at: str | None = None
    retraction_reason: Any = None


class KernelIndexImporter:
    def __init__(self, ctx: ImportContext) -> None:
        self._ctx, self._staging = ctx, ctx.staging

    def recognises(self, value: dict[str, Any]) -> bool:
        return isinstance(value.get("table"), str) and "row" in value

    def take(self, document: Document, place: Place) -> None:
        table, row = document.value["table"], document.value["row"]
        if table == _RUNS:
            self._take_run(_RunRow.model_validate(row), place)
        elif table in _MANIFEST_TABLES:
            given = _ManifestRow.model_validate(row)
            self._staging.add(table, given.id, place, orjson.dumps(given.labelled()))
            if table in _PARENTS:
                parent = str(row.get(_PARENTS[table])).encode()
                self._staging.add(f"parents of {table}", given.id, place, parent)
        elif table == "sources":
            credit = _credit(row).model_dump_json().encode()
            self._staging.add(table, str(row.get("id")), place, credit)
        elif table.startswith("serving_") or table == "model_revisions":
            self._ctx.skipped["SERVING"] += 1
        elif table not in _DERIVED_TABLES:
            self._ctx.skipped["UNKNOWN_TABLE"] += 1

    async def records(self) -> AsyncIterator[Outgoing | ScrapeItem]:
        for row in self._staging.unused("sources"):
            header = PageHeader(row.place.file, SOURCE, CREDIT_FORMAT, counted=False)
            yield outgoing(header, row.place.line, row.body)
        # These go first, so that a retracted run is never announced as a leader.
        for row in self._staging.unused(_ANNOTATED):
            header = PageHeader(row.place.file, SOURCE, ANNOTATION_FORMAT, counted=False)
            for annotation in self._annotations(_RunRow.model_validate_json(row.body)):
                yield outgoing(header, row.place.line, annotation.model_dump_json())
        for item in self._runs():
            yield item
        for table in _MANIFEST_TABLES:
            for record in importer.loose_manifests(self._staging.unused(table), SOURCE):
                yield record

    def _take_run(self, row: _RunRow, place: Place) -> None:
        conditions = orjson.dumps([row.manifest.protocol, row.manifest.environment])
        group = f"{row.workload_id} {blake2b(conditions, digest_size=16).hexdigest()}"
        body = row.model_dump_json().encode()
        self._staging.add(_RUNS, group, place, body)
        self._staging.add(_RUN_IDS, row.id, place, group.encode())
        if row.retracted_at or row.supersedes_id:
            self._staging.add(_ANNOTATED, row.id, place, body)

    def _runs(self) -> Iterator[Outgoing | ScrapeItem]:
        group, context = None, ""
        for staged in self._staging.unused(_RUNS):
            row = orjson.loads(staged.body)
            try:
                if staged.key != group:
                    context, group = self._context(row), staged.key
                text = self._entry(row)
            except UnusableError as error:
                yield self._ctx.unusable(staged, error)
                continue
            header = PageHeader(
                staged.place.file, SOURCE, RUN_RECORD_FORMAT, context, authority=Authority.RELAYED
            )
            yield outgoing(header, staged.place.line, text)

    def _context(self, row: dict[str, Any]) -> str:
        workload = self._use("workloads", row["workloadId"])
        return importer.group_context(
            self._use("operations", self._parent("workloads", row["workloadId"])),
            workload,
            orjson.dumps(row["manifest"]["protocol"]),
            orjson.dumps(row["manifest"]["environment"]),
        )

    def _entry(self, row: dict[str, Any]) -> bytes:
        run, implementation_id = row["manifest"]["run"], row["implementationId"]
        implementation = self._use("implementations", implementation_id)
        source = self._lookup("sources", row["sourceId"], "source") or dig(
            run, "spec", "sourceNative", "source"
        )
        if not source:
            raise missing_manifest(f"sources has no row {clip(row['sourceId'], 60)}")
        author = importer.author_in(orjson.loads(implementation)) or self._lookup(
            "projects", self._parent("implementations", implementation_id), "spec", "name"
        )
        return importer.run_entry(
            run, implementation, source, author, claimedDigest=row["runDigest"]
        )

    def _annotations(self, row: _RunRow) -> Iterator[Annotation]:
        if (digest := _digest_of(row)) is None:
            return
        if row.retracted_at:
            yield Annotation(run=digest, retraction=_reason(row.retraction_reason))
        older = row.supersedes_id and self._run(row.supersedes_id)
        if older and (replaced := _digest_of(older)) and replaced != digest:
            yield Annotation(run=replaced, superseded_by=digest)

    def _run(self, run_id: str) -> _RunRow | None:
        for pointer in self._staging.find(_RUN_IDS, run_id):
            for staged in self._staging.find(_RUNS, pointer.body.decode()):
                if staged.place == pointer.place and run_id.encode() in staged.body:
                    return _RunRow.model_validate_json(staged.body)
        return None

    def _use(self, table: str, row_id: str) -> bytes:
        if (body := self._staging.use(table, row_id)) is None:
            raise missing_manifest(f"{table} has no row {clip(row_id, 60)}")
        return body

    def _lookup(self, table: str, row_id: str, *path: str) -> Any:
        return dig(orjson.loads(self._staging.get(table, row_id) or b"{}"), *path)

    def _parent(self, table: str, row_id: str) -> str:
        return (self._staging.get(f"parents of {table}", row_id) or b"").decode()


def _credit(row: Any) -> Credit:
    url = dig(row, "policy", "url")
    return Credit.model_validate(
        present(
            source=dig(row, "slug"),
            name=dig(row, "name"),
            attribution=dig(row, "policy", "attribution"),
            url=url if isinstance(url, str) and url.startswith("https://") else None,
            licence=dig(row, "policy", "license"),
            terms=dig(row, "policy", "terms"),
        )
    )


def _digest_of(row: _RunRow) -> str | None:
    """None for a run that is not valid, which the normalizer will report."""
    try:
        return seal(validated(BenchmarkRun, row.manifest.run)).digest
    except ValueError:
        return None


def _reason(given: Any) -> str:
    if not given:
        return "KernelIndex retracted it, and gave no reason."
    return clip(given if isinstance(given, str) else orjson.dumps(given).decode(), 2000)
