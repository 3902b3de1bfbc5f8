"""Lists of runs, filtered and searched.

Left to itself, Postgres walks all runs from the newest and tests each, which is slow whenever those
that match are old. So we name the partitions or the authors that can match, and merge their newest.
"""

from dataclasses import dataclass
from datetime import UTC
from typing import Any
from uuid import UUID

from kernelfeed.catalog import gpus
from kernelfeed.catalog.references import find_group_id
from kernelfeed.catalog.runs import run_from_row
from kernelfeed.infra.cursors import decode_cursor, page_of
from kernelfeed.infra.database import Executor, Row, load_queries
from kernelfeed.models.base import Page
from kernelfeed.models.runs import Run, RunFilter

SQL = load_queries(__file__)
SEARCH_WORDS = 8
Term = tuple[str, Any]
Terms = list[Term]

_LAST_PART = "lower(split_part(external_id, '/', -1))"
# What each filter means. `{0}` stands for a placeholder: values never enter the text of a query.
_CONDITIONS = {
    "source": "source = {0}",
    "operation": "operation = {0}",
    "group": "group_id = {0}",
    "gpu": "gpu = ANY({0})",
    "author": "author = {0}",
    "evidence": "evidence = {0}",
    "flag": "flags <> '{{}}' AND flags @> ARRAY[{0}::text]",
    "since": "observed_at >= {0}",
    "max_rank": "rank <= {0}",
    "external_id": (
        f"external_id = {{0}} AND {_LAST_PART} = lower(split_part({{0}}, '/', -1) COLLATE \"C\")"
    ),
    "word": (
        "(strpos(lower(concat_ws(' ', operation, gpu, author) COLLATE \"default\"), {0}) > 0"
        f" OR {_LAST_PART} = split_part({{0}}, '/', -1))"
    ),
    "before": "id < {0}",
    # These only narrow a search down. `IS TRUE` keeps Postgres from turning to another index.
    "last_parts": f"{_LAST_PART} = ANY({{0}})",
    "authors": "(author = ANY({0})) IS TRUE",
    "authors_by_index": "author = ANY({0})",
    "partitions": "(partition_id = ANY({0})) IS TRUE",
    "below_ceiling": "eligible = {0} AND value < chosen.ceiling",
}
_OF_A_PARTITION = ("source", "operation", "group", "gpu")
_BEFORE_EVERY_ID, _AFTER_EVERY_ID = UUID(int=0), UUID(int=2**128 - 1)
_FIRST_KEYS = 4
# Fetching and ranking this many runs costs well under one pass over an index of a million.
_FEW = 3000
# The same holds for this many ranks of each of some hundred groups.
_FEW_RANKS = 30


async def list_runs(
    database: Executor, wanted: RunFilter, limit: int, cursor: str | None
) -> Page[Run]:
    """Newest first, live or not."""
    given = {name: getattr(wanted, name) for name in RunFilter.model_fields}
    words = (given.pop("q") or "").lower().replace("_", " ").split()[:SEARCH_WORDS]
    if wanted.group is not None:
        given["group"] = await find_group_id(database, wanted.group)
    if wanted.gpu is not None:
        products = [row["gpu"] for row in await database.fetch(SQL["gpus"])]
        given["gpu"] = [product for product in products if gpus.matches(wanted.gpu, product)]
    if wanted.since and not wanted.since.tzinfo:
        given["since"] = wanted.since.replace(tzinfo=UTC)
    given["before"] = decode_cursor(cursor, UUID)
    given = {name: value for name, value in given.items() if value is not None}
    ids = await _Search(database, given, words, limit + 1).ids()
    rows = await database.fetch(SQL["by_ids"], sorted(set(ids), reverse=True)[: limit + 1])
    return page_of([run_from_row(row) for row in rows], limit, lambda run: run.id)


@dataclass(frozen=True)
class _Search:
    database: Executor
    given: dict[str, Any]
    words: list[str]
    limit: int

    async def ids(self) -> list[UUID]:
        """Of runs that match, the newest among them."""
        if await self._an_index_leaves_few():
            return await self._among_few()
        if not self.words and self.given.keys() <= {"before", "evidence"}:
            return await self._ids("among_all", list(self.given.items()))
        found = []
        if self.words:
            last_parts = [word.rpartition("/")[2] for word in self.words]
            found += await self._among_few(("last_parts", last_parts))
        for partitions in await self._fetch(
            "partitions", self._terms(*_OF_A_PARTITION), self.words
        ):
            found += await self._on(partitions)
        return found

    async def _an_index_leaves_few(self) -> bool:
        if (
            self.given.keys() & {"external_id", "flag"}
            or self.given.get("evidence", "reported") != "reported"
        ):
            return True
        return "since" in self.given and await self._leaves_few(("since", self.given["since"]))

    async def _leaves_few(self, term: Term) -> bool:
        (counted,) = await self._fetch("count_up_to", [term], _FEW)
        return bool(counted["count"] < _FEW)

    async def _among_few(self, *narrowing: Term) -> list[UUID]:
        words = (("word", word) for word in self.words)
        return await self._ids("among_few", [*narrowing, *self.given.items(), *words])

    async def _on(self, partitions: Row) -> list[UUID]:
        """The words that these partitions lack must be in the author's name."""
        terms, max_rank = self._terms("since", "evidence"), self.given.get("max_rank")
        if partitions["lacking"] or "author" in self.given:
            (authors,) = await self._fetch("authors", self._terms("author"), partitions["lacking"])
            if not authors["names"]:
                return []
            if authors["share"] < partitions["share"] and not max_rank:
                terms.append(("partitions", partitions["ids"]))
                return await self._merged("by_author", terms, authors["names"])
            theirs = ("authors_by_index", authors["names"])
            if max_rank and max_rank > _FEW_RANKS and await self._leaves_few(theirs):
                return await self._among_few(theirs, ("partitions", partitions["ids"]))
            terms.append(("authors", authors["names"]))
        if max_rank:
            terms.append(("below_ceiling", True))
        query = "by_rank" if max_rank and max_rank <= _FEW_RANKS else "by_partition"
        return await self._merged(query, terms, partitions["ids"], max_rank)

    async def _merged(self, query: str, terms: Terms, keys: list[Any], *more: Any) -> list[UUID]:
        """The newest runs of these partitions or authors, in growing batches.

        Once a page is full, the rest need only what is newer.
        """
        found: list[UUID] = []
        before, size = self.given.get("before", _AFTER_EVERY_ID), _FIRST_KEYS
        while keys:
            some, keys, size = keys[:size], keys[size:], size * 4
            after = found[-1] if len(found) == self.limit else _BEFORE_EVERY_ID
            found += await self._ids(query, terms, some, after, before, *more)
            found = sorted(found, reverse=True)[: self.limit]
        return found

    def _terms(self, *names: str) -> Terms:
        return [(name, self.given[name]) for name in names if name in self.given]

    async def _ids(self, query: str, terms: Terms, *arguments: Any) -> list[UUID]:
        return [row["id"] for row in await self._fetch(query, terms, self.limit, *arguments)]

    async def _fetch(self, query: str, terms: Terms, *arguments: Any) -> list[Row]:
        numbered = enumerate(terms, start=len(arguments) + 1)
        where = " AND ".join(_CONDITIONS[name].format(f"${n}") for n, (name, _) in numbered)
        return await self.database.fetch(
            SQL[query].format(where=where or "true"), *arguments, *(value for _, value in terms)
        )
