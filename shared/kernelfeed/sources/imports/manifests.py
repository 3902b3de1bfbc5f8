"""Manifests. A run finds the others by digest, in the same import or else in the catalog."""

from collections.abc import AsyncIterator
from typing import Any

import orjson

from kernelfeed.files.documents import Document
from kernelfeed.manifests import BenchmarkRun, is_manifest, parse_manifest, seal
from kernelfeed.manifests.spelling import with_utc_time
from kernelfeed.sources.imports.importer import (
    ImportContext,
    Outgoing,
    PageHeader,
    UnusableError,
    author_in,
    group_context,
    loose_manifests,
    missing_manifest,
    outgoing,
    run_entry,
)
from kernelfeed.sources.imports.records import RUN_RECORD_FORMAT
from kernelfeed.sources.imports.staging import Place
from kernelfeed.sources.items import ScrapeItem

SOURCE = "manifests"
_RUNS, _OTHERS = "runs as manifests", "manifests"


class ManifestImporter:
    def __init__(self, ctx: ImportContext) -> None:
        self._ctx, self._staging = ctx, ctx.staging

    def recognises(self, value: dict[str, Any]) -> bool:
        return is_manifest(value)

    def take(self, document: Document, place: Place) -> None:
        sealed = seal(parse_manifest(with_utc_time(document.value)))
        if isinstance(sealed.manifest, BenchmarkRun):
            spec = sealed.manifest.spec
            group = f"{spec.workload_digest} {spec.protocol_digest} {spec.environment_digest}"
            self._staging.add(_RUNS, group, place, sealed.body)
        else:
            self._staging.add(_OTHERS, sealed.digest, place, sealed.body)

    async def records(self) -> AsyncIterator[Outgoing | ScrapeItem]:
        group, context = None, ""
        for row in self._staging.unused(_RUNS):
            run = orjson.loads(row.body)
            try:
                if row.key != group:
                    context, group = await self._context(run["spec"]), row.key
                implementation = await self._find(run["spec"], "implementationDigest")
            except UnusableError as error:
                yield self._ctx.unusable(row, error)
                continue
            named = run["spec"].get("sourceNative", {}).get("source")
            source = self._ctx.source or named or SOURCE
            author = author_in(orjson.loads(implementation)) or author_in(run)
            header = PageHeader(row.place.file, SOURCE, RUN_RECORD_FORMAT, context)
            yield outgoing(header, row.place.line, run_entry(run, implementation, source, author))
        for record in loose_manifests(self._staging.unused(_OTHERS), SOURCE):
            yield record

    async def _context(self, run: dict[str, Any]) -> str:
        workload = await self._find(run, "workloadDigest")
        return group_context(
            await self._find(orjson.loads(workload)["spec"], "operationSpecDigest"),
            workload,
            await self._find(run, "protocolDigest"),
            await self._find(run, "environmentDigest"),
        )

    async def _find(self, spec: dict[str, Any], field: str) -> bytes:
        if field not in spec:
            raise missing_manifest("workloadDigest: it names a manifest that is not a workload")
        digest = spec[field]
        body = self._staging.use(_OTHERS, digest) or await self._ctx.catalog.manifest(digest)
        if body is None:
            raise missing_manifest(f"{field}: {digest} is in neither these files nor the catalog")
        return body
