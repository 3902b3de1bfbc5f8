"""Which workers may take a rerun. A *route* is the slug of the hardware that it asks for."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple
from uuid import UUID

from kernelfeed.catalog.gpus import hardware_slug, matches

ANY = "any"


class Machine(NamedTuple):
    """What routing knows of a worker."""

    slug: str
    gpu: bool


def route_to(hardware: str | None) -> str:
    """Empty if the name has nothing to go by."""
    return ANY if hardware is None else hardware_slug(hardware)


def serves(machine: Machine, route: str) -> bool:
    if route in (ANY, "cpu", "gpu", "cuda"):
        return route == ANY or machine.gpu == (route != "cpu")
    return matches(route, machine.slug)


def notices(
    queued: Iterable[tuple[UUID, str]], machines: Sequence[Machine]
) -> dict[str, list[UUID]]:
    """From reruns and their routes to the notices to send under each slug, in the same order.

    One that no worker can take is sent under its route, where an autoscaler sees it.
    """
    noticed: dict[str, list[UUID]] = defaultdict(list)
    for rerun_id, route in queued:
        for slug in {machine.slug for machine in machines if serves(machine, route)} or {route}:
            noticed[slug].append(rerun_id)
    return dict(noticed)


def waiting_reason(hardware: str | None, machines: Sequence[Machine]) -> str:
    route = route_to(hardware)
    which = "worker" if route == ANY else f"worker with {hardware}"
    if any(serves(machine, route) for machine in machines):
        return f"It waits for its turn on a {which}."
    return f"No {which} is attached. It waits until one is."
