"""What the words of `q` select on a list. Unlike the resolver, it never passes over a word."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from kernelfeed.catalog.authors import author_key
from kernelfeed.catalog.reads.directory import directory_of
from kernelfeed.catalog.search import filters
from kernelfeed.catalog.search.cases import SIZE_FIELDS
from kernelfeed.catalog.search.filters import Filter
from kernelfeed.catalog.search.fits import OF_A_NAME, has_term
from kernelfeed.catalog.search.groups import Candidate, Matcher
from kernelfeed.catalog.search.interpretation import authors_with, interpret, named_operation
from kernelfeed.catalog.search.names import Names, names_of
from kernelfeed.catalog.search.pasted import pasted_in
from kernelfeed.catalog.search.question import FILLER, MAX_QUESTION, Term
from kernelfeed.errors import ConflictError, InvalidError, NotFoundError
from kernelfeed.infra.database import Executor, load_queries
from kernelfeed.models.keys import ApiKey
from kernelfeed.text import storable

SQL = load_queries(__file__)
# These are never taken for a part of another name: `b200` is no GB200.
_WHOLE = ("gpu", "op", "family")


class Clause(NamedTuple):
    """A stretch of `q`. A run meets it by its partition, by its author, or by its source's id."""

    typed: str
    partitions: set[int]
    authors: list[str]

    @property
    def last_part(self) -> str:
        return self.typed.rpartition("/")[2]


@dataclass
class Selection:
    # Those that pass the other filters.
    partitions: list[Candidate]
    clauses: list[Clause] = field(default_factory=list)
    of_runs: list[Filter] = field(default_factory=list)
    # Those that match by their names alone, with runs or without.
    operations: set[str] = field(default_factory=set)

    def add(self, clause: Clause, terms: Sequence[Term]) -> None:
        """One that can be neither an author nor an id spares the next the other partitions."""
        if clause.authors or not clause.partitions or not terms or _has_sizes(terms):
            self.clauses.append(clause)
        else:
            self.partitions = [g for g in self.partitions if g.partition in clause.partitions]

    def by_authors(self) -> list[tuple[list[int], list[str] | None]]:
        """Partitions, newest first, each set with the authors who make up for what it lacks."""
        lacking = defaultdict(list)
        for group in self.partitions:
            unmet = (n for n, c in enumerate(self.clauses) if group.partition not in c.partitions)
            lacking[tuple(unmet)].append(group.partition)
        found: list[tuple[list[int], list[str] | None]] = []
        for places, ids in lacking.items():
            if not places:
                found.append((ids, None))
            elif authors := set.intersection(*(set(self.clauses[n].authors) for n in places)):
                found.append((ids, sorted(authors)))
        return found


async def select(
    database: Executor, q: str, where: Sequence[Filter], reader: ApiKey | None = None
) -> Selection:
    rows = await filters.fetch(database, SQL["partitions"], where=where)
    selection = Selection(list(map(Candidate._make, rows)))
    if not (q := author_key(storable(q))[:MAX_QUESTION]):
        return selection
    try:
        pasted = await pasted_in(database, q)
    except (NotFoundError, ConflictError):
        return Selection([])
    if pasted.group_id is not None:
        groups = [group for group in selection.partitions if group.id == pasted.group_id]
        return Selection(groups, of_runs=[("run", pasted.run_id)] if pasted.run_id else [])

    stretches = await _stretches(database, pasted.question.strip() or q)
    asked = [term for terms in stretches.values() for term in terms]
    parts = {*stretches, *(term.value for term in asked if term.field == "author")}
    authors = await authors_with(database, parts)
    matcher = Matcher(names_of(*row) for row in await database.fetch(SQL["operations"], None))
    selection.operations = set(matcher.names)
    for typed, terms in sorted(stretches.items(), key=lambda stretch: _has_sizes(stretch[1])):
        of_runs = [term for term in terms if term.field in (*filters.OF_A_RUN, "author")]
        for term in of_runs:
            named = term._replace(value=authors[term.value]) if term.field == "author" else term
            selection.of_runs += filters.filters_for(named, reader)
        if terms and terms == of_runs:
            continue
        is_whole = len(terms) == 1 and terms[0].field in _WHOLE
        part = "" if is_whole else typed.replace("_", "-")
        shared = [term for term in terms if term not in of_runs]
        await matcher.load(database, selection.partitions, shared)
        partitions = _meeting(shared, part, selection.partitions, matcher)
        selection.add(Clause(typed, partitions, [] if is_whole else authors[typed]), shared)
        selection.operations &= {
            slug for slug, names in matcher.names.items() if _is_named(shared, part, names)
        }
    return selection


def _has_sizes(terms: Sequence[Term]) -> bool:
    return any(term.field in SIZE_FIELDS for term in terms)


async def _stretches(database: Executor, q: str) -> dict[str, list[Term]]:
    """The terms, by the words that gave them. Words with none stand only for themselves."""
    stretches: dict[str, list[Term]] = defaultdict(list)
    # An author's name may be anything: "MIT HAN Lab", "best", "x:y".
    is_a_name = q in map(author_key, (await authors_with(database, [q]))[q])
    with suppress(InvalidError):
        parsed = await interpret(database, q, await directory_of(database))
        terms = parsed.terms
        if parsed.values("op") and (named := named_operation(parsed)):
            terms = [Term("op", named[0].slug, f"op:{named[0].slug}"), *named[1]]
        for term in terms:
            if term.field != FILLER and not (is_a_name and term.field in filters.OF_A_RUN):
                stretches[term.typed].append(term)
    return stretches or {word: [] for word in q.split()}


def _meeting(
    terms: Sequence[Term], part: str, groups: Sequence[Candidate], matcher: Matcher
) -> set[int]:
    """The partitions that meet these terms, or have what was typed in their names."""
    naming = [term for term in terms if term.field in (*OF_A_NAME, "op")]
    slugs = {slug for slug, names in matcher.names.items() if _is_named(naming, "", names)}
    found = [g for g in groups if terms and (not naming or g.operation in slugs)]
    if len(naming) < len(terms):
        found = [g for g, no in zip(found, matcher.mismatches(found, terms), strict=True) if not no]
    if part:
        on = {digest for digest, each in matcher.environments.items() if part in each.gpu.lower()}
        found += [group for group in groups if part in group.operation or group.environment in on]
    return {group.partition for group in found}


def _is_named(terms: Sequence[Term], part: str, names: Names) -> bool:
    if part and part in f"{names.slug} {names.family}":
        return True
    return bool(terms) and all(has_term(names, term.field, term.value) for term in terms)


async def operations_matching(database: Executor, q: str | None) -> set[str] | None:
    """Their slugs, or None for all."""
    if not (q or "").strip():
        return None
    selection = await select(database, q or "", [])
    met = {each for ids, authors in selection.by_authors() if authors is None for each in ids}
    groups = [group for group in selection.partitions if group.partition in met]
    if not selection.of_runs:
        return selection.operations | {group.operation for group in groups}
    ids = [group.id for group in groups]
    having = {
        row["id"]
        for row in await filters.fetch(database, SQL["having"], ids, where=selection.of_runs)
    }
    return {group.operation for group in groups if group.id in having}
