"""What a mapper makes of a raw record. It raises `ValueError` for one that it cannot read."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple, Protocol, Self

from kernelfeed.catalog.comparison import PrimaryMeasurement, primary_measurement
from kernelfeed.catalog.state import Authority
from kernelfeed.errors import KernelfeedError
from kernelfeed.manifests import (
    BenchmarkProtocol,
    BenchmarkRun,
    ExecutionEnvironment,
    ImplementationRevision,
    OperationSpec,
    Sealed,
    SoftwareProject,
    WorkloadCase,
    WorkloadSuite,
)
from kernelfeed.manifests.fields import Envelope
from kernelfeed.models.credits import Credit
from kernelfeed.problems.bundle import Bundle, implementation_manifest
from kernelfeed.problems.mapping import operation_manifest
from kernelfeed.problems.work import Work
from kernelfeed.sources.imports.records import Annotation, Erasure, Result

# Flags that a source gives a run.
MODEL_WRITTEN, OUTPUTS_UNCHECKED = "MODEL_WRITTEN", "OUTPUTS_UNCHECKED"


class Observed(NamedTuple):
    """What of a run's manifest is stored in columns."""

    status: str
    primary: PrimaryMeasurement | None
    source_native: bool
    at: datetime

    @classmethod
    def of(cls, run: Sealed[BenchmarkRun]) -> Self:
        spec = run.manifest.spec
        native, at = spec.source_native is not None, datetime.fromisoformat(spec.observed_at)
        return cls(spec.status, primary_measurement(spec), native, at)


@dataclass(slots=True, kw_only=True)
class Candidate:
    """A run, with all that it points at and what its source says of it."""

    run: Sealed[BenchmarkRun]
    observed: Observed
    implementation: Sealed[ImplementationRevision]
    project: Sealed[SoftwareProject] | None
    operation: Sealed[OperationSpec]
    workload: Sealed[WorkloadCase] | Sealed[WorkloadSuite]
    protocol: Sealed[BenchmarkProtocol]
    environment: Sealed[ExecutionEnvironment]
    source: str
    external_id: str | None
    author: str
    implementation_name: str
    implausible: bool = False
    bound_ns: int | None = None
    # Such as `MODEL_WRITTEN`.
    flags: tuple[str, ...] = ()
    work: Work | None = None
    result: Result | None = None
    # The write path sets the rest.
    authority: Authority = Authority.LIVE
    # A source has published its comparison key.
    published: bool = True
    doubt: str | None = None

    def manifests(self) -> list[Sealed[Envelope]]:
        parts = (self.run, self.implementation, self.project, self.operation, self.workload)
        return [*(part for part in parts if part), self.protocol, self.environment]


@dataclass(frozen=True, slots=True)
class Skip:
    """A sound record that does not count. If it counted before, its run is retracted."""

    reason: str
    detail: str


# Reasons that last only until the source shows the result, wherever it does.
UNFINISHED, PRIVATE = "UNFINISHED", "PRIVATE"


@dataclass(frozen=True, slots=True)
class StoredBundle:
    body: bytes
    # The digest of the implementation that it holds.
    implementation: str

    @classmethod
    def of(cls, bundle: Bundle) -> Self:
        operation = operation_manifest(bundle.definition).digest
        implementation = implementation_manifest(bundle.definition, operation, bundle.solution)
        return cls(bundle.as_bytes(), implementation.digest)

    @classmethod
    def of_a_source(cls, make: Callable[[], dict[str, Any]], credit: Credit) -> Self | None:
        """None where its files make no bundle, which must not cost a result its run."""
        try:
            return cls.of(Bundle.model_validate(make() | {"notice": credit.notice()}))
        except (KernelfeedError, ValueError, KeyError):
            return None


@dataclass(frozen=True, slots=True, kw_only=True)
class Extras:
    """What a record brings besides a run, or in place of one."""

    manifest: Sealed[Envelope] | None = None
    credit: Credit | None = None
    annotation: Annotation | None = None
    erasure: Erasure | None = None
    # These two belong to the record's run or, without one, to the run that it annotates.
    bundle: StoredBundle | None = None
    artifacts: Sequence[tuple[str, bytes]] = ()
    # Anybody may read those two, as with a public source. Otherwise only admins may.
    public: bool = False
    # Digests among them that are public though the rest is not.
    public_parts: Sequence[str] = ()
    # The record's text or its context holds code or logs that are not public.
    private_record: bool = False
    # Counted for whoever waits for the scrape.
    note: str | None = None


@dataclass(slots=True, eq=False)
class Mapped:
    """Each is equal only to itself, and so stands for its record in a set."""

    outcome: Candidate | Skip | None
    # Equal for one submission on two listings, even under two keys.
    twin: str | None = None
    source_rank: int | None = None
    extras: Extras | None = None


class Mapper(Protocol):
    """Made from a page's context. It does no I/O, and never looks at the clock."""

    def shared_manifests(self) -> Sequence[Sealed[Envelope]]:
        """What the context means by itself, such as an operation that has no run yet."""

    def map(self, text: str) -> Mapped: ...
