"""The resolver's answer in words, as the pages, the command and the MCP server give it."""

from collections.abc import Iterable

from kernelfeed.models.code import Access, Code, NotDeployable
from kernelfeed.models.credits import Credit
from kernelfeed.models.finding import Answer, Difference, Understood

ACCESS: dict[Access, str] = {
    "here": "code here",
    "elsewhere": "code at its source",
    "private": "private code",
    "none": "no code",
}
NOT_DEPLOYABLE: dict[NotDeployable, str] = {
    "NO_PUBLIC_SOURCE": "its code is not public",
    "LICENSE_UNKNOWN": "its code names no licence",
    "NO_INSTALL_RECIPE": "it has no install command",
    "INSTALL_UNPINNED": "its install command is not pinned to the measured version",
}
CHOICES_BESIDE_AN_ANSWER = 5
NO_LICENCE = "Its code names no licence of its own."
_ROLES = {"fastest": "fastest", "verified": "fastest verified", "code": "fastest with code"}


def reading(understood: Understood) -> str:
    return " · ".join(reading_parts(understood))


def reading_parts(understood: Understood) -> list[str]:
    parts = [t.value if t.field == "word" else f"{t.field} {t.value}" for t in understood.terms]
    parts += [f"{meant!r} for {typo!r}" for typo, meant in understood.corrected.items()]
    if understood.ignored:
        parts.append(f"ignored {', '.join(understood.ignored)}")
    return parts


def group_of(answer: Answer) -> str:
    return ", ".join([f"{answer.case} on {answer.run.gpu}", *conditions(answer.conditions)])


def conditions(fields: dict[str, str]) -> list[str]:
    return [f"{field} {value}" for field, value in fields.items()]


def roles(answer: Answer) -> str:
    """That the fastest is also the fastest with code goes without saying."""
    shown = (role for role in answer.best if role != "code" or "fastest" not in answer.best)
    said = ", ".join(_ROLES[role] for role in shown)
    passes_over_some = said and answer.filtered and (answer.run.rank or 0) > 1
    return f"{said} of those asked for" if passes_over_some else said


def differences(differs: Iterable[Difference]) -> str:
    return "; ".join(map(_difference, differs))


def _difference(differs: Difference) -> str:
    field, requested, observed = differs.field, differs.requested, differs.observed
    if field == "operation":
        return f"its name lacks {requested!r}"
    if field == "workload":
        return f"{requested} is {observed}, which have only one time in all"
    if field == "source":
        return "it has no code that you can have"
    if requested is True:
        return f"it is not {field}"
    if observed is None:
        return f"it does not say {field} {requested}"
    return f"{field} is {observed}, not {requested}"


def code_terms(code: Code) -> str:
    return ACCESS[code.access] + (f", {code.licence}" if code.licence else "")


def credited(credit: Credit) -> str:
    return " · ".join(
        filter(None, (credit.attribution or f"Results from {credit.name}", credit.licence))
    )
