"""Which workers may take a rerun. A *route* is the slug of the hardware that it asks for."""

from collections.abc import Sequence
from typing import NamedTuple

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


def may_share_workers(route: str, other: str) -> bool:
    """Whether a worker that comes for one would take the other, as far as their names tell."""
    both = {route, other}
    return len(both) == 1 or ANY in both or ("cpu" not in both and bool(both & {"gpu", "cuda"}))


def waiting_reason(hardware: str | None, machines: Sequence[Machine]) -> str:
    route = route_to(hardware)
    which = "worker" if route == ANY else f"worker with {hardware}"
    if any(serves(machine, route) for machine in machines):
        return f"It waits for its turn on a {which}."
    return f"No {which} is attached. It waits until one is."
