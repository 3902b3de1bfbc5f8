"""Reading the log of events, which the notifier writes, from Postgres or from memory."""

import asyncio
from typing import NamedTuple

import orjson

from kernelfeed.errors import KernelfeedError
from kernelfeed.events.filters import Facets, Selector, facets_of
from kernelfeed.events.index import candidates
from kernelfeed.infra.database import Executor, load_queries

SQL = load_queries(__file__)

_EVENTS_HELD = 2000
# Readers who are catching up take turns, and leave the other connections free.
_CATCHING_UP_AT_ONCE = 2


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
                "POSITION_AHEAD",
                f"There is no event {after}; the last is {self.last}. If the catalog has just been "
                "restored from a backup, this position will work once its notifier has started.",
            )
        return after


async def kept_events(database: Executor) -> Kept:
    (row,) = await database.fetch(SQL["kept_events"])
    return Kept(*row)


async def last_sequence(database: Executor) -> int:
    sequence: int = await database.fetchval(SQL["last_sequence"])
    return sequence


async def events_after(database: Executor, sequence: int, limit: int) -> list[Logged]:
    return [Logged(*row) for row in await database.fetch(SQL["events_after"], sequence, limit)]


async def find_events(
    database: Executor, selector: Selector, among: range, limit: int
) -> list[Logged]:
    """The first events of `among`, in its order, that the selector picks."""
    found: list[Logged] = []
    while len(found) < limit:
        maybe = await candidates(database, selector.clauses, among, limit)
        bodies = {row[0]: row[1] for row in await database.fetch(SQL["event_bodies"], maybe)}
        found += [
            Logged(sequence, body)
            for sequence in maybe
            if (body := bodies.get(sequence))
            and (selector.picks_all or selector.picks(facets_of(orjson.loads(body))))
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


class Batch(NamedTuple):
    events: list[Logged]
    # How far the log was read, which is past the last event if those after it were not picked.
    position: int


class EventTail:
    def __init__(self, database: Executor) -> None:
        self.last = 0
        self._database = database
        # Without a gap, and ending at `last`.
        self._held: list[tuple[Logged, Facets]] = []
        self._catching_up = asyncio.Semaphore(_CATCHING_UP_AT_ONCE)

    async def refresh(self) -> None:
        """Take in what is new. Only one task may call it."""
        last = await last_sequence(self._database)
        if last == self.last:
            return
        start = max(self.last if last > self.last else 0, last - _EVENTS_HELD)
        new = await events_after(self._database, start, last - start)
        # Only what follows the numbers that a restore passed over.
        new = [e for n, e in enumerate(new) if new[-1].sequence - e.sequence == len(new) - 1 - n]
        held = self._held if new and new[0].sequence == self.last + 1 else []
        held += [(event, facets_of(orjson.loads(event.body))) for event in new]
        self._held, self.last = held[-_EVENTS_HELD:], new[-1].sequence if new else last

    async def read(self, selector: Selector, after: int, limit: int) -> Batch:
        """What follows a position, from Postgres if it is further back than what is held."""
        last = self.last
        if after >= last:
            return Batch([], after)
        if last - after <= len(self._held):
            unread = self._held[after - last :]
            events = [event for event, facets in unread if selector.picks(facets)][:limit]
        else:
            async with self._catching_up:
                events = await read_on(self._database, selector, after, last, limit)
        return Batch(events, events[-1].sequence if len(events) == limit else last)
