"""Runs as CSV, in which no cell becomes a formula."""

import csv
import io
import re
from typing import BinaryIO

from kernelfeed.catalog.references import find_group_id
from kernelfeed.catalog.runs import run_from_row
from kernelfeed.catalog.state import EVIDENCE_LEVELS
from kernelfeed.infra.database import Connection, load_queries
from kernelfeed.models.runs import Run
from kernelfeed.text import printable

SQL = load_queries(__file__)
COLUMNS = (
    *("rank", "groupSize", "operation", "author", "implementation", "gpu", "value", "unit"),
    *("metric", "statistic", "status", "ineligible", "flags", "evidence", "source", "externalId"),
    *("observedAt", "retractionReason", "id", "digest", "comparisonKey", "supersededBy"),
    *("attribution", "licence"),
)
# Where the decimal mark is a comma, a spreadsheet starts a new cell at each semicolon.
_FORMULA = re.compile('(^|;)(?=[\\s"]*[=+\\-@\uff1d\uff0b\uff0d\uff20])')
_ROWS_AT_ONCE = 500


async def write_csv(transaction: Connection, file: BinaryIO, group: str | None) -> int:
    """Every run, or one group's standings. Gives the number of rows."""
    if group is None:
        rows = transaction.cursor(SQL["csv_runs"], prefetch=_ROWS_AT_ONCE)
    else:
        group_id = await find_group_id(transaction, group)
        rows = transaction.cursor(
            SQL["csv_standings"], group_id, EVIDENCE_LEVELS, prefetch=_ROWS_AT_ONCE
        )
    text = io.TextIOWrapper(file, encoding="utf-8", newline="")
    writer, count = csv.writer(text), 0
    try:
        writer.writerow(COLUMNS)
        async for row in rows:
            writer.writerow(_cells(run_from_row(row)))
            count += 1
    finally:
        text.detach()
    return count


def inert(text: str) -> str:
    """A leading apostrophe makes a spreadsheet take a cell as text."""
    return _FORMULA.sub(r"\1'", printable(text))


def _cells(run: Run) -> list[object]:
    facts = run.as_json()
    facts |= facts["primary"] or {}
    facts |= {name: " ".join(facts[name]) for name in ("ineligible", "flags")}
    return [inert(value) if isinstance(value := facts.get(c), str) else value for c in COLUMNS]
