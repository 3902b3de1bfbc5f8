"""The order in which waiting reruns start. Grants, job notices and places all come from here.

A free worker looks only at what it can run. Of that it takes the highest precedence, then the
requester who has waited longest for a turn, then their highest priority, then their oldest.
"""

import heapq
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from itertools import count
from typing import NamedTuple
from uuid import UUID

from kernelfeed.reruns.routing import Machine, may_share_workers, serves, stream_of

# Below any priority that an admin can give.
AUTOMATIC = -1000


class Waiting(NamedTuple):
    id: UUID
    requester: str
    route: str
    # An admin's priority, `AUTOMATIC`, or zero.
    precedence: int
    priority: int
    # When it was queued, or when a worker that could have taken it last served its requester.
    since: float
    operation: str | None = None


class Start(NamedTuple):
    rerun: Waiting
    # One more than the reruns that start before it on workers that could take it.
    place: int
    seconds: float


class _Key(NamedTuple):
    precedence: int
    requester: str
    route: str


class _Queue:
    def __init__(self, waiting: Iterable[Waiting]) -> None:
        # Each list ends with the rerun that goes first.
        self._reruns: dict[_Key, list[Waiting]] = defaultdict(list)
        for rerun in sorted(waiting, key=_own_order, reverse=True):
            self._reruns[_Key(rerun.precedence, rerun.requester, rerun.route)].append(rerun)
        self._since = {key: min(r.since for r in some) for key, some in self._reruns.items()}
        self._clock = count(max(self._since.values(), default=0) + 1)

    def take(self, can_run: Callable[[str], bool]) -> Waiting | None:
        keys = [key for key in self._reruns if can_run(key.route)]
        if not keys:
            return None
        due = min(keys, key=lambda key: (-key.precedence, self._since[key], key.requester))
        theirs = [key for key in keys if key.requester == due.requester]
        self._since |= dict.fromkeys(theirs, next(self._clock))
        best = min(theirs, key=lambda key: _own_order(self._reruns[key][-1]))
        rerun = self._reruns[best].pop()
        if not self._reruns[best]:
            del self._reruns[best]
        return rerun


def _own_order(rerun: Waiting) -> tuple[int, int, UUID]:
    return -rerun.precedence, -rerun.priority, rerun.id


def order_on(machine: Machine, waiting: Iterable[Waiting]) -> Iterator[Waiting]:
    """As workers of this kind would take them, if no other kind took any."""
    return iter(partial(_Queue(waiting).take, cache(partial(serves, machine))), None)


def unserved(waiting: Sequence[Waiting], machines: Iterable[Machine]) -> list[Waiting]:
    kinds, routes = set(machines), {rerun.route for rerun in waiting}
    served = {route for route in routes if any(serves(machine, route) for machine in kinds)}
    return [rerun for rerun in waiting if rerun.route not in served]


def order_once_attached(route: str, waiting: Iterable[Waiting]) -> Iterator[Waiting]:
    """As a worker would take them that came for this route, which none serves now."""
    rivals = _Queue(rerun for rerun in waiting if may_share_workers(route, rerun.route))
    return iter(partial(rivals.take, lambda _: True), None)


def notices(waiting: Sequence[Waiting], machines: Iterable[Machine]) -> dict[str, list[UUID]]:
    """The notices to send under each slug, in order.

    One that no worker can take is sent under its route, where an autoscaler sees it.
    """
    kinds = set(machines)
    noticed = {stream_of(k, kinds): [rerun.id for rerun in order_on(k, waiting)] for k in kinds}
    by_route: dict[str, list[Waiting]] = defaultdict(list)
    for rerun in unserved(waiting, kinds):
        by_route[rerun.route].append(rerun)
    for route, reruns in by_route.items():
        noticed.setdefault(route, [rerun.id for rerun in order_once_attached(route, reruns)])
    return {slug: ids for slug, ids in noticed.items() if ids}


def forecast(
    waiting: Iterable[Waiting],
    workers: Sequence[tuple[float, Machine]],
    duration: Callable[[Machine, str | None], float],
) -> Iterator[Start]:
    """Play the queue out. Each worker comes with the seconds until it is free."""
    queue, can_run = _Queue(waiting), cache(serves)
    free = sorted((seconds, number) for number, (seconds, _) in enumerate(workers))
    taken = Counter[Machine]()
    while free:
        now, number = heapq.heappop(free)
        machine = workers[number][1]
        if rerun := queue.take(partial(can_run, machine)):
            taken[machine] += 1
            place = sum(n for kind, n in taken.items() if can_run(kind, rerun.route))
            yield Start(rerun, place, now)
            heapq.heappush(free, (now + duration(machine, rerun.operation), number))
