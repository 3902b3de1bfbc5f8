"""The manifests of a trace. For FlashInfer-Bench they are KernelIndex's, word for word."""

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
)
from kernelfeed.manifests.digests import artifact_reference
from kernelfeed.problems import mapping
from kernelfeed.problems.definition import Definition
from kernelfeed.sources.imports.records import TraceHarness
from kernelfeed.sources.imports.traces.trace import Environment, Performance, Trace
from kernelfeed.text import clip, format_time

_STATISTICS = {"flashinfer-bench": "mean", "sol-execbench": "median"}
_HARNESSES = {
    "flashinfer-bench": ("FlashInfer-Bench", "https://github.com/flashinfer-ai/flashinfer-bench"),
    "sol-execbench": ("SOL-ExecBench", None),
}
_COMPARATORS = {"flashinfer-bench": "flashinfer_bench_eval", "sol-execbench": mapping.COMPARATOR}


@lru_cache
def protocol(harness: TraceHarness) -> Sealed[BenchmarkProtocol]:
    title, repository = _HARNESSES[harness]
    return make(
        BenchmarkProtocol,
        {"name": f"{harness}-trace", "title": f"{title} trace harness"},
        {
            "harness": present(name=harness, repository=repository),
            "measurement": {"timer": "harness_reported", "primaryStatistic": _STATISTICS[harness]},
            "correctness": {
                "reference": "definition reference implementation",
                "comparator": _COMPARATORS[harness],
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


def run(
    harness: TraceHarness, trace: Trace, workload_digest: str, implementation_digest: str
) -> Sealed[BenchmarkRun]:
    evaluation, statistic = trace.evaluation, _STATISTICS[harness]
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
