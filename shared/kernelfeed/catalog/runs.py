"""Stored runs as the public `Run`."""

from collections.abc import Collection
from typing import Any
from uuid import UUID

from kernelfeed.catalog.credits import source_credit
from kernelfeed.catalog.metrics import ranking_value
from kernelfeed.catalog.state import reasons_unranked
from kernelfeed.infra.database import Executor, Row
from kernelfeed.manifests.fields import MAX_INTEGER
from kernelfeed.models.runs import Run


def run_from_row(row: Row, **columns: Any) -> Run:
    """From a row of the `ranked_runs` view, or of `runs` with the `columns` that the view adds."""
    return Run.model_validate(run_fields(row, **columns))


def run_fields(row: Row, **columns: Any) -> dict[str, Any]:
    run = {**row, **columns}
    value, primary, flags, doubt = run["value"], None, run["flags"], run["doubt"]
    if value is not None:
        metric, statistic, unit = run["metric"].split(":")
        value = ranking_value(metric, unit, value)
        value = int(value) if value.is_integer() and abs(value) <= MAX_INTEGER else value
        primary = {"metric": metric, "statistic": statistic, "unit": unit, "value": value}
        if run["bound_ns"] is not None and value < run["bound_ns"]:
            flags = ["BELOW_SOL_BOUND", *flags]
            doubt = doubt or "It is faster than the hardware allows."
    credit = source_credit(run)
    run.update(
        primary=primary,
        confidence95=None if run["low"] is None else (run["low"], run["high"]),
        # For the moment between its storing and its ranking, a run is not yet counted.
        group_size=max(run["group_size"], run["rank"] or 0),
        ineligible=reasons_unranked(run),
        flags=flags,
        attribution=credit and credit.attribution,
        licence=credit and credit.licence,
        held_reason=doubt if run["implausible"] and not run["accepted"] else None,
        retraction_reason=run["retraction"] or run["withdrawal"],
    )
    return run


async def runs_by_id(database: Executor, ids: Collection[UUID]) -> dict[UUID, Run]:
    rows = await database.fetch("SELECT * FROM ranked_runs WHERE id = ANY($1)", list(ids))
    return {row["id"]: run_from_row(row) for row in rows}
