"""The newest events in memory, so that a thousand readers who keep up cost one query."""

import asyncio
from typing import NamedTuple

import orjson

from kernelfeed.events.filters import Facets, Selector, facets_of
from kernelfeed.events.log import Logged, events_after, last_sequence, read_on
from kernelfeed.infra.database import Executor

_EVENTS_HELD = 2000
# Readers who are catching up take turns, and leave the other connections free.
_CATCHING_UP_AT_ONCE = 2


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
        self._turns = asyncio.Semaphore(_CATCHING_UP_AT_ONCE)

    async def refresh(self) -> None:
        """Take in what is new. Only one task may call it."""
        last = await last_sequence(self._database)
        if last == self.last:
            return
        start = max(self.last if last > self.last else 0, last - _EVENTS_HELD)
        new = await events_after(self._database, start, last - start)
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
            async with self._turns:
                events = await read_on(self._database, selector, after, last, limit)
        return Batch(events, events[-1].sequence if len(events) == limit else last)
