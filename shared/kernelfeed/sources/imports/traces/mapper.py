"""A trace as a run, with its log and its bundle. FlashInfer-Bench's manifests are KernelIndex's."""

import json
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from kernelfeed.manifests import (
    BenchmarkProtocol,
    BenchmarkRun,
    ExecutionEnvironment,
    ImplementationRevision,
    Sealed,
    make,
    names,
    present,
    seal,
)
from kernelfeed.manifests.digests import artifact_reference
from kernelfeed.manifests.fields import Envelope
from kernelfeed.problems import mapping
from kernelfeed.problems.bundle import Bundle, implementation_manifest
from kernelfeed.problems.definition import Definition, Workload
from kernelfeed.problems.formats import FORMATS, TRACES
from kernelfeed.problems.mapping import definition_from, in_manifest_spelling
from kernelfeed.problems.solution import Solution
from kernelfeed.problems.work import Work
from kernelfeed.sources.imports.records import Result, TraceContext
from kernelfeed.sources.imports.traces.trace import Environment, Performance, Trace, result_name
from kernelfeed.sources.mapped import Candidate, Extras, Mapped, Observed, StoredBundle
from kernelfeed.text import clip, format_time

_LOG_MEDIA_TYPE = "text/plain"
_NO_AUTHOR = "unknown"


class TraceMapper:
    notice = ""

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
        self._code = _code_of(given.solution)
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
        implementation = self._implementation or named_implementation(
            definition, operation.digest, trace.solution
        )
        run = run_of(context.harness, trace, case.digest, implementation.digest)
        candidate = Candidate(
            run=run,
            observed=Observed.of(run),
            implementation=implementation,
            project=None,
            operation=operation,
            workload=case,
            protocol=protocol(context.harness),
            environment=environment(trace.evaluation.environment),
            source=context.source,
            external_id=None,
            author=context.solution.author if context.solution else _NO_AUTHOR,
            implementation_name=trace.solution,
            work=Work.of(definition, workload),
            result=Result(result_name(trace), self._code),
        )
        log = trace.evaluation.log_bytes()
        extras = Extras(
            bundle=self._bundle(workload),
            artifacts=[(_LOG_MEDIA_TYPE, log)] if log else [],
            public=context.share_code,
            private_record=not context.share_code,
        )
        return Mapped(candidate, extras=extras)

    def _bundle(self, workload: Workload) -> StoredBundle | None:
        definition, solution = self._context.definition, self._context.solution
        if not (definition and definition.reference and solution and self._implementation):
            return None
        bundle = Bundle(
            definition=definition,
            workloads=[workload],
            solution=solution,
            format=self._context.harness,
            notice=self.notice,
        )
        return StoredBundle(bundle.as_bytes(), self._implementation.digest)


def _code_of(solution: Solution | None) -> str | None:
    """Of its files alone, so that correcting its author or its targets makes no second result."""
    if solution is None:
        return None
    return mapping.short_hash(ascii(sorted((f.path, f.content) for f in solution.sources)))


@lru_cache
def protocol(harness: str) -> Sealed[BenchmarkProtocol]:
    title, traces = FORMATS[harness].title, TRACES[harness]
    return make(
        BenchmarkProtocol,
        {"name": f"{harness}-trace", "title": f"{title} trace harness"},
        {
            "harness": present(name=harness, repository=traces.repository),
            "measurement": {"timer": "harness_reported", "primaryStatistic": traces.statistic},
            "correctness": {
                "reference": "definition reference implementation",
                "comparator": traces.comparator,
            },
            "comparability": {"family": f"{names.token(harness)}_trace"},
        },
    )


def environment(given: Environment) -> Sealed[ExecutionEnvironment]:
    libraries = tuple((name, version) for name, version in given.libs.items() if version)
    return _environment(given.hardware, libraries)


@lru_cache(maxsize=64)
def _environment(product: str, libs: tuple[tuple[str, str], ...]) -> Sealed[ExecutionEnvironment]:
    hardware = names.hardware(product)
    libraries = {names.argument_name(name): version for name, version in libs}
    torch, cuda = libraries.pop("torch", None), libraries.pop("cuda", None)
    if libraries.keys() & {"hip", "rocm"} and "nvidia" not in hardware.product.lower():
        hardware = hardware._replace(vendor="amd")
    return make(
        ExecutionEnvironment,
        {
            "name": names.kebab(" ".join(("sol-trace", product, *(v for _, v in libs)))),
            "title": clip(f"{hardware.product} (trace-reported software)"),
        },
        {
            "hardware": hardware._asdict(),
            "software": present(
                cudaToolkit=cuda,
                framework=torch and {"name": "pytorch", "version": torch},
                libraries=libraries or None,
            ),
        },
    )


def named_implementation(
    definition: Definition, operation_digest: str, name: str
) -> Sealed[ImplementationRevision]:
    """A solution of which only the name is known."""
    version = name if len(name) <= 100 else f"{name[:87]}#{mapping.short_hash(name)}"
    return make(
        ImplementationRevision,
        {"name": names.kebab(name) or "solution", "title": clip(name)},
        {
            "projectRevision": {"version": version},
            "operation": {"specDigest": operation_digest},
            "callable": {"language": "unknown"},
            "support": {"hardwareArchitectures": [], "dtypes": mapping.input_dtypes(definition)},
            "licensing": {},
        },
    )


def run_of(
    harness: str, trace: Trace, workload_digest: str, implementation_digest: str
) -> Sealed[BenchmarkRun]:
    evaluation, statistic = trace.evaluation, TRACES[harness].statistic
    errors, log = evaluation.correctness, evaluation.log_bytes()
    metrics = _metrics(evaluation.performance)
    timing = None
    if latency := metrics.get("latency_ms"):
        nanoseconds = {statistic: mapping.nanoseconds(latency)}
        timing = {"primaryStatistic": statistic, "latencyNs": nanoseconds}
    return make(
        BenchmarkRun,
        {
            "name": names.kebab(
                f"sol-trace-{trace.definition}-{mapping.case_id(trace.workload)[:8]}"
            ),
            "title": clip(f"{trace.solution} · {trace.definition}"),
        },
        present(
            implementationDigest=implementation_digest,
            workloadDigest=workload_digest,
            protocolDigest=protocol(harness).digest,
            environmentDigest=environment(evaluation.environment).digest,
            status=evaluation.status,
            correctness=errors
            and present(
                comparator=mapping.COMPARATOR,
                maximumAbsoluteError=errors.max_absolute_error,
                maximumRelativeError=errors.max_relative_error,
            ),
            timing=timing,
            sourceNative=present(
                source=harness, benchmark=trace.definition, metrics=metrics or None
            ),
            evidence={"logs": artifact_reference(log)} if log else None,
            observedAt=format_time(evaluation.timestamp),
        ),
    )


def _metrics(performance: Performance | None) -> dict[str, Any]:
    """A figure of 0 means that it was not measured."""
    return {name: value for name, value in performance or () if value}
