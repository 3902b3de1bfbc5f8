"""A trace of SOL-ExecBench or FlashInfer-Bench as a run, with its log and its bundle."""

import json
from collections.abc import Sequence

from kernelfeed.manifests import Sealed, seal
from kernelfeed.manifests.fields import Envelope
from kernelfeed.problems import mapping
from kernelfeed.problems.bundle import Bundle, implementation_manifest
from kernelfeed.problems.definition import Workload
from kernelfeed.problems.recovery import definition_from, in_manifest_spelling
from kernelfeed.sources.imports.records import Annotation, TraceContext
from kernelfeed.sources.imports.traces import manifests
from kernelfeed.sources.imports.traces.trace import Trace
from kernelfeed.sources.mapped import Candidate, Extras, Mapped, Observed, StoredBundle

_LOG_MEDIA_TYPE = "text/plain"
_NO_AUTHOR = "unknown"


class TraceMapper:
    def __init__(self, context: str) -> None:
        self._context = given = TraceContext.model_validate_json(context)
        if given.definition:
            self._definition = given.definition
            self._operation = mapping.operation_manifest(given.definition)
        elif given.operation:
            self._definition = definition_from(given.operation)
            self._operation = seal(given.operation)
        else:
            raise ValueError("it has no definition")
        self._implementation = given.solution and implementation_manifest(
            self._definition, self._operation.digest, given.solution
        )

    def shared_manifests(self) -> Sequence[Sealed[Envelope]]:
        return ()

    def map(self, text: str) -> Mapped:
        # The standard parser reads the bare NaN that Python's harnesses write.
        trace, context = Trace.model_validate(json.loads(text)), self._context
        definition, operation = self._definition, self._operation
        workload = trace.workload if context.definition else in_manifest_spelling(trace.workload)
        case = mapping.case_manifest(definition, operation.digest, workload)
        named = manifests.named_implementation(definition, operation.digest, trace.solution)
        run = manifests.run(context.harness, trace, case.digest, named.digest)
        replaced = None
        if self._implementation:
            # The same trace, imported without its solution, must not rank beside this one.
            bare = run.digest
            run = manifests.run(context.harness, trace, case.digest, self._implementation.digest)
            replaced = Annotation(run=bare, superseded_by=run.digest)
        candidate = Candidate(
            run=run,
            observed=Observed.of(run),
            implementation=self._implementation or named,
            project=None,
            operation=operation,
            workload=case,
            protocol=manifests.protocol(context.harness),
            environment=manifests.environment(trace.evaluation.environment),
            source=context.source,
            external_id=None,
            author=context.solution.author if context.solution else _NO_AUTHOR,
            implementation_name=trace.solution,
        )
        log = trace.evaluation.log_bytes()
        extras = Extras(
            annotation=replaced,
            bundle=self._bundle(workload),
            artifacts=[(_LOG_MEDIA_TYPE, log)] if log else [],
        )
        return Mapped(candidate, extras=extras)

    def _bundle(self, workload: Workload) -> StoredBundle | None:
        definition, solution = self._context.definition, self._context.solution
        if not (definition and definition.reference and solution and self._implementation):
            return None
        bundle = Bundle(definition=definition, workloads=[workload], solution=solution)
        return StoredBundle(bundle.as_bytes(), self._implementation.digest)
