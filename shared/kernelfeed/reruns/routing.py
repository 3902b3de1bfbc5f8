"""Which workers may take a rerun. A *route* is the slug of the hardware that it asks for."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple
from uuid import UUID

from kernelfeed.manifests import names

ANY = "any"
# Drivers add these to a product's name, and leaderboards leave them out.
_VARIANT = re.compile(r"\d+gb|hbm\d?e?|sxm\d?")


class Machine(NamedTuple):
    """What routing knows of a worker."""

    slug: str
    gpu: bool


def hardware_slug(product: str) -> str:
    """`NVIDIA H100 80GB HBM3` and `NVIDIA H100` are both `nvidia-h100`."""
    words = names.kebab(product).split("-")
    return "-".join(word for word in words if not _VARIANT.fullmatch(word))


def route_to(hardware: str | None) -> str:
    """Empty if the name has nothing to go by."""
    return ANY if hardware is None else hardware_slug(names.hardware(hardware.upper()).product)


def serves(machine: Machine, route: str) -> bool:
    if route in (ANY, "cpu", "gpu", "cuda"):
        return route == ANY or machine.gpu == (route != "cpu")
    # `l4` finds `nvidia-l4`, but `nvidia-h100` does not find `nvidia-h100-pcie`.
    return machine.slug == route or machine.slug.endswith(f"-{route}")


def same_product(claimed: str, measured: str) -> bool:
    """A claim that names a variant, such as 40 GB or 80 GB, needs that very variant."""
    return names.kebab(claimed) in (names.kebab(measured), hardware_slug(measured))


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
