"""Reading the log of events, which the notifier writes."""

import re
from typing import NamedTuple

import orjson

from kernelfeed.catalog.references import find_group_id
from kernelfeed.errors import KernelfeedError
from kernelfeed.events.filters import Selector, facets_of
from kernelfeed.events.index import candidates
from kernelfeed.infra.database import Executor, load_queries
from kernelfeed.models.events import EventFilter

SQL = load_queries(__file__)
_WHOLE_KEY = re.compile(r"(?:sha256:)?([0-9a-f]{64})")


class Logged(NamedTuple):
    sequence: int
    body: bytes


class PositionGoneError(KernelfeedError):
    status = 410

    def __init__(self, after: int, forgotten: int) -> None:
        super().__init__(
            "POSITION_GONE",
            f"The events after {after} are no longer all kept. The oldest is {forgotten + 1}, "
            f"so the earliest position is {forgotten}.",
        )


class Kept(NamedTuple):
    """The log holds the events after `forgotten`, up to `last`."""

    forgotten: int
    last: int

    def check(self, after: int) -> int:
        """A position, unless reading on from it would miss something."""
        if after < self.forgotten:
            raise PositionGoneError(after, self.forgotten)
        if after > self.last:
            raise KernelfeedError(
                "POSITION_AHEAD", f"There is no event {after}; the last is {self.last}."
            )
        return after


async def kept_events(database: Executor) -> Kept:
    (row,) = await database.fetch(SQL["kept"])
    return Kept(*row)


async def last_sequence(database: Executor) -> int:
    sequence: int = await database.fetchval(SQL["last"])
    return sequence


async def events_after(database: Executor, sequence: int, limit: int) -> list[Logged]:
    return [Logged(*row) for row in await database.fetch(SQL["after"], sequence, limit)]


async def find_events(
    database: Executor, selector: Selector, among: range, limit: int
) -> list[Logged]:
    """The first events of `among`, in its order, that the selector picks."""
    found: list[Logged] = []
    while len(found) < limit:
        maybe = await candidates(database, selector.clauses, among, limit)
        bodies = {row[0]: row[1] for row in await database.fetch(SQL["bodies"], maybe)}
        found += [
            Logged(sequence, body)
            for sequence in maybe
            if (body := bodies.get(sequence))
            and (not selector.clauses or selector.picks(facets_of(orjson.loads(body))))
        ]
        if len(maybe) < limit:
            break
        among = among[among.index(maybe[-1]) + 1 :]
    return found[:limit]


async def read_on(
    database: Executor, selector: Selector, after: int, last: int, limit: int
) -> list[Logged]:
    """The next events up to `last`, with none missing in between."""
    found = await find_events(database, selector, range(after + 1, last + 1), limit)
    # Checked afterwards, since retention may have overtaken the reading.
    (await kept_events(database)).check(after)
    return found


async def resolve_filter(database: Executor, wanted: EventFilter) -> EventFilter:
    """Prefixes of groups become whole keys. A whole key may be of a group that is yet to come."""
    keys = []
    for reference in wanted.group:
        if whole := _WHOLE_KEY.fullmatch(reference.lower()):
            keys.append(f"sha256:{whole[1]}")
        else:
            group_id = await find_group_id(database, reference)
            keys.append(await database.fetchval(SQL["group_key"], group_id))
    return EventFilter.model_validate(wanted.as_query() | {"group": keys})
