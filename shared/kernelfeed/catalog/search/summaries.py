"""What the resolver did, in words."""

from collections.abc import Iterable, Sequence

from kernelfeed.catalog.search.fits import Fit, Option
from kernelfeed.catalog.search.pasted import Pasted
from kernelfeed.catalog.search.question import FILLER, Term
from kernelfeed.catalog.search.vocabulary import tokens_of
from kernelfeed.display.labels import short
from kernelfeed.models.code import Code
from kernelfeed.models.finding import Answer, Difference, ReadTerm, Understood
from kernelfeed.models.runs import Run
from kernelfeed.text import clip, counted

_NAMED = 3


def terms_read(terms: Iterable[Term]) -> list[ReadTerm]:
    pairs = dict.fromkeys(_as_pair(term) for term in terms if term.field != FILLER)
    return [ReadTerm(field=field, value=value) for field, value in pairs]


def _as_pair(term: Term) -> tuple[str, str]:
    match term:
        case "axis", (name, size), _:
            return name, str(size)
        case "gpu", names, _:
            return "gpu", " or ".join(map(str.upper, names))
        case "arch" | "author", names, _:
            return term.field, clip(" or ".join(names), 100) or term.typed.partition(":")[2]
        case "model", _, typed:
            return "model", "-".join(tokens_of(typed.removeprefix("model")))
        case "shape", sizes, _:
            return "shape", str(list(sizes))
    return term.field, "true" if term.value is True else str(term.value)


def as_filter(term: Term) -> str:
    """For a term that was typed as a part of a name."""
    field, value = _as_pair(term)
    return f"{field}={value}" if term.field in ("axis", "cuda") else value.replace(" or ", " ")


def term_for(pasted: Pasted, key: str, answers: Sequence[Answer]) -> ReadTerm:
    if pasted.run_id:
        return ReadTerm(field="run", value=short(answers[0].run.digest))
    return ReadTerm(field="group", value=short(key))


def unmet(term: Term, run: Run | None, code: Code | None) -> Difference:
    observed: object = False if term.value is True else None
    if run and code:
        of_the_run = {"trust": run.evidence, "author": run.author, "license": code.licence}
        observed = (of_the_run | dict.fromkeys(("language", "framework"), code.language)).get(
            term.field, False
        )
    requested = _as_pair(term)[1] if term.field == "author" else term.value
    return Difference(field=term.field, requested=requested, observed=observed)


def of_pasted(pasted: Pasted, answers: Sequence[Answer]) -> str:
    if not answers:
        return "No run of this group is ranked."
    if not pasted.run_id:
        return f"The best of this group's {counted(answers[0].run.group_size, 'ranked run')}."
    run = answers[0].run
    return (
        f"This run is at rank {run.rank} of {run.group_size}."
        if run.rank
        else "This run is not ranked."
    )


def of_nothing(understood: Understood) -> str:
    if understood.ignored:
        return f"No operation here is called {clip(' '.join(understood.ignored), 80)!r}."
    return "Name an operation, a model or a GPU, as in: fp8 gemm on MI300X."


def of_no_runs(names: Sequence[str]) -> str:
    if not names:
        return "No operation here matches."
    listed = ", ".join(names[:_NAMED]) + (
        f" and {len(names) - _NAMED} more" if names[_NAMED:] else ""
    )
    return f"The catalog has {listed}, but no ranked run of {'them' if names[1:] else 'it'}."


def of_choice(options: Sequence[Option]) -> str:
    if options[0].cost:
        return f"Nothing measured matches exactly. {len(options)} operations come equally near."
    return f"{len(options)} operations match. Choose one, or say more."


def of_answers(answers: Sequence[Answer], fits: Sequence[Fit]) -> str:
    runs = counted(sum(fit.group.size for fit in fits), "ranked run")
    if fits[0].match != "exact":
        return f"Nothing measured matches exactly. {_nearest(fits, runs)}"
    apart = f" in {len(fits)} groups, whose times cannot be compared" if fits[1:] else ""
    is_checked = any("verified" in answer.best for answer in answers)
    return f"An exact match, among {runs}{apart}." + (
        "" if is_checked else " None shown is verified."
    )


def _nearest(fits: Sequence[Fit], runs: str) -> str:
    sizes = [fit.sizes[0] for fit in fits if len(fit.sizes) == 1]
    if not any(fit.sizes for fit in fits):
        return f"The closest, among {runs}, with what differs."
    sides = {size.observed > size.requested for size in sizes}
    missing = (
        f" Nothing was measured {'below' if True in sides else 'above'}." if len(sides) == 1 else ""
    )
    return f"These are the nearest measured cases; no time is estimated.{missing}"
