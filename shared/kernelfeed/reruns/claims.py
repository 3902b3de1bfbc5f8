"""A stored run, seen as the claim that a rerun checks."""

from dataclasses import dataclass
from uuid import UUID

import orjson

from kernelfeed.infra.database import Executor, load_queries
from kernelfeed.manifests import OperationSpec, WorkloadCase, WorkloadSuite, parse_manifest
from kernelfeed.problems.bundle import Bundle
from kernelfeed.reruns.matching import narrow_to_claim

SQL = load_queries(__file__)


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

    def narrowed(self, bundle: Bundle) -> Bundle:
        return narrow_to_claim(bundle, self.operation, self.workload)


async def claimed_run(database: Executor, run: UUID | str) -> ClaimedRun:
    """By the id or the whole digest of a run that is stored."""
    by = (run, None) if isinstance(run, UUID) else (None, run)
    (row,) = await database.fetch(SQL["claim"], *by)
    workload = parse_manifest(orjson.loads(row["workload_body"]))
    assert isinstance(workload, WorkloadCase | WorkloadSuite)
    is_latency = row["metric"].startswith("latency:") and row["metric"].endswith(":ns")
    return ClaimedRun(
        id=row["id"],
        digest=row["digest"],
        gpu=row["gpu"],
        nanoseconds=row["value"] if is_latency and row["status"] == "passed" else None,
        high=row["high"],
        operation=OperationSpec.model_validate(orjson.loads(row["operation_body"])),
        workload=workload,
    )
