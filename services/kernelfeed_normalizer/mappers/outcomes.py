"""What a mapper makes of a raw record. It raises `ValueError` for one that it cannot read."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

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


@dataclass(frozen=True, slots=True, kw_only=True)
class Candidate:
    """A run, with all that it points at and what its source says of it."""

    run: Sealed[BenchmarkRun]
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
class Mapped:
    outcome: Candidate | Skip
    # Equal for one submission on two listings, even under two keys.
    twin: str | None = None
    source_rank: int | None = None


class Mapper(Protocol):
    """Made from a page's context. It does no I/O, and never looks at the clock."""

    def shared_manifests(self) -> Sequence[Sealed[Envelope]]:
        """What the context means by itself, such as an operation that has no run yet."""

    def map(self, text: str) -> Mapped: ...
