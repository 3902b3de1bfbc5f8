"""Keeping each run's evidence level and audit flags true to the facts that are stored."""

from collections.abc import Collection
from uuid import UUID

import orjson

from kernelfeed.catalog.state import AUDIT_FLAGS, EVIDENCE_LEVELS, audit_flags, evidence_level
from kernelfeed.catalog.write import Update, change_runs
from kernelfeed.infra.database import Connection, load_queries
from kernelfeed.manifests import BenchmarkRun
from kernelfeed.models.reruns import Rerun

SQL = load_queries(__file__)


async def refresh_evidence(
    transaction: Connection, run_digests: Collection[str], rerun: Rerun | None = None
) -> set[UUID]:
    """Call it after storing these runs, or after changing their bundles, vouches or audits.

    Gives those that changed. One that `rerun` has just verified or replicated is announced.
    """
    updates = []
    for row in await transaction.fetch(SQL["evidence_facts"], list(run_digests)):
        run = BenchmarkRun.model_validate(orjson.loads(row["body"])).spec
        pointers = (
            run.timing and run.timing.raw_samples,
            run.evidence and run.evidence.raw_samples,
            run.evidence and run.evidence.logs,
        )
        digests = [pointer.digest for pointer in pointers if pointer]
        # A time means nothing until the kernel is known to be right.
        is_right = row["newest_audit"] == "passed" and not row["failed_by"]
        operators = row["operators"] if is_right else []
        level = evidence_level(
            # A bundle holds the very source, options and inputs that the run names. One that did
            # not pass has no result to reproduce.
            has_source=row["has_bundle"] and row["status"] == "passed",
            has_exact_identity=row["has_bundle"],
            has_samples_or_logs=await transaction.fetchval(SQL["any_artifact"], digests),
            confirming_operators=operators,
        )
        was, now = (EVIDENCE_LEVELS.index(each) for each in (row["evidence"], level))
        flags = [flag for flag in row["flags"] if flag not in AUDIT_FLAGS] + audit_flags(
            newest=row["newest_audit"],
            was_judged=bool(row["operators"]) or row["disputed_by_a_rerun"],
            failed_elsewhere=row["failed_elsewhere"] and not row["failed_by"],
        )
        columns = {"evidence": level} | (
            {} if set(flags) == set(row["flags"]) else {"flags": flags}
        )
        updates.append(Update(row, columns, verified_by=rerun if now > was and operators else None))
    return set(await change_runs(transaction, updates))
