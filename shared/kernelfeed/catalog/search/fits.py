"""Choosing: which operation a question means, and which of its groups answer it. No I/O."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from kernelfeed.catalog.search import cases
from kernelfeed.catalog.search.cases import Mismatch, cost_of, distance
from kernelfeed.catalog.search.groups import Candidate
from kernelfeed.catalog.search.names import Names
from kernelfeed.catalog.search.question import WORD, Term
from kernelfeed.catalog.search.vocabulary import canonical, tokens_of
from kernelfeed.models.finding import Match

# Where no measured case is a neighbour, this many of the closest are shown.
_CLOSEST = 2
OF_A_NAME = (WORD, "family", "model")


class Fit(NamedTuple):
    group: Candidate
    mismatches: list[Mismatch]
    cost: float

    @property
    def sizes(self) -> list[Mismatch]:
        return [each for each in self.mismatches if each.is_size]

    @property
    def match(self) -> Match:
        if len(self.mismatches) == len(self.sizes) <= 1:
            return "nearest" if self.mismatches else "exact"
        return "compatible"


@dataclass(frozen=True)
class Option:
    """An operation, and all of its groups."""

    names: Names
    fits: list[Fit]
    cost: float

    @property
    def best(self) -> list[Fit]:
        return [fit for fit in self.fits if fit.cost == self.cost]


def name_mismatches(
    operations: Sequence[Names], terms: Iterable[Term]
) -> dict[str, list[Mismatch]]:
    """By slug, the operations that a question may mean. Each lacks few of its words, or none."""
    asked = list(dict.fromkeys(term[:2] for term in terms if term.field in OF_A_NAME))
    having = {
        (field, value): {names.slug for names in operations if has_term(names, field, value)}
        for field, value in asked
    }
    # A model only narrows down what the words name.
    naming = [slugs for (field, _), slugs in having.items() if field != "model"]
    naming = naming or list(having.values()) or [{names.slug for names in operations}]
    return {
        slug: [
            # The rarer a word, the more it says.
            Mismatch("operation", value, None, cases.COMPUTATION * (1 + 1 / max(len(slugs), 1)))
            if field != "model"
            else Mismatch(field, value, None, cases.NO_SUCH_SIZE)
            for (field, value), slugs in having.items()
            if slug not in slugs
        ]
        for slug in set.intersection(*naming) or set.union(*naming)
    }


def has_term(names: Names, field: str, value: Any) -> bool:
    """As far as its names alone can tell."""
    match field:
        case "model":
            return names.is_for(value)
        case "family":
            return names.is_in(value)
        case "op":
            return bool(value == names.slug)
        case "axis":
            return value in names.sizes
        case "dtype":
            return value in names.dtypes
    return field == WORD and bool(names.match(value))


def options_among(
    fits: Iterable[Fit], names: Mapping[str, Names], words: Sequence[str], said: Collection[str]
) -> list[Option]:
    """The operations that fit best, the likeliest first."""
    by_operation = defaultdict(list)
    for fit in fits:
        by_operation[fit.group.operation].append(fit)
    options = [
        Option(names[slug], its, min(fit.cost for fit in its)) for slug, its in by_operation.items()
    ]
    least = min((option.cost for option in options), default=0)

    def likelihood(option: Option) -> tuple[float, ...]:
        best = option.best
        return (
            min(distance(fit.mismatches) for fit in best),
            -sum(map(option.names.match, words)),
            option.names.words_besides(said) if words else 0,
            # Contested leaders come before lone baselines.
            -max(fit.group.size for fit in best),
            -sum(fit.group.size for fit in best),
        )

    return sorted(
        (option for option in options if option.cost == least),
        key=lambda option: (likelihood(option), option.names.slug),
    )


def clear_winner(options: Sequence[Option], said: Collection[str], letters: str) -> Option | None:
    """The only one, or the one whose name the question spells out most fully."""
    if len(options) < 2:
        return next(iter(options), None)
    scores = [(*each.names.spelled_out(said), each.names.is_quoted_in(letters)) for each in options]
    best = max(scores)
    winner = options[scores.index(best)]
    others = [option.names for option in options if option is not winner]
    # `rmsnorm` is the whole name of one operation, but also the family of many.
    families = {"".join(canonical(tokens_of(names.family))) for names in others}
    in_other_sizes = any(names.sizes and not names.words_besides(said) for names in others)
    is_generic = best[1] == 1 and (in_other_sizes or not families.isdisjoint(said))
    return None if not best[1] or scores.count(best) > 1 or is_generic else winner


def answering(option: Option) -> list[Fit]:
    """The exact groups; else the measured cases on either side, and the same case elsewhere."""
    if option.cost == 0:
        return option.best

    def apart_from_sizes(fit: Fit) -> float:
        return fit.cost - cost_of(fit.sizes)

    least = min(map(apart_from_sizes, option.fits))
    alike = [fit for fit in option.fits if apart_from_sizes(fit) == least]
    same_case = [fit for fit in option.fits if not fit.sizes]
    least = min((fit.cost for fit in same_case), default=0)
    same_case = [fit for fit in same_case if fit.cost == least]
    if any(not fit.sizes for fit in alike):
        return same_case
    closest = sorted(alike, key=lambda fit: (fit.cost, distance(fit.mismatches)))[:_CLOSEST]
    return (_neighbours(alike) or closest) + same_case


def _neighbours(fits: Iterable[Fit]) -> list[Fit]:
    """Of those that differ in one size, the nearest below and above, for each axis."""
    sides: dict[tuple[str, bool], list[Fit]] = defaultdict(list)
    for fit in fits:
        if len(sizes := fit.sizes) == 1:
            sides[sizes[0].field, sizes[0].observed > sizes[0].requested].append(fit)
    found = []
    for side in sides.values():
        gaps = [abs(fit.sizes[0].observed - fit.sizes[0].requested) for fit in side]
        found += [fit for fit, gap in zip(side, gaps, strict=True) if gap == min(gaps)]
    return found
