"""A stored run as the claim that a rerun checks, and whether a bundle computes what it measured."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from uuid import UUID

import orjson

from kernelfeed.errors import InvalidError
from kernelfeed.infra.database import Executor, load_queries
from kernelfeed.manifests import (
    BenchmarkProtocol,
    ExecutionEnvironment,
    OperationSpec,
    WorkloadCase,
    WorkloadSuite,
    parse_manifest,
    seal,
)
from kernelfeed.manifests.operation import Signature
from kernelfeed.problems import mapping
from kernelfeed.problems.bundle import Bundle
from kernelfeed.problems.claimed_cases import claimed_cases
from kernelfeed.problems.definition import case_name
from kernelfeed.reruns.conditions import Setting

SQL = load_queries(__file__)

# The metrics that are a kernel's time, with the nanoseconds in their unit.
_TIMES = {("latency", "ns"): 1, ("score", "s"): 1e9}
_Sizes = tuple[tuple[str, int], ...]


@dataclass(frozen=True, slots=True)
class ClaimedRun:
    id: UUID
    digest: str
    gpu: str
    # None unless it passed and has a latency.
    nanoseconds: float | None
    high: int | None
    operation: OperationSpec
    workload: WorkloadCase | WorkloadSuite
    source: str
    setting: Setting

    def narrowed(self, bundle: Bundle) -> Bundle:
        return narrow_to_claim(bundle, self.operation, self.workload)


async def claimed_run(database: Executor, run: UUID | str) -> ClaimedRun:
    """By the id or the whole digest of a run that is stored."""
    by = (run, None) if isinstance(run, UUID) else (None, run)
    (row,) = await database.fetch(SQL["claim"], *by)
    workload = parse_manifest(orjson.loads(row["workload_body"]))
    assert isinstance(workload, WorkloadCase | WorkloadSuite)
    protocol = BenchmarkProtocol.model_validate(orjson.loads(row["protocol_body"]))
    environment = ExecutionEnvironment.model_validate(orjson.loads(row["environment_body"]))
    metric, unit = row["metric"].partition(":")[0], row["metric"].rpartition(":")[2]
    in_ns = _TIMES.get((metric, unit))
    has_time = in_ns and row["value"] is not None and row["status"] == "passed"
    return ClaimedRun(
        id=row["id"],
        digest=row["digest"],
        gpu=row["gpu"],
        nanoseconds=row["value"] * in_ns if has_time else None,
        high=row["high"],
        operation=OperationSpec.model_validate(orjson.loads(row["operation_body"])),
        workload=workload,
        source=row["source"],
        setting=Setting(protocol.spec, environment.spec),
    )


def narrow_to_claim(
    bundle: Bundle, operation: OperationSpec, workload: WorkloadCase | WorkloadSuite
) -> Bundle:
    """The bundle with just the run's workloads. Raises `InvalidError` where it does not match."""
    if bundle.definition.problem_code:
        return bundle.model_copy(update={"workloads": claimed_cases(bundle, operation, workload)})
    signature = operation.spec
    _check_signature(mapping.operation_manifest(bundle.definition).manifest.spec, signature)
    given = [_sizes(case.axes, signature) for case in bundle.workloads]
    if isinstance(workload, WorkloadSuite):
        wanted = Counter(_sizes(case.axes, signature) for case in workload.spec.cases)
        if missing := wanted - Counter(given):
            raise _lacks(min(missing))
        if extra := Counter(given) - wanted:
            raise InvalidError(
                "CASES_MISMATCH", f"The run's suite has no case for {_named(min(extra))}."
            )
        return bundle
    sizes = _sizes(workload.spec.axes, signature)
    alike = [case for case, its in zip(bundle.workloads, given, strict=True) if its == sizes]
    if not alike:
        raise _lacks(sizes)
    # Cases of one size may still differ in their scalars or their tolerance.
    exact, owner = seal(workload).digest, workload.spec.operation_spec_digest
    same = (c for c in alike if mapping.case_manifest(bundle.definition, owner, c).digest == exact)
    return bundle.model_copy(update={"workloads": [next(same, alike[0])]})


def _check_signature(given: Signature, wanted: Signature) -> None:
    """Leaderboards leave out the reference, and name families in their own way."""
    for part in ("inputs", "outputs", "axes"):
        if getattr(given, part) != getattr(wanted, part):
            raise InvalidError(
                "SIGNATURE_MISMATCH", f"The bundle's {part} are not those of the run's operation."
            )


def _sizes(axes: Mapping[str, int], signature: Signature) -> _Sizes:
    variable = {name for name, axis in signature.axes.items() if axis.role == "variable"}
    return tuple(sorted((n.lower(), size) for n, size in axes.items() if n.lower() in variable))


def _lacks(sizes: _Sizes) -> InvalidError:
    return InvalidError("CASES_MISMATCH", f"The bundle lacks the run's case for {_named(sizes)}.")


def _named(sizes: _Sizes) -> str:
    return case_name(dict(sizes))
