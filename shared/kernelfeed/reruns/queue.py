"""The queue as Postgres holds it: what waits, who is attached, and so where each rerun stands."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from datetime import timedelta
from statistics import median
from typing import NamedTuple
from uuid import UUID

from pydantic import TypeAdapter

from kernelfeed.catalog.gpus import hardware_slug
from kernelfeed.infra.database import Connection, Executor, Row, load_queries
from kernelfeed.reruns import turns
from kernelfeed.reruns.messages import WorkerState
from kernelfeed.reruns.routing import Machine, hardware_of, serves, waiting_reason, with_needs
from kernelfeed.reruns.turns import Waiting
from kernelfeed.text import storable

SQL = load_queries(__file__)
_MACHINES = TypeAdapter(dict[str, Machine])
# A scheduler whose next sweep is this late has stopped.
_LATE = timedelta(seconds=10)

_NO_SCHEDULER = "No scheduler is running, so nothing starts."
_NO_WORKER = "No worker that can run it is attached."
_NO_HISTORY = "No rerun has finished here yet, so their length is unknown."


class Position(NamedTuple):
    """The fields of a `Rerun` that waits."""

    queue_position: int
    reason: str
    estimated_wait_seconds: int | None
    no_estimate_reason: str | None


async def waiting(database: Executor) -> list[Waiting]:
    rows = await database.fetch(SQL["waiting"])
    attached: set[Machine] = set()
    if any(row["needs"] for row in rows):
        attached = set(_MACHINES.validate_json(await database.fetchval(SQL["attached"])).values())
    reruns = ((Waiting(*fields), needs) for *fields, needs in rows)
    return [
        rerun._replace(route=with_needs(rerun.route, needs, attached)) if needs else rerun
        for rerun, needs in reruns
    ]


async def note_workers(database: Executor, alive: Iterable[WorkerState]) -> list[Machine]:
    """Keep those whose results count, so that a place can be read without Redis."""
    states = sorted(alive, key=lambda state: state.name)
    keys = [storable(state.public_key) for state in states]
    rows = await database.fetch(SQL["active_runners"], keys) if keys else []
    registered = {row["public_key"] for row in rows}
    machines = {state.name: state.machine for state in states if state.public_key in registered}
    await database.execute(SQL["note_workers"], _MACHINES.dump_json(machines))
    return list(machines.values())


async def note_sweep(database: Executor, interval: float) -> None:
    await database.execute(SQL["note_sweep"], timedelta(seconds=interval) + _LATE)


async def is_swept(database: Executor) -> bool:
    """Whether a scheduler keeps up its sweeps."""
    ((_, swept),) = await database.fetch(SQL["attached"])
    return bool(swept)


async def take_turn(
    transaction: Connection, rerun_id: UUID, machine: Machine, requested: Collection[UUID]
) -> bool:
    """False unless it is this machine's next, but for those that its peers are asking for."""
    queued = await waiting(transaction)
    for rerun in turns.order_on(machine, queued):
        if rerun.id == rerun_id:
            served = (route for route in {each.route for each in queued} if serves(machine, route))
            routes = list(map(hardware_of, served))
            await transaction.execute(SQL["end_turn"], rerun.requester, routes)
            return True
        if rerun.id not in requested:
            break
    return False


async def positions(database: Executor, reruns: Iterable[Row]) -> dict[UUID, Position]:
    """For those of these rows that wait."""
    asked = {row["id"]: row for row in reruns if row["state"] == "queued"}
    if not asked:
        return {}
    ((body, swept),) = await database.fetch(SQL["attached"])
    machines, queued = _MACHINES.validate_json(body), await waiting(database)
    kinds, found = list(set(machines.values())), {}

    def add(rerun: Waiting, place: int, seconds: float, unknown: str | None) -> None:
        if row := asked.pop(rerun.id, None):
            estimate = None if unknown else round(seconds)
            reason = waiting_reason(row["hardware"], kinds)
            found[rerun.id] = Position(place, reason, estimate, unknown)

    unserved = turns.unserved(queued, kinds)
    for route in {rerun.route for rerun in unserved if rerun.id in asked}:
        for place, rerun in enumerate(turns.order_once_attached(route, unserved), start=1):
            if rerun.route == route:
                add(rerun, place, 0, _NO_WORKER)
    if asked:
        history = _History(await database.fetch(SQL["recent_durations"]))
        workers = _until_free(machines, await database.fetch(SQL["being_measured"]), history)
        for start in turns.forecast(queued, workers, history.duration):
            unknown = None if history.known or not start.seconds else _NO_HISTORY
            add(*start, unknown if swept else _NO_SCHEDULER)
            if not asked:
                break
    # Any that is left was started or cancelled since its row was read.
    return found | {
        rerun_id: Position(1, waiting_reason(row["hardware"], kinds), 0, None)
        for rerun_id, row in asked.items()
    }


class _History:
    """How long recent reruns took: by hardware and operation, by hardware, and over all."""

    def __init__(self, finished: Iterable[Row]) -> None:
        seen: dict[tuple[str | None, ...], list[float]] = defaultdict(list)
        for hardware, operation, seconds in finished:
            for like in ((slug := hardware_slug(hardware), operation), (slug,), ()):
                seen[like].append(seconds)
        self._medians = {like: median(times) for like, times in seen.items()}
        self.known = bool(seen)

    def duration(self, machine: Machine, operation: str | None) -> float:
        likes = ((machine.slug, operation), (machine.slug,), ())
        # With no history, any one length for all gives the order, and no wait is shown.
        return next((self._medians[like] for like in likes if like in self._medians), 86_400)


def _until_free(
    machines: Mapping[str, Machine], running: Iterable[Row], history: _History
) -> list[tuple[float, Machine]]:
    """A job that has outlasted its like is taken to need as long again as it is overdue."""
    left = {
        worker: abs(history.duration(machines[worker], operation) - elapsed)
        for worker, operation, elapsed in running
        if worker in machines
    }
    return [(left.get(name, 0), machine) for name, machine in machines.items()]
