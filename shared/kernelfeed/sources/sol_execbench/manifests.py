"""The manifests of a SOL-ExecBench kernel and its submissions, with KernelIndex's digests."""

import hashlib
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from kernelfeed.catalog.comparison import PrimaryMeasurement
from kernelfeed.manifests import (
    BenchmarkProtocol,
    BenchmarkRun,
    ExecutionEnvironment,
    ImplementationRevision,
    Sealed,
    SoftwareProject,
    WorkloadCase,
    make,
    make_unchecked,
    names,
    present,
)
from kernelfeed.manifests.fields import MAX_INTEGER, Number
from kernelfeed.problems import mapping
from kernelfeed.problems.definition import Definition, Workload
from kernelfeed.sources.mapped import Candidate, Observed
from kernelfeed.sources.sol_execbench.responses import SOURCE
from kernelfeed.text import clip, format_time, parse_time

_HARNESS = "SOL-ExecBench evaluation stack"
# Part of the protocol's digest, so it cannot be reworded.
_COMPARABILITY = (
    "Suite-mean latency and SOL-Score as published by the SOL-ExecBench leaderboard. "
    "Comparable only within one definition, GPU type, and evaluation stack version."
)


class BoundedWorkload(Workload):
    sol_ms: float | None = None


class Kernel(Definition):
    id: int | None = None
    workloads: list[BoundedWorkload]
    # Misnamed by the source: it is the geometric mean of the cases' bounds.
    baseline_latency_ms: Annotated[float, Field(gt=-1e9, lt=1e9)] | None = None
    sol_is_dummy: bool | None = None


class Result(BaseModel):
    """What a row of the list and a row of a board have in common."""

    model_config = ConfigDict(strict=True, allow_inf_nan=False, defer_build=True)

    username: str
    latency_ms: float | None
    sol_score: float | None = None
    avg_speedup: float | None = None
    fast_1_count: Number | None = None
    fast_1_total: Number | None = None
    worker_id: str | None = None
    submitted_at: str | None = None
    finished_at: str | None = None


class KernelManifests:
    def __init__(self, kernel: Kernel) -> None:
        self._kernel, self._dtypes = kernel, mapping.input_dtypes(kernel)
        self.operation = mapping.operation_manifest(kernel)
        self.suite = mapping.suite_manifest(kernel, self.operation.digest, kernel.workloads)
        self._validated: set[tuple[str, str]] = set()
        self._fastest_possible_ms, self._bound_ns = 0.0, None
        if not kernel.sol_is_dummy:
            self._fastest_possible_ms = min(case.sol_ms or 0 for case in kernel.workloads)
            if kernel.baseline_latency_ms and kernel.baseline_latency_ms > 0:
                self._bound_ns = mapping.nanoseconds(kernel.baseline_latency_ms)

    def cases(self) -> list[Sealed[WorkloadCase]]:
        cases = []
        for workload in self._kernel.workloads:
            # Runs point at the suite, so a case whose shapes do not work out must not cost them.
            with suppress(ValueError):
                cases.append(mapping.case_manifest(self._kernel, self.operation.digest, workload))
        return cases

    def candidate(self, submission: int, row: Result, gpu: str | None, version: str) -> Candidate:
        if not gpu or row.latency_ms is None:
            raise ValueError("gpu_type: a finished submission must name its GPU")
        name, revision = f"sol-submission-{submission}", f"submission-{submission}"
        title = f"{row.username} · {self._kernel.name}"
        protocol, environment = _protocol(version), _environment(gpu, version)
        hardware = environment.manifest.spec.hardware
        latency_ns, observed_at = _latency_ns(row.latency_ms), _observed_at(row)
        metrics = present(
            latency_ms=row.latency_ms,
            sol_score=row.sol_score,
            avg_speedup=row.avg_speedup,
            fast_1_count=row.fast_1_count,
            fast_1_total=row.fast_1_total,
        )
        # Validation is half of what a row costs. All that a row itself adds is clipped or checked
        # here, so it is enough to validate one row for each GPU and version.
        build = make_unchecked if (gpu, version) in self._validated else make
        implementation = build(
            ImplementationRevision,
            {"name": name, "title": clip(title), "authors": [{"name": clip(row.username)}]},
            {
                "projectRevision": {"version": revision},
                "operation": {"specDigest": self.operation.digest},
                "callable": {"language": "unknown"},
                "licensing": {},
                "support": {
                    "hardwareArchitectures": [hardware.architecture],
                    "productsTested": [hardware.product],
                    "dtypes": self._dtypes,
                },
            },
        )
        labels = {"worker": clip(row.worker_id)} if row.worker_id else None
        run = build(
            BenchmarkRun,
            present(name=name, title=clip(f"{title} · {gpu}"), labels=labels),
            {
                "implementationDigest": implementation.digest,
                "workloadDigest": self.suite.digest,
                "protocolDigest": protocol.digest,
                "environmentDigest": environment.digest,
                "status": "passed",
                "timing": {"primaryStatistic": "mean", "latencyNs": {"mean": latency_ns}},
                "sourceNative": {
                    "source": SOURCE,
                    "benchmark": self._kernel.name,
                    "externalId": str(submission),
                    "metrics": metrics,
                },
                "observedAt": observed_at,
            },
        )
        self._validated.add((gpu, version))
        primary = PrimaryMeasurement("latency", "mean", "ns", latency_ns)
        return Candidate(
            run=run,
            observed=Observed("passed", primary, True, datetime.fromisoformat(observed_at)),
            implementation=implementation,
            project=project(row.username),
            operation=self.operation,
            workload=self.suite,
            protocol=protocol,
            environment=environment,
            source=SOURCE,
            external_id=f"submission/{submission}",
            author=row.username,
            implementation_name=revision,
            implausible=row.latency_ms < self._fastest_possible_ms,
            bound_ns=self._bound_ns,
        )


@lru_cache(maxsize=2048)
def project(username: str) -> Sealed[SoftwareProject]:
    """The hash keeps two authors apart where their names give one slug, or are cut to one."""
    mark = hashlib.sha256(username.encode()).hexdigest()[:8]
    host = f"{SOURCE}/user/{username}"
    return make(
        SoftwareProject,
        {"name": "-".join(filter(None, ("sol-user", names.kebab(username), mark)))},
        {
            "name": clip(username),
            "host": {"kind": "other", "id": host if len(host) <= 200 else f"{host[:191]}#{mark}"},
        },
    )


def _latency_ns(milliseconds: float) -> int:
    if (nanoseconds := mapping.nanoseconds(milliseconds)) > MAX_INTEGER:
        raise ValueError(f"latency_ms: {milliseconds} is out of range")
    return nanoseconds


def _observed_at(row: Result) -> str:
    moment = row.finished_at or row.submitted_at
    if not moment:
        raise ValueError("it has neither finished_at nor submitted_at")
    return format_time(parse_time(moment))


@lru_cache(maxsize=64)
def _protocol(version: str) -> Sealed[BenchmarkProtocol]:
    return make(
        BenchmarkProtocol,
        {
            "name": names.kebab(f"sol-execbench-leaderboard-{version}"),
            "title": clip(f"{_HARNESS} {version}"),
        },
        {
            "harness": {"name": _HARNESS, "version": version},
            "measurement": {"timer": "harness_reported", "primaryStatistic": "mean"},
            "correctness": {
                "reference": "definition reference implementation",
                "comparator": mapping.COMPARATOR,
            },
            "comparability": {"family": "sol_execbench_leaderboard", "notes": _COMPARABILITY},
        },
    )


@lru_cache(maxsize=64)
def _environment(gpu: str, version: str) -> Sealed[ExecutionEnvironment]:
    hardware = names.hardware(gpu)
    return make(
        ExecutionEnvironment,
        {
            "name": names.kebab(f"sol-execbench-{gpu}-{version}"),
            "title": clip(f"SOL-ExecBench {hardware.product}, stack {version}"),
        },
        {"hardware": hardware._asdict(), "software": {"libraries": {"evaluation_stack": version}}},
    )
