"""Lists of runs: filtered, searched and sorted.

Left to itself, Postgres walks all runs in the list's order and tests each, which is slow whenever
those that match lie far down. So we name the partitions or the authors that can match.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC
from typing import Annotated, Any
from uuid import UUID

from pydantic import AwareDatetime, Field, FiniteFloat

from kernelfeed.catalog import gpus
from kernelfeed.catalog.authors import author_key
from kernelfeed.catalog.reads.code import readers_of
from kernelfeed.catalog.reads.directory import directory_of
from kernelfeed.catalog.references import find_group_id
from kernelfeed.catalog.runs import runs_by_id
from kernelfeed.catalog.search import filters
from kernelfeed.catalog.search.filters import Filter
from kernelfeed.catalog.search.selection import Selection, select
from kernelfeed.infra.cursors import Int32, decode_cursor, page_of
from kernelfeed.infra.database import Executor, load_queries
from kernelfeed.models.base import Page
from kernelfeed.models.keys import ApiKey
from kernelfeed.models.runs import Run, RunFilter, RunOrder
from kernelfeed.sources.registry import slug_of

SQL = load_queries(__file__)
# Where a run stands in a list. It ends with the run's id.
_Place = tuple[Any, ...]
_PLACES: dict[RunOrder, Any] = {
    "published": UUID,
    "newest": tuple[AwareDatetime, UUID],
    "oldest": tuple[AwareDatetime, UUID],
    "fastest": tuple[FiniteFloat, UUID],
    "rank": tuple[Annotated[Int32, Field(ge=1)], Annotated[int, Field(le=0, gt=-(2**31))], UUID],
}
_OF_A_PARTITION = ("source", "operation", "group", "gpu")
_BEFORE_EVERY_ID, _AFTER_EVERY_ID = UUID(int=0), UUID(int=2**128 - 1)
_FIRST_KEYS = 4
# Fetching and ranking this many runs costs well under one pass over an index of a million.
_FEW = 3000
# The same holds for this many ranks of each of some hundred groups.
_FEW_RANKS = 30


async def list_runs(
    database: Executor,
    wanted: RunFilter,
    limit: int,
    cursor: str | None,
    reader: ApiKey | None = None,
) -> Page[Run]:
    given = await _given(database, wanted, reader)
    order, after = wanted.sort, decode_cursor(cursor, _PLACES[wanted.sort])
    of_partitions = [(name, given.pop(name)) for name in _OF_A_PARTITION if name in given]
    selection = None
    if (
        wanted.q
        or of_partitions
        or given not in ({}, {"evidence": "reported"})
        or order in ("fastest", "rank")
    ):
        selection = await select(database, wanted.q or "", of_partitions, reader)
    search = _Search(database, given, selection, order, after, limit + 1)
    places = sorted(set(await search.places()), reverse=order in ("published", "newest"))
    by_id = {place[-1]: place for place in places[: limit + 1]}
    runs = await runs_by_id(database, by_id)
    return page_of(
        [runs[run_id] for run_id in by_id if run_id in runs],
        limit,
        lambda run: run.id if order == "published" else by_id[run.id],
    )


async def with_code(database: Executor, runs: Sequence[Run], reader: ApiKey | None) -> set[UUID]:
    """Those of these runs that the filter `code` would keep."""
    ids, wanted = [run.id for run in runs], [("code", readers_of(reader))]
    return {row["id"] for row in await filters.fetch(database, SQL["with_code"], ids, where=wanted)}


async def _given(database: Executor, wanted: RunFilter, reader: ApiKey | None) -> dict[str, Any]:
    given = {
        name: value
        for name, value in wanted
        if name in RunFilter.model_fields and value is not None
    }
    if wanted.source is not None:
        given["source"] = [wanted.source, slug_of(wanted.source)]
    if wanted.group is not None:
        given["group"] = await find_group_id(database, wanted.group)
    if wanted.gpu is not None:
        products = (await directory_of(database)).gpus
        given["gpu"] = [product for product in products if gpus.matches(wanted.gpu, product)]
    if wanted.author is not None:
        given["author"] = author_key(wanted.author)
    if wanted.since and not wanted.since.tzinfo:
        given["since"] = wanted.since.replace(tzinfo=UTC)
    if wanted.code is not None:
        del given["code"]
        given["code" if wanted.code else "no_code"] = readers_of(reader)
    return {name: value for name, value in given.items() if name not in ("q", "sort")}


@dataclass(frozen=True)
class _Search:
    database: Executor
    # The filters on runs themselves.
    given: dict[str, Any]
    # None stands for every partition.
    selection: Selection | None
    order: RunOrder
    after: Any
    limit: int

    async def places(self) -> list[_Place]:
        """Of runs that match, the first among them."""
        if self.selection is None:
            return await self._fetch("among_all", self._filters("evidence"))
        if not self.selection.partitions:
            return []
        if await self._an_index_leaves_few(self.selection):
            return await self._among_few(self.selection)
        found = []
        if last_parts := [clause.last_part for clause in self.selection.clauses]:
            found += await self._among_few(self.selection, ("last_parts", last_parts))
        for partitions, authors in self.selection.by_authors():
            found += await self._on(self.selection, partitions, authors)
        return found

    async def _an_index_leaves_few(self, selection: Selection) -> bool:
        if "external_id" in self.given or self.given.get("evidence", "reported") != "reported":
            return True
        indexed = [
            f
            for f in (*self._filters("since", "code", "flag"), *selection.of_runs)
            if f[0] != "unlicensed"
        ]
        return any([await self._leaves_few(each) for each in indexed])

    async def _leaves_few(self, only: Filter) -> bool:
        (counted,) = await filters.fetch(self.database, SQL["count_up_to"], _FEW, where=[only])
        return bool(counted["count"] < _FEW)

    async def _among_few(self, selection: Selection, *narrowing: Filter) -> list[_Place]:
        words = (("word", list(c.partitions), c.authors, c.last_part) for c in selection.clauses)
        partitions = ("partitions", [group.partition for group in selection.partitions])
        where = [*narrowing, partitions, *self.given.items(), *selection.of_runs, *words]
        return await self._fetch("among_few", where)

    async def _on(
        self, selection: Selection, partitions: list[int], authors: list[str] | None
    ) -> list[_Place]:
        """The words that these partitions lack are in these authors' names."""
        where = [*self._filters("since", "evidence", "flag", "code", "no_code"), *selection.of_runs]
        max_rank = self.given.get("max_rank")
        if authors is not None or "author" in self.given:
            chosen = [*self._filters("author"), *([("authors", authors)] if authors else [])]
            (found,) = await filters.fetch(self.database, SQL["authors"], where=chosen)
            if not (authors := found["names"]):
                return []
            is_fewer = found["share"] < len(partitions) / found["partitions"]
            if is_fewer and not max_rank and self.order == "published":
                return await self._merged(
                    "by_author", [*where, ("partitions", partitions)], authors
                )
            theirs = ("authors_by_index", authors)
            is_deep = self.order != "published" or (max_rank or 0) > _FEW_RANKS
            if is_deep and await self._leaves_few(theirs):
                return await self._among_few(selection, theirs, ("partitions", partitions))
            where.append(("authors", authors))
        if self.order == "rank":
            return await self._by_rank(selection, where, partitions)
        if self.order == "fastest":
            place = self.after or (0, _BEFORE_EVERY_ID)
            return await self._fetch("fastest", where, partitions, max_rank, *place)
        if self.order == "published":
            query = "by_rank" if max_rank and max_rank <= _FEW_RANKS else "by_partition"
            ceiling = [("below_ceiling",)] if max_rank else []
            return await self._merged(query, [*where, *ceiling], partitions, max_rank)
        if max_rank:
            return await self._fetch("within_ranks", where, partitions, 1, max_rank)
        return await self._fetch("among_all", [*where, ("partitions_by_index", partitions)])

    async def _by_rank(
        self, selection: Selection, where: Sequence[Filter], partitions: list[int]
    ) -> list[_Place]:
        """A growing span of ranks of every group, until a page is full."""
        found: list[_Place] = []
        lowest = max(group.size for group in selection.partitions)
        lowest = min(lowest, self.given.get("max_rank", lowest))
        first, span = self.after[0] if self.after else 1, 1
        while len(found) < self.limit and first <= lowest:
            last = min(first + span - 1, lowest)
            found += await self._fetch("within_ranks", where, partitions, first, last)
            first, span = last + 1, span * 4
        return found

    async def _merged(
        self, query: str, where: Sequence[Filter], keys: list[Any], *more: Any
    ) -> list[_Place]:
        """The latest runs of these partitions or authors, in growing batches.

        Once a page is full, the rest need only what is later.
        """
        found: list[_Place] = []
        before, size = self.after or _AFTER_EVERY_ID, _FIRST_KEYS
        while keys:
            some, keys, size = keys[:size], keys[size:], size * 4
            after = found[-1][0] if len(found) == self.limit else _BEFORE_EVERY_ID
            found += await self._fetch(query, where, some, after, before, *more)
            found = sorted(found, reverse=True)[: self.limit]
        return found

    def _filters(self, *names: str) -> list[Filter]:
        return [(name, self.given[name]) for name in names if name in self.given]

    async def _fetch(self, query: str, where: Sequence[Filter], *arguments: Any) -> list[_Place]:
        columns, direction = filters.ORDERS[self.order]
        text = SQL[query].replace("{place}", ", ".join(columns))
        text = text.replace("{order}", ", ".join(f"{column} {direction}" for column in columns))
        text = text.replace("{nanoseconds}", filters.NANOSECONDS_IN_A_UNIT)
        after: list[Filter] = {"fastest": [("timed",)], "rank": [("ranked",)]}.get(self.order, [])
        if self.after:
            place = [self.after] if self.order == "published" else self.after
            after.append((f"after_{self.order}", *place))
        clauses = {"where": where, "after": after} if "{after}" in text else {"where": where}
        return list(
            map(tuple, await filters.fetch(self.database, text, self.limit, *arguments, **clauses))
        )
