"""The one resolver: from a question to the runs that answer it, or to a choice of operations."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import groupby
from typing import Any
from uuid import UUID

from kernelfeed.catalog.credits import credit_of
from kernelfeed.catalog.reads.code import codes_of, readers_of
from kernelfeed.catalog.reads.conditions import told_apart
from kernelfeed.catalog.reads.directory import Directory, directory_of
from kernelfeed.catalog.runs import run_from_row, runs_by_id
from kernelfeed.catalog.search import cases, filters, fits, summaries
from kernelfeed.catalog.search.cases import Mismatch, cost_of, distance
from kernelfeed.catalog.search.fits import Fit, Option
from kernelfeed.catalog.search.groups import SIGNATURES, WORKLOADS, Candidate, Matcher
from kernelfeed.catalog.search.interpretation import (
    Interpretation,
    authors_with,
    interpret,
    named_operation,
    whole_names,
    words_said,
)
from kernelfeed.catalog.search.names import Names
from kernelfeed.catalog.search.pasted import Pasted, pasted_in
from kernelfeed.catalog.search.question import FILLER, WORD, Term
from kernelfeed.catalog.search.vocabulary import canonical, joined, tokens_of
from kernelfeed.errors import InvalidError
from kernelfeed.infra.database import Executor, load_queries
from kernelfeed.models.code import Code
from kernelfeed.models.finding import Answer, Best, Choice, Difference, Found, Understood
from kernelfeed.models.keys import ApiKey
from kernelfeed.models.runs import Run
from kernelfeed.sources.registry import source_of

SQL = load_queries(__file__)
DEFAULT_GROUPS, MAX_GROUPS, MAX_CHOICES = 20, 100, 50
STALE_AFTER = timedelta(days=180)
# It stands for a run's own failings until the run is known.
_NO_SUCH_RUN = Mismatch("", None, None, cases.CONDITION)


async def find(
    database: Executor, question: str, reader: ApiKey | None = None, limit: int = DEFAULT_GROUPS
) -> Found:
    """`limit` is the number of groups to answer for."""
    if not question.strip():
        raise InvalidError("BAD_QUESTION", "Ask for a kernel, as in: fp8 gemm on MI300X.")
    directory = await directory_of(database)
    pasted = await pasted_in(database, question)
    resolver = _Resolver(database, directory, reader, Understood(question=question))
    if pasted.group_id is not None:
        return await resolver.about(pasted)
    return await resolver.resolve(await interpret(database, pasted.question, directory), limit)


@dataclass
class _Resolver:
    database: Executor
    directory: Directory
    reader: ApiKey | None
    understood: Understood
    # The terms that a run itself must meet.
    policy: Sequence[Term] = ()

    async def about(self, pasted: Pasted) -> Found:
        """A link or a digest names a run, or a group."""
        where = [("group", pasted.group_id)]
        *_, row = await filters.fetch(self.database, SQL["partitions"], where=where)
        fit, slug = Fit(Candidate(*row), [], 0), row["operation"]
        if pasted.run_id:
            run = (await runs_by_id(self.database, [pasted.run_id]))[pasted.run_id]
            slug, answers = run.operation, await self._answers([(fit, run, [])])
        else:
            answers = await self._answers_for([fit])
        self.understood.terms = [summaries.term_for(pasted, fit.group.key, answers)]
        return await self._found(slug, summaries.of_pasted(pasted, answers), answers=answers)

    async def resolve(self, parsed: Interpretation, limit: int) -> Found:
        self.understood.corrected = parsed.corrected
        terms, operations = _operations_meant(parsed)
        lacking = fits.name_mismatches(operations, [t for t in terms if not _is_unknown(t, parsed)])
        terms = await self._with_authors(terms, parsed, list(lacking))
        self.policy = [term for term in terms if term.field in (*filters.OF_A_RUN, "author")]
        self.understood.terms = summaries.terms_read(terms)
        if not _names_something(terms, parsed):
            return Found(understood=self.understood, summary=summaries.of_nothing(self.understood))

        matcher = Matcher(operations)
        found, said = await self._fits(matcher, terms, lacking), words_said(parsed.terms)
        options = fits.options_among(found, matcher.names, parsed.values(WORD), said)
        if not options:
            known = [self.directory.name_of(slug) for slug in sorted(lacking) if not lacking[slug]]
            return Found(understood=self.understood, summary=summaries.of_no_runs(known))
        winner = fits.clear_winner(options, said, joined(self.understood.question))
        others = [option for option in options if option is not winner]
        choices = [self._choice(option, terms, matcher) for option in others[:MAX_CHOICES]]
        rest: dict[str, Any] = {"choices": choices, "more_choices": len(others) - len(choices)}
        if winner is None:
            return Found(understood=self.understood, summary=summaries.of_choice(options), **rest)
        answering = await self._in_order(fits.answering(winner))
        answers = await self._answers_for(answering[:limit])
        summary = summaries.of_answers(answers, answering)
        rest["more_groups"] = len(answering[limit:])
        return await self._found(winner.names.slug, summary, answers=answers, **rest)

    async def _with_authors(
        self, terms: Sequence[Term], parsed: Interpretation, slugs: list[str]
    ) -> list[Term]:
        """A word that no operation has is an author's, if they have a run here; else ignored."""
        kept = [term for term in terms if term.field != "author" and not _is_unknown(term, parsed)]
        named = {term.value: term.typed for term in terms if term.field == "author"}
        for name, authors in (await authors_with(self.database, named)).items():
            kept.append(Term("author", tuple(whole_names(name, authors) or authors), named[name]))
        unknown = [term for term in terms if _is_unknown(term, parsed)]
        maybe = [name for term in unknown for name in parsed.unknown[term.value]]
        rows = await self.database.fetch(SQL["authors_of"], maybe, slugs) if maybe else []
        having = {t: [a for (a,) in rows if a in parsed.unknown[t.value]] for t in unknown}
        kept += [Term("author", tuple(a), t.typed) for t, a in having.items() if a]
        self.understood.ignored = list(dict.fromkeys(t.value for t, a in having.items() if not a))
        return kept

    async def _fits(
        self, matcher: Matcher, terms: Sequence[Term], lacking: dict[str, list[Mismatch]]
    ) -> list[Fit]:
        groups = list(map(Candidate._make, await self.database.fetch(SQL["groups"], list(lacking))))
        await matcher.load(self.database, groups, terms)
        ids = {group.id for group in groups}
        if self.policy:
            rows = await filters.fetch(
                self.database, SQL["having"], list(ids), where=self._wanted()
            )
            ids = {row["id"] for row in rows}
        found: dict[tuple[int, str], Fit] = {}
        for group, mismatches in zip(groups, matcher.mismatches(groups, terms), strict=True):
            mismatches += lacking[group.operation] + [_NO_SUCH_RUN] * (group.id not in ids)
            fit = Fit(group, mismatches, cost_of(mismatches))
            # A group comes once for each of its sources.
            known = found.setdefault((group.id, group.operation), fit)
            found[group.id, group.operation] = fit if fit.cost < known.cost else known
        return list(found.values())

    def _wanted(self) -> list[filters.Filter]:
        return [each for term in self.policy for each in filters.filters_for(term, self.reader)]

    async def _in_order(self, some: Sequence[Fit]) -> list[Fit]:
        """Never by time, which says nothing across groups: by fit, contest and then size."""
        signatures = await SIGNATURES.load(self.database, (fit.group.signature for fit in some))
        workloads = await WORKLOADS.load(self.database, (fit.group.workload for fit in some))

        def place(fit: Fit) -> tuple[Any, ...]:
            sizes = workloads[fit.group.workload].sizes(signatures[fit.group.signature])
            contest = 0 if fit.sizes else -fit.group.size
            return fit.cost, contest, list(sizes.values()), fit.group.key

        return sorted(some, key=place)

    async def _answers_for(self, chosen: Sequence[Fit]) -> list[Answer]:
        """Of each group, the best that meet the policy, or its leaders if none does."""
        best: dict[int, dict[UUID, tuple[Run, list[Best]]]] = {fit.group.id: {} for fit in chosen}
        for wanted, lacks in ((self._wanted(), False), ([], True)):
            if ids := [fit.group.id for fit in chosen if (_NO_SUCH_RUN in fit.mismatches) == lacks]:
                for group_id, run, role in await self._best_runs(ids, wanted):
                    best[group_id].setdefault(run.id, (run, []))[1].append(role)
        return await self._answers(
            [(fit, run, roles) for fit in chosen for run, roles in best[fit.group.id].values()]
        )

    async def _best_runs(
        self, ids: list[int], wanted: list[filters.Filter]
    ) -> Iterable[tuple[int, Run, Best]]:
        readers = readers_of(self.reader)
        rows = await filters.fetch(
            self.database,
            SQL["best_runs"],
            ids,
            where=wanted,
            here=[("code_here", readers)],
            code=[("code", readers)],
        )
        found, runs = [], dict[UUID, Run]()
        for (group_id, role), alike in groupby(rows, lambda row: (row["group_id"], row["role"])):
            first, *others = alike
            for row in (
                first,
                *(r for r in others if role == "fastest" and r["rank"] == first["rank"]),
            ):
                runs[row["id"]] = runs.get(row["id"]) or run_from_row(row)
                found.append((group_id, runs[row["id"]], role))
        return found

    async def _answers(self, picked: Sequence[tuple[Fit, Run, list[Best]]]) -> list[Answer]:
        groups = [fit.group for fit, _, _ in picked]
        signatures = await SIGNATURES.load(self.database, (group.signature for group in groups))
        workloads = await WORKLOADS.load(self.database, (group.workload for group in groups))
        sizes = {g.key: workloads[g.workload].summary(signatures[g.signature]) for g in groups}
        looks = {fit.group.key: (sizes[fit.group.key], run.gpu) for fit, run, _ in picked}
        apart = await told_apart(self.database, looks)
        codes = await codes_of(self.database, (run for _, run, _ in picked), self.reader)
        unmet = await self._unmet([run for fit, run, _ in picked if _NO_SUCH_RUN in fit.mismatches])
        return [
            Answer(
                match=fit.match,
                best=roles,
                filtered=bool(self.policy) and _NO_SUCH_RUN not in fit.mismatches,
                run=run,
                case=sizes[fit.group.key],
                conditions=apart.get(fit.group.key, {}),
                differs=_differences(fit, unmet.get(run.id, ()), run, codes[run.id]),
                code=codes[run.id],
                stale=datetime.now(UTC) - run.observed_at > STALE_AFTER,
            )
            for fit, run, roles in picked
        ]

    async def _unmet(self, runs: Sequence[Run]) -> dict[UUID, list[Term]]:
        unmet: dict[UUID, list[Term]] = {run.id: [] for run in runs}
        for term in self.policy if runs else ():
            wanted = filters.filters_for(term, self.reader)
            for row in await filters.fetch(
                self.database, SQL["failing"], list(unmet), where=wanted
            ):
                unmet[row["id"]].append(term)
        return unmet

    def _choice(self, option: Option, terms: Sequence[Term], matcher: Matcher) -> Choice:
        best, slug = option.best, option.names.slug
        naming = {term.typed for term in terms if term.field in fits.OF_A_NAME}
        kept = [
            summaries.as_filter(term) if term.typed in naming else term.typed
            for term in terms
            if term.field not in (FILLER, *fits.OF_A_NAME)
        ]
        return Choice(
            operation=slug,
            name=self.directory.name_of(slug),
            question=" ".join([f"op:{slug}", *dict.fromkeys(kept)]).strip(),
            gpus=sorted({matcher.environments[fit.group.environment].gpu for fit in best}),
            runs=sum(fit.group.size for fit in best),
            groups=len(best),
            group=best[0].group.key if len(best) == 1 else None,
            differs=_differences(min(best, key=lambda fit: distance(fit.mismatches)), self.policy),
        )

    async def _found(self, slug: str, summary: str, answers: list[Answer], **rest: Any) -> Found:
        self.understood.operation, self.understood.name = slug, self.directory.name_of(slug)
        runs = (answer.run for answer in answers)
        sources = dict.fromkeys(r.source for r in runs if r.attribution or not source_of(r.source))
        given = [await credit_of(self.database, source) for source in sources]
        return Found(
            understood=self.understood, summary=summary, answers=answers, credits=given, **rest
        )


def _operations_meant(parsed: Interpretation) -> tuple[list[Term], list[Names]]:
    """A whole name leaves one operation. `op:` with anything else is a few more words."""
    if named := named_operation(parsed):
        return [Term("op", named[0].slug, ""), *named[1]], [named[0]]
    terms = [term for term in parsed.terms if term.field != "op"]
    for name in parsed.values("op"):
        terms += [Term(WORD, word, word) for word in canonical(tokens_of(name))]
    return terms, parsed.operations


def _is_unknown(term: Term, parsed: Interpretation) -> bool:
    return term.field == WORD and term.value in parsed.unknown


def _names_something(terms: Sequence[Term], parsed: Interpretation) -> bool:
    """`H100` alone asks what there is for it, but `cholesky H100` does not."""
    fields = {term.field for term in terms} - {FILLER}
    if parsed.unknown:
        return not fields.isdisjoint((*fits.OF_A_NAME, "op", "author"))
    return bool(fields)


def _differences(
    fit: Fit, unmet: Iterable[Term], run: Run | None = None, code: Code | None = None
) -> list[Difference]:
    found = [
        Difference(field=each.field, requested=each.requested, observed=each.observed)
        for each in fit.mismatches
        if each is not _NO_SUCH_RUN
    ]
    if _NO_SUCH_RUN in fit.mismatches:
        found += [summaries.unmet(term, run, code) for term in unmet]
    return found
