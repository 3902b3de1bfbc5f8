"""Working out and storing the standings of several groups, with a few queries for all of them."""

from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any, NamedTuple
from uuid import UUID

from kernelfeed.catalog.ranking import (
    Comparison,
    Interval,
    native_floors,
    record_history,
    strict_floors,
)
from kernelfeed.infra.database import Connection, load_queries

SQL = load_queries(__file__)


class Standings(NamedTuple):
    comparison: Comparison
    # The number of ranked runs.
    size: int
    floors: list[float]
    # Oldest first.
    records: list[UUID]


async def read_standings(
    transaction: Connection, comparisons: Mapping[int, Comparison]
) -> dict[int, Standings]:
    """By each group's id."""
    found = {group: Standings(comparison, 0, [], []) for group, comparison in comparisons.items()}
    records: list[tuple[int, float, float]] = []
    for comparison, query in (("source_native", "values"), ("strict_exact", "intervals")):
        ids = [group for group, its in comparisons.items() if its == comparison]
        for group, values, times, *bounds in (
            await transaction.fetch(SQL[query], ids) if ids else ()
        ):
            floors = (
                strict_floors(map(Interval, values, *bounds)) if bounds else native_floors(values)
            )
            found[group] = found[group]._replace(size=len(values), floors=floors)
            records += [(group, *each) for each in record_history(zip(values, times, strict=True))]
    if records:
        for group, ids in await transaction.fetch(SQL["record_ids"], *zip(*records, strict=True)):
            found[group].records.extend(ids)
    if sum(len(each.records) for each in found.values()) < len(records):
        # One of them lost its rank between the two reads.
        return await read_standings(transaction, comparisons)
    return found


async def save_standings(
    transaction: Connection, standings: Mapping[int, Standings], added: Mapping[int, int]
) -> dict[int, UUID | None]:
    """`added` counts each group's new runs. Gives the leaders that may be announced."""
    ids, ranked = list(standings), standings.values()
    await transaction.execute(SQL["save_floors"], ids, *_end_to_end([s.floors for s in ranked]))
    leaders = await transaction.fetch(
        SQL["save_groups"],
        ids,
        *_end_to_end([each.records for each in ranked]),
        [each.comparison for each in ranked],
        [each.size for each in ranked],
        [added[group] for group in ids],
    )
    return dict(map(tuple, leaders))


def _end_to_end(lists: Sequence[list[Any]]) -> tuple[list[int], list[Any], list[int]]:
    """Postgres has no array of arrays of several lengths. Gives starts, items and lengths."""
    lengths = [len(each) for each in lists]
    return [*accumulate(lengths, initial=0)][:-1], [x for each in lists for x in each], lengths
