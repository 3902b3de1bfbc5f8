"""`kernelfeed check`: work everything out again from the stored manifests, and compare."""

from collections.abc import Callable
from datetime import datetime
from typing import Any

import orjson
from pydantic import Field

from kernelfeed.catalog.comparison import (
    comparison_key,
    conditions_of,
    correctness_key,
    primary_measurement,
)
from kernelfeed.catalog.metrics import ranking_value, scale_of
from kernelfeed.catalog.ranking import Comparison, Contender, record_history, tie_floors
from kernelfeed.catalog.state import Authority, reasons_unranked
from kernelfeed.infra.database import Connection, Database, Row, load_queries
from kernelfeed.manifests import BenchmarkRun, WorkloadCase, WorkloadSuite, parse_manifest, seal
from kernelfeed.models.base import Model

SQL = load_queries(__file__)
_DIFFERENCES_KEPT = 100
_PREFETCH = 2000


class CheckReport(Model):
    manifests: int = 0
    runs: int = 0
    groups: int = 0
    # Groups with changes that the ranker has yet to take.
    groups_in_flight: int = 0
    difference_count: int = 0
    differences: list[str] = Field(default_factory=list)

    def differ(self, difference: str) -> None:
        self.difference_count += 1
        if len(self.differences) < _DIFFERENCES_KEPT:
            self.differences.append(difference)

    def compare(self, what: str, stored: Row, expected: dict[str, Any]) -> None:
        for column, value in expected.items():
            if stored[column] != value:
                shown = (
                    f": it is {stored[column]}, not {value}" if not isinstance(value, list) else ""
                )
                self.differ(f"{what} has the wrong {column}{shown}.")


async def check_catalog(database: Database, on_progress: Callable[[int, int], None]) -> CheckReport:
    """One snapshot, so it is sound while services run."""
    found = CheckReport()
    async with database.transaction("repeatable_read") as transaction:
        total = await transaction.fetchval(SQL["rows_to_check"])
        async for row in transaction.cursor(SQL["manifests_to_check"], prefetch=_PREFETCH):
            _check_manifest(found, row)
            on_progress(found.manifests, total)
        async for group in transaction.cursor(SQL["groups_to_check"], prefetch=10):
            await _check_group(found, transaction, group)
            on_progress(found.manifests + found.runs, total)
        for row in await transaction.fetch(SQL["loose_ends"]):
            found.differ(row["difference"])
    return found


def _check_manifest(found: CheckReport, row: Row) -> None:
    found.manifests += 1
    try:
        sealed = seal(parse_manifest(orjson.loads(row["body"])))
    except ValueError:
        found.differ(f"Manifest {row['digest']} is not a valid manifest.")
        return
    expected = {"digest": sealed.digest, "kind": sealed.manifest.kind}
    found.compare(f"Manifest {row['digest']}", row, expected)


async def _check_group(found: CheckReport, transaction: Connection, group: Row) -> None:
    found.groups += 1
    workload = _parsed(group["workload_body"])
    if not isinstance(workload, WorkloadCase | WorkloadSuite):
        found.differ(f"Group {group['key']} has no readable workload.")
        return
    operation, correctness = workload.spec.operation_spec_digest, correctness_key(workload)
    contenders, ids, run_count, native = [], {}, 0, False
    async for row in transaction.cursor(SQL["runs_to_check"], group["id"], prefetch=_PREFETCH):
        found.runs, run_count = found.runs + 1, run_count + 1
        run = _parsed(row["body"])
        if not isinstance(run, BenchmarkRun):
            found.differ(f"Run {row['id']} has no readable manifest.")
            continue
        facts = _facts_of(run)
        conditions = conditions_of(run.spec, operation, correctness)
        eligible = not reasons_unranked({**row, **facts})
        expected = facts | {"eligible": eligible, "comparison_key": comparison_key(conditions)}
        found.compare(f"Run {row['id']}", row, expected)
        if run_count == 1:
            found.compare(f"Group {group['key']}", group, conditions._asdict())
        if not row["has_implementation"]:
            found.differ(f"Run {row['id']} has no implementation manifest.")
        native |= facts["source_native"] and row["authority"] != Authority.UNDONE
        if eligible:
            ids[row["digest"]] = row["id"]
            value, observed_at, low, high = (
                facts[k] for k in ("value", "observed_at", "low", "high")
            )
            contenders.append(Contender(value, observed_at, row["digest"], low, high))
    if group["in_flight"]:
        found.groups_in_flight += 1
        return
    comparison: Comparison = "source_native" if native else "strict_exact"
    records = [ids[record.digest] for record in record_history(contenders)]
    expected = {
        "comparison": comparison,
        "run_count": run_count,
        "size": len(contenders),
        "ranks": tie_floors(contenders, comparison),
        "records": records,
        "leader_id": records[-1] if records else None,
    }
    found.compare(f"Group {group['key']}", group, expected)


def _facts_of(run: BenchmarkRun) -> dict[str, Any]:
    primary = primary_measurement(run.spec)
    low, high = (primary and primary.confidence95) or (None, None)
    return {
        "status": run.spec.status,
        "value": primary and ranking_value(primary.metric, primary.unit, primary.value),
        "unknown_metric": bool(primary and not scale_of(primary.metric, primary.unit)),
        "low": low,
        "high": high,
        "source_native": run.spec.source_native is not None,
        "observed_at": datetime.fromisoformat(run.spec.observed_at),
    }


def _parsed(body: bytes | None) -> object:
    try:
        return parse_manifest(orjson.loads(body or b""))
    except ValueError:
        return None
