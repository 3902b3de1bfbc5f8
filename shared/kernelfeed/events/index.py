"""Finding the events that may pass a filter, without reading those that cannot.

Left to choose between a GIN index and the primary key, Postgres reads the whole log whenever it
misjudges how often tags occur together. Bitmaps cost the same whatever is asked.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import orjson
from asyncpg import BitString

from kernelfeed.events.filters import Tag, facets_of
from kernelfeed.infra.database import Connection, Executor, load_queries

SQL = load_queries(__file__)
BLOCK = 1024
# A migration gives this tag to events whose own tags are out of date. Until they are indexed again,
# they are candidates for any filter.
_OUTDATED = 0


class IndexUpdate:
    def __init__(self) -> None:
        self._blocks: dict[int, dict[Tag, int]] = defaultdict(lambda: defaultdict(int))

    def add(self, sequence: int, event: Mapping[str, Any]) -> None:
        members, bit = self._blocks[sequence // BLOCK], 1 << sequence % BLOCK
        for tag in facets_of(event).tags:
            members[tag] |= bit

    async def save(self, transaction: Connection) -> None:
        for block, members in self._blocks.items():
            bitmaps = [BitString.from_int(bits, BLOCK) for bits in members.values()]
            await transaction.execute(SQL["add_to_index"], block, [*map(_number, members)], bitmaps)


async def candidates(
    database: Executor, clauses: Sequence[set[Tag]], among: range, limit: int
) -> list[int]:
    """The first sequence numbers of `among`, in its order, with a tag of each clause."""
    if not among:
        return []
    if not clauses:
        bounds = (among[0], among[-1], among.step > 0, limit)
        return [row["sequence"] for row in await database.fetch(SQL["sequences_between"], *bounds)]
    low, high = sorted((among[0] // BLOCK, among[-1] // BLOCK))
    asked = [(place, _number(tag)) for place, clause in enumerate(clauses) for tag in clause]
    asked += [(place, _OUTDATED) for place in range(len(clauses))]
    # The blocks at either end may have members only outside the range.
    rows = await database.fetch(
        SQL["find_in_index"],
        *zip(*asked, strict=True),
        len(clauses),
        low,
        high,
        among.step,
        limit + 2,
    )
    found: list[int] = []
    for block, members in rows:
        sequences = [block * BLOCK + place for place in _set_bits(members.to_int())]
        found += [sequence for sequence in sequences[:: among.step] if sequence in among]
        if len(found) >= limit:
            break
    return found[:limit]


async def any_outdated(database: Executor) -> bool:
    return bool(await database.fetchval(SQL["any_outdated"], _OUTDATED))


async def index_again(transaction: Connection) -> None:
    """The newest block that is out of date. Nobody else may be adding to the index."""
    if (block := await transaction.fetchval(SQL["drop_outdated_block"], _OUTDATED)) is None:
        return
    rows = await transaction.fetch(SQL["event_bodies"], range(block * BLOCK, (block + 1) * BLOCK))
    update = IndexUpdate()
    for sequence, body in rows:
        update.add(sequence, orjson.loads(body))
    await update.save(transaction)


async def drop_from_index(transaction: Connection, oldest_kept: int) -> None:
    await transaction.execute(SQL["drop_from_index"], oldest_kept // BLOCK)


def _set_bits(bits: int) -> Iterable[int]:
    while bits:
        lowest = bits & -bits
        yield lowest.bit_length() - 1
        bits ^= lowest


@lru_cache(maxsize=4096)
def _number(tag: Tag) -> int:
    """Short, whatever the tag holds. A collision would only add a candidate."""
    digest = hashlib.blake2b(":".join(tag).encode(errors="replace"), digest_size=8).digest()
    return int.from_bytes(digest, signed=True)
