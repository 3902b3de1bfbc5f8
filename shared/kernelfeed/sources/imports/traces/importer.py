"""Traces of SOL-ExecBench and FlashInfer-Bench, with the definitions and solutions they name."""

from collections.abc import AsyncIterator
from typing import Any

import orjson

from kernelfeed.files.documents import Document
from kernelfeed.manifests import present
from kernelfeed.problems.formats import TRACES, flashinfer_bench
from kernelfeed.problems.mapping import slug_of
from kernelfeed.sources.imports.importer import (
    ImportContext,
    Outgoing,
    PageHeader,
    UnusableError,
    dig,
    loose_manifests,
)
from kernelfeed.sources.imports.records import TRACE_FORMAT
from kernelfeed.sources.imports.staging import Place
from kernelfeed.sources.imports.traces.kernel_files import KernelFiles, is_definition, is_solution
from kernelfeed.sources.items import Notice, ScrapeItem
from kernelfeed.sources.messages import RawRecord
from kernelfeed.text import clip, counted

_TRACES, _OPERATIONS = "traces", "operations of definitions"


class TraceImporter:
    def __init__(self, ctx: ImportContext) -> None:
        self._ctx, self._staging = ctx, ctx.staging
        self._kernel_files = KernelFiles(ctx.staging)
        # The format of each file in which a trace shows it.
        self._formats: dict[int, str] = {}

    def recognises(self, value: dict[str, Any]) -> bool:
        return _is_trace(value) or is_solution(value) or is_definition(value) or _is_workload(value)

    def take(self, document: Document, place: Place) -> None:
        value, path = document.value, self._ctx.files[place.file].path
        if _is_trace(value):
            self._take_trace(document, place)
        elif is_solution(value):
            self._kernel_files.add_solution(document, path)
        elif is_definition(value):
            operation = self._kernel_files.add_definition(document, path)
            self._staging.add(_OPERATIONS, "", place, operation)

    async def records(self) -> AsyncIterator[Outgoing | ScrapeItem]:
        for record in loose_manifests(self._staging.unused(_OPERATIONS), "traces"):
            yield record
        key, without_bundle, rerunnable = None, 0, False
        page: PageHeader | UnusableError | None = None
        for row in self._staging.unused(_TRACES):
            names, _, moment = row.key.partition("\n")
            if names != key:
                key = names
                try:
                    page, rerunnable = await self._header(*orjson.loads(key))
                except UnusableError as error:
                    page = error
            if isinstance(page, PageHeader):
                without_bundle += not rerunnable
                line = RawRecord(text=row.body.decode(), key=moment, place=f"line {row.place.line}")
                yield Outgoing(page, line)
            elif page:
                yield self._ctx.unusable(row, page)
        if without_bundle:
            yield Notice(
                f"{counted(without_bundle, 'trace')} came without a definition or a solution, "
                "and a rerun needs both. Import the three together to store them."
            )

    def _take_trace(self, document: Document, place: Place) -> None:
        trace = document.value
        if trace.get("evaluation") in (None, {}):
            # FlashInfer-Bench wraps its workloads as traces that have no solution either. In 2025
            # it wrote both as empty values.
            if trace.get("solution") is not None:
                self._ctx.skipped["NOT_EVALUATED"] += 1
            return
        for name in ("definition", "solution"):
            if not isinstance(trace.get(name), str):
                raise ValueError(f"{name}: a trace must name its {name}")
        for harness, traces in TRACES.items():
            if traces.has_marked(trace):
                self._formats[place.file] = harness
        key = orjson.dumps([place.file, trace["definition"], trace["solution"]]).decode()
        # Lines that may tell of one evaluation go together.
        key += f"\n{clip(ascii(dig(trace, 'evaluation', 'timestamp')), 50)}"
        self._staging.add(_TRACES, key, place, document.text.encode())

    async def _header(self, file: int, name: str, solution_name: str) -> tuple[PageHeader, bool]:
        """With whether its runs can be rerun."""
        path = self._ctx.files[file].path
        definition = self._kernel_files.definition(name, path)
        solution, spelled = self._kernel_files.solution(name, solution_name, path)
        harness = self._formats.get(file) or spelled or flashinfer_bench.FORMAT.name
        source = self._ctx.source or TRACES[harness].source
        context = present(
            harness=harness,
            source=source,
            definition=definition,
            operation=None if definition else await self._known_operation(name),
            solution=solution,
            shareCode=self._ctx.share_code or None,
        )
        header = PageHeader(file, source, TRACE_FORMAT, orjson.dumps(context).decode())
        return header, bool(solution and dig(definition, "reference"))

    async def _known_operation(self, name: str) -> dict[str, Any]:
        known, shown = await self._ctx.catalog.operations(slug_of(name)), clip(name, 200)
        if not known:
            raise UnusableError(
                "MISSING_DEFINITION",
                f"its definition, {shown}, is in neither these files nor the catalog",
            )
        # A leaderboard's copy of a definition differs from the original only in lacking this.
        signatures = [operation["spec"] | {"reference": None} for operation in known]
        if any(signature != signatures[0] for signature in signatures):
            raise UnusableError(
                "AMBIGUOUS_NAME",
                f"the catalog has {len(known)} definitions of {shown}; import it with its own",
            )
        return known[0]


def _is_trace(value: dict[str, Any]) -> bool:
    return "workload" in value and ("definition" in value or "evaluation" in value)


def _is_workload(value: dict[str, Any]) -> bool:
    """Each trace repeats its own, so these are passed over."""
    return "axes" in value and ("uuid" in value or "inputs" in value)
