"""Keeping each run's evidence level true to the facts that are stored."""

from collections.abc import Collection
from dataclasses import dataclass
from uuid import UUID

import orjson

from kernelfeed.catalog.state import Evidence, evidence_level
from kernelfeed.infra.database import Connection, load_queries
from kernelfeed.manifests import BenchmarkRun

SQL = load_queries(__file__)


@dataclass(frozen=True, slots=True)
class EvidenceChange:
    run_id: UUID
    group_id: int
    before: Evidence
    after: Evidence


async def refresh_evidence(
    transaction: Connection, run_digests: Collection[str]
) -> list[EvidenceChange]:
    """Call it after storing these runs, or after changing their bundles, artifacts or vouches."""
    changes = []
    for row in await transaction.fetch(SQL["evidence_facts"], list(run_digests)):
        run = BenchmarkRun.model_validate(orjson.loads(row["body"])).spec
        pointers = (
            run.timing and run.timing.raw_samples,
            run.evidence and run.evidence.raw_samples,
            run.evidence and run.evidence.logs,
        )
        digests = [pointer.digest for pointer in pointers if pointer]
        level = evidence_level(
            # A bundle holds the very source, options and inputs that the run names.
            has_source=row["has_bundle"],
            has_exact_identity=row["has_bundle"],
            has_samples_or_logs=await transaction.fetchval(SQL["any_artifact"], digests),
            confirming_operators=row["operators"],
        )
        if level != row["evidence"]:
            await transaction.execute(SQL["set_level"], row["id"], level)
            changes.append(EvidenceChange(row["id"], row["group_id"], row["evidence"], level))
    return changes
