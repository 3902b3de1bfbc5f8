"""Stored runs as the public `Run`."""

from collections.abc import Collection, Mapping
from typing import Any
from uuid import UUID

from kernelfeed.catalog.credits import source_credit
from kernelfeed.catalog.metrics import ranking_value
from kernelfeed.catalog.state import reasons_unranked
from kernelfeed.infra.database import Executor, Row
from kernelfeed.manifests.fields import MAX_INTEGER
from kernelfeed.models.runs import Run


def run_from_row(row: Row | Mapping[str, Any]) -> Run:
    """From a row of the `ranked_runs` view."""
    value, primary, flags = row["value"], None, row["flags"]
    doubt = row["doubt"]
    if value is not None:
        metric, statistic, unit = row["metric"].split(":")
        value = ranking_value(metric, unit, value)
        value = int(value) if value.is_integer() and abs(value) <= MAX_INTEGER else value
        primary = {"metric": metric, "statistic": statistic, "unit": unit, "value": value}
        if row["bound_ns"] is not None and value < row["bound_ns"]:
            flags = ["BELOW_SOL_BOUND", *flags]
            doubt = doubt or "It is faster than the hardware allows."
    credit = source_credit(row)
    return Run.model_validate(
        {
            **row,
            "primary": primary,
            "confidence95": None if row["low"] is None else (row["low"], row["high"]),
            # For the moment between its storing and its ranking, a run is not yet counted.
            "group_size": max(row["group_size"], row["rank"] or 0),
            "ineligible": reasons_unranked(row),
            "flags": flags,
            "attribution": credit and credit.attribution,
            "licence": credit and credit.licence,
            "held_reason": doubt if row["implausible"] and not row["accepted"] else None,
            "retraction_reason": row["retraction"] or row["withdrawal"],
        }
    )


async def runs_by_id(database: Executor, ids: Collection[UUID]) -> dict[UUID, Run]:
    rows = await database.fetch("SELECT * FROM ranked_runs WHERE id = ANY($1)", list(ids))
    return {row["id"]: run_from_row(row) for row in rows}
