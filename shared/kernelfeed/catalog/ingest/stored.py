"""Raw records that are stored, read once more."""

from collections.abc import Collection
from datetime import UTC, datetime
from typing import Any
from uuid import UUID

from kernelfeed.catalog.ingest.attribution import attribute
from kernelfeed.catalog.state import Authority
from kernelfeed.infra.database import Connection, Row, load_queries
from kernelfeed.sources.mapped import Candidate, Mapped
from kernelfeed.sources.messages import Listing
from kernelfeed.sources.registry import mapper_for

SQL = load_queries(__file__)


async def records_of(
    transaction: Connection, run_ids: Collection[UUID]
) -> list[tuple[Row, Mapped]]:
    """Each raw record of these runs that still gives a run."""
    rows = await transaction.fetch(SQL["records_of_runs"], list(run_ids))
    wanted = list({row["context_id"] for row in rows})
    contexts = {row["id"]: row for row in await transaction.fetch(SQL["contexts"], wanted)}
    found, now = [], datetime.now(UTC)
    for row in rows:
        context = contexts[row["context_id"]]
        try:
            mapper = mapper_for(context["format"], context["body"].decode())
            mapped = mapper.map(row["body"].decode())
        except ValueError:
            continue
        if isinstance(mapped.outcome, Candidate):
            attribute(
                mapped.outcome,
                Authority(row["authority"]),
                now,
                speaker=row["source"],
                listed=bool(row["listing"]),
            )
            found.append((row, mapped))
    return found


def record_fields(row: Row) -> dict[str, Any]:
    """All of an export's row but the record's content."""
    plain = ("source", "origin", "first_fetched_at", "last_fetched_at", "authority", "saved_at")
    fields = {name: row[name] for name in (*plain, "run")}
    if row["listing"]:
        listing = Listing(scope=row["scope"], name=row["listing"], provisional=row["provisional"])
        fields |= {"listing": listing} | {name: row[name] for name in ("key", "owner", "score")}
        # Where it is the row's own time, the page that it came on gave none.
        fields["newest"] = None if row["as_of"] == row["observed_at"] else row["as_of"]
    return fields
