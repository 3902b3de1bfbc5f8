"""Which workers may take a rerun. A *route* is the slug of the hardware that it asks for.

While it waits, its route also has the packages that it needs, as in `b200+nvcc+triton`, if a worker
that has them is attached. If none is, any worker takes it, and says what it lacks.
"""

import re
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from kernelfeed.catalog.gpus import CPU, hardware_slug, matches
from kernelfeed.problems.bundle import Bundle
from kernelfeed.problems.languages import language_of, needs_of

ANY = "any"
_ANY_GPU = {"gpu", "cuda"}
# Among a job's needs, though it is no package.
_GPU = "gpu"
_NAMES_CUDA = re.compile(r"""device\s*=\s*["']cuda["']\s*[,)]|\.cuda\(\)""")


class Machine(NamedTuple):
    """What routing knows of a worker."""

    slug: str
    gpu: bool
    installed: tuple[str, ...] = ()

    @property
    def kind(self) -> str:
        return "+".join((self.slug, *self.installed))

    def has(self, needs: Iterable[str]) -> bool:
        return all(self.gpu if need == _GPU else need in self.installed for need in needs)


def stream_of(machine: Machine, attached: Collection[Machine]) -> str:
    """Workers of one hardware share a stream, unless they differ in what they can run."""
    differ = any(other.slug == machine.slug and other != machine for other in attached)
    return machine.kind if differ else machine.slug


def needs_of_job(bundle: Bundle) -> list[str]:
    needs = set(needs_of(bundle.solution))
    texts = [bundle.definition.reference or "", *(s.content for s in bundle.solution.sources)]
    on_gpu = language_of(bundle.solution) not in ("pytorch", "cpp") or "nvcc" in needs
    return sorted(needs | {_GPU} if on_gpu or any(map(_NAMES_CUDA.search, texts)) else needs)


def with_needs(route: str, needs: Sequence[str], attached: Iterable[Machine]) -> str:
    """Failing a GPU with its packages, a CPU with them can still build it, or check it."""
    serving = [machine for machine in attached if serves(machine, route)]
    for wanted in (needs, [need for need in needs if need != _GPU]):
        if any(machine.has(wanted) for machine in serving):
            return "+".join((route, *wanted))
    return route


def hardware_of(route: str) -> str:
    return route.partition("+")[0]


def route_to(hardware: str | None) -> str:
    """Empty if the name has nothing to go by."""
    return ANY if hardware is None else hardware_slug(hardware)


def serves(machine: Machine, route: str) -> bool:
    route, *needs = route.split("+")
    if not machine.has(needs):
        return False
    if route in (ANY, CPU, *_ANY_GPU):
        return route == ANY or machine.gpu == (route != CPU)
    return matches(route, machine.slug)


def may_share_workers(route: str, other: str) -> bool:
    """Whether a worker that comes for one would take the other, as far as their names tell."""
    both = {hardware_of(route), hardware_of(other)}
    return len(both) == 1 or ANY in both or (CPU not in both and bool(both & _ANY_GPU))


def waiting_reason(hardware: str | None, machines: Sequence[Machine]) -> str:
    route = route_to(hardware)
    which = "worker" if route == ANY else f"worker with {hardware}"
    if any(serves(machine, route) for machine in machines):
        return f"It waits for its turn on a {which}."
    return f"No {which} is attached. It waits until one is."
