"""Taking an erased person's name out of the events that are kept, and those still on their way."""

from collections.abc import Iterable
from typing import Any

import orjson

from kernelfeed.catalog.ingest.erased import unless_it_mentions
from kernelfeed.catalog.undoing.erasure import Person
from kernelfeed.events import stream
from kernelfeed.events.pending import read_pending, stored_form
from kernelfeed.infra.bus import Bus
from kernelfeed.infra.database import Connection, Row, load_queries

SQL = load_queries(__file__)
_FREE_TEXT = ("implementation", "solution", "reason", "retractionReason")


async def erase_from_events(transaction: Connection, person: Person) -> int:
    """In the order that they move, so that none slips past. Gives how many were in the log."""
    changes = _rewritten(await transaction.fetch(SQL["run_changes"]), person)
    await transaction.executemany(SQL["rewrite_change"], changes)
    for row_id, stored in await transaction.fetch(SQL["pending_events"]):
        if _erase_in(pending := read_pending(stored), person):
            await transaction.execute(SQL["rewrite_pending"], row_id, stored_form(pending))
    logged = await transaction.fetch(SQL["events_that_may_name"], person.needles)
    await transaction.executemany(SQL["rewrite_event"], events := _rewritten(logged, person))
    deliveries = _rewritten(await transaction.fetch(SQL["deliveries"]), person)
    await transaction.executemany(SQL["rewrite_delivery"], deliveries)
    return len(events)


async def erase_from_stream(bus: Bus, person: Person) -> None:
    changed: dict[str, bytes] = {}
    async for bodies in stream.entries(bus):
        changed |= dict(_rewritten(bodies.items(), person))
    await stream.rewrite(bus, changed)


def _rewritten(rows: Iterable[Row | tuple[Any, bytes]], person: Person) -> list[tuple[Any, bytes]]:
    parsed = ((key, orjson.loads(body)) for key, body in rows)
    return [(key, orjson.dumps(value)) for key, value in parsed if _erase_in(value, person)]


def _erase_in(value: Any, person: Person) -> bool:
    """Whether it told of a run or a rerun of theirs."""
    if not isinstance(value, dict | list):
        return False
    found = [
        _erase_in(each, person) for each in (value.values() if isinstance(value, dict) else value)
    ]
    if isinstance(value, list):
        return any(found)
    if is_theirs := person.is_named(value.get("author")):
        value["author"] = person.pseudonym
    if is_theirs or any(found):
        for name in _FREE_TEXT:
            if isinstance(value.get(name), str):
                value[name] = unless_it_mentions(value[name], person.name)
    return is_theirs or any(found)
