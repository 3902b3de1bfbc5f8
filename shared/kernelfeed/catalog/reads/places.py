"""First places: on one GPU, and those that an author has lost."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from kernelfeed.catalog import gpus
from kernelfeed.catalog.runs import runs_by_id
from kernelfeed.errors import NotFoundError
from kernelfeed.infra.database import Executor, load_queries
from kernelfeed.models.runs import Run
from kernelfeed.text import clip

SQL = load_queries(__file__)


@dataclass
class Gpu:
    """One model, however its sources spell it."""

    slug: str
    products: list[str]
    runs: int = 0
    groups: int = 0
    operations: int = 0

    @property
    def name(self) -> str:
        """With its vendor, and without a variant, if any spelling is."""
        return min(self.products, key=lambda product: (" " not in product, len(product)))


async def list_gpus(database: Executor) -> list[Gpu]:
    """Those with the most runs first."""
    found: dict[str, Gpu] = {}
    operations: dict[str, set[str]] = {}
    for product, runs, groups, slugs in await database.fetch(SQL["gpu_totals"]):
        slug = gpus.hardware_slug(product) or "unnamed"
        gpu = found.setdefault(slug, Gpu(slug, []))
        gpu.products.append(product)
        operations.setdefault(slug, set()).update(slugs)
        gpu.runs, gpu.groups = gpu.runs + runs, gpu.groups + groups
        gpu.operations = len(operations[slug])
    return sorted(found.values(), key=lambda gpu: (-gpu.runs, gpu.slug))


async def get_gpu(database: Executor, name: str) -> Gpu:
    """By its slug, or as people call it."""
    known = await list_gpus(database)
    found = [gpu for gpu in known if gpu.slug == name]
    found = found or [gpu for gpu in known if any(gpus.matches(name, p) for p in gpu.products)]
    if not found:
        raise NotFoundError("GPU_NOT_FOUND", f"No run is on a GPU called {clip(name, 100)!r}.")
    return found[0]


class Contest(NamedTuple):
    """An operation on a GPU."""

    operation: str
    groups: int
    # That of its largest group.
    leader: Run


async def contests_on(database: Executor, gpu: Gpu, limit: int, skip: int) -> list[Contest]:
    """The most contested first."""
    rows = await database.fetch(SQL["contests"], gpu.products, limit, skip)
    leaders = await runs_by_id(database, [row["leader_id"] for row in rows])
    return [Contest(row["operation"], row["groups"], leaders[row["leader_id"]]) for row in rows]


async def winners_on(database: Executor, gpu: Gpu, limit: int) -> Sequence[tuple[str, int]]:
    """Authors, by the groups of more than one run that they lead."""
    return [tuple(row) for row in await database.fetch(SQL["winners"], gpu.products, limit)]


class Lost(NamedTuple):
    record: Run
    beaten_by: Run


async def places_lost(database: Executor, author: str) -> list[Lost]:
    """Groups in which the author once held the record, and has no first place. Latest first."""
    rows = await database.fetch(SQL["places_lost"], author)
    runs = await runs_by_id(database, [run_id for row in rows for run_id in row])
    lost = [Lost(runs[record], runs[beaten_by]) for record, beaten_by in rows]
    return sorted(lost, key=lambda each: each.beaten_by.observed_at, reverse=True)
