"""Code that passed a case, and later gave a wrong output or cheated on it, loses that rank.

A crash or a timeout may be the machine's fault, and counts for nothing. A failure counts only
against its own source's runs, so no file can unrank another's.
"""

from collections import defaultdict
from collections.abc import Collection
from uuid import UUID

import orjson

from kernelfeed.catalog.evidence import refresh_evidence
from kernelfeed.catalog.gpus import hardware_slug
from kernelfeed.catalog.state import ChangeKind
from kernelfeed.catalog.write import Update, change_runs, lock_runs
from kernelfeed.infra.database import Connection, Row, load_queries
from kernelfeed.problems.work import Work

SQL = load_queries(__file__)
_REASONS = {
    ChangeKind.RETRACTED: "The same code later failed this very case.",
    ChangeKind.REINSTATED: "The run in which its code failed no longer stands.",
}


async def apply_failures(
    transaction: Connection, run_ids: Collection[UUID], group_ids: Collection[int] | None = None
) -> set[UUID]:
    """Call it after adding or changing these runs. Gives those that lost or regained their rank."""
    if group_ids is None:
        group_ids = [
            row[0] for row in await transaction.fetch(SQL["groups_of_runs"], list(run_ids))
        ]
    failures = await transaction.fetch(SQL["failures_near"], list(group_ids)) if group_ids else []
    if not failures:
        return set()
    by_attempt: dict[tuple[str, ...], list[Row]] = defaultdict(list)
    for failure in failures:
        if failure["stands"]:
            by_attempt[_attempt(failure)].append(failure)
    workloads = {failure["workload_digest"] for failure in failures}
    touched = {failure["workload_digest"] for failure in failures if failure["id"] in run_ids}
    due = {}
    for run in await transaction.fetch(
        SQL["passes_to_judge"], list(run_ids), list(workloads), list(touched)
    ):
        failed_by = next((f["id"] for f in by_attempt[_attempt(run)] if _undoes(f, run)), None)
        if failed_by != run["failed_by"]:
            due[run["id"]] = failed_by
    runs = await lock_runs(transaction, due) if due else []
    updates = (Update(run, {"failed_by": due[run["id"]]}, _REASONS) for run in runs)
    changed = set(await change_runs(transaction, updates))
    if runs:
        await refresh_evidence(transaction, [run["digest"] for run in runs])
    return changed


def _attempt(run: Row) -> tuple[str, ...]:
    code = orjson.loads(run["body"])["spec"]["implementationDigest"]
    return run["source"], code, run["workload_digest"], hardware_slug(run["gpu"])


def _undoes(failure: Row, run: Row) -> bool:
    if failure["work"] and run["work"] and not Work(*failure["work"]).matches(Work(*run["work"])):
        return False
    later = failure["observed_at"] >= run["observed_at"]
    return bool(later and failure["authority"] >= run["authority"])
