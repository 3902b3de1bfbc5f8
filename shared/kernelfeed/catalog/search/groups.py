"""Groups as a question sees them. What their manifests say never changes, so it is kept at hand."""

from collections import OrderedDict
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Generic, NamedTuple, TypeVar

import orjson

from kernelfeed.catalog.search import cases
from kernelfeed.catalog.search.cases import Environment, Mismatch, Signature, Sizes, Spec, Workload
from kernelfeed.catalog.search.names import Names
from kernelfeed.catalog.search.question import Term
from kernelfeed.catalog.search.vocabulary import joined
from kernelfeed.infra.database import Executor, load_queries

SQL = load_queries(__file__)
T = TypeVar("T")
_KEPT = 10_000


class Candidate(NamedTuple):
    """A group, under one source and one name for its operation."""

    partition: int
    id: int
    key: str
    operation: str
    source: str
    size: int
    signature: str
    workload: str
    environment: str


class _Specs(Generic[T]):
    """By digest, the latest that were read."""

    def __init__(self, convert: Callable[[Spec], T]) -> None:
        self._convert, self._kept = convert, OrderedDict[str, T]()

    async def load(self, database: Executor, digests: Iterable[str]) -> dict[str, T]:
        wanted = set(digests)
        found = {digest: self._kept[digest] for digest in wanted if digest in self._kept}
        if missing := wanted - found.keys():
            for digest, body in await database.fetch(SQL["manifests"], list(missing)):
                found[digest] = self._kept[digest] = self._convert(orjson.loads(body)["spec"])
            while len(self._kept) > _KEPT:
                self._kept.popitem(last=False)
        return found


SIGNATURES, WORKLOADS = _Specs(Signature.of), _Specs(Workload.of)
_ENVIRONMENTS = _Specs(Environment.of)


class Matcher:
    """Holds a question's terms against groups."""

    def __init__(self, operations: Iterable[Names]) -> None:
        self.names = {names.slug: names for names in operations}
        self.signatures: dict[str, Signature] = {}
        self.workloads: dict[str, Workload] = {}
        self.environments: dict[str, Environment] = {}

    async def load(
        self, database: Executor, groups: Collection[Candidate], terms: Sequence[Term]
    ) -> None:
        self.signatures = await SIGNATURES.load(database, (group.signature for group in groups))
        self.environments = await _ENVIRONMENTS.load(
            database, (group.environment for group in groups)
        )
        if any(term.field in cases.SIZE_FIELDS for term in terms):
            self.workloads = await WORKLOADS.load(database, (group.workload for group in groups))

    def mismatches(
        self, groups: Iterable[Candidate], terms: Sequence[Term]
    ) -> list[list[Mismatch]]:
        """For each group, in all that its runs share."""
        environments = {
            digest: each.mismatches(terms) for digest, each in self.environments.items()
        }
        sources = [term.value for term in terms if term.field == "from"]
        has_sizes = any(term.field in cases.SIZE_FIELDS for term in terms)
        types: dict[tuple[str, str], list[Mismatch]] = {}
        sizes: dict[tuple[str, str, tuple[str, ...]], Sizes] = {}
        workloads: dict[tuple[str, str], list[Mismatch]] = {}
        found = []
        for group in groups:
            names, signature = self.names[group.operation], self.signatures[group.signature]
            if (operation := (group.operation, group.signature)) not in types:
                types[operation] = cases.type_mismatches(terms, names, signature)
            if (case := (group.operation, group.workload)) not in workloads and has_sizes:
                signature = signature.with_axes_of(workload := self.workloads[group.workload])
                if (axes := (*operation, signature.variables)) not in sizes:
                    sizes[axes] = Sizes(terms, names, signature)
                workloads[case] = sizes[axes].mismatches(workload)
            of_types, of_sizes = types[operation], workloads.get(case, ())
            of_source = [
                Mismatch("from", source, group.source, cases.CONDITION)
                for source in sources
                if not joined(group.source).startswith(source)
            ]
            found.append([*environments[group.environment], *of_types, *of_sizes, *of_source])
        return found
