"""What the catalog's codes mean, in sentences."""

from collections.abc import Sequence

from kernelfeed.catalog.ranking import Comparison
from kernelfeed.catalog.state import Evidence
from kernelfeed.models.checking import Outcome, worst_outcome
from kernelfeed.models.community import AttestationType, ReportReason
from kernelfeed.models.reruns import Rerun, Verdict

EVIDENCE: dict[Evidence, str] = {
    "reported": "A source published it, and its record is kept.",
    "reproducible": "Its code, exact identity, and samples or logs are public.",
    "verified": "A registered runner audited it, and measured or confirmed its time.",
    "replicated": "Runners of two different operators did.",
}
COMPARISONS: dict[Comparison, str] = {
    "source_native": "source-native comparison",
    "strict_exact": "strict comparison",
}
TIES: dict[Comparison, str] = {
    "source_native": "The figures are the source’s own, and only equal values tie.",
    "strict_exact": "Runs tie if their values are equal, or their 95% intervals all overlap.",
}
VERDICTS: dict[Verdict, str] = {
    "confirmed": "It was correct, and as fast as claimed, on the same hardware.",
    "slower": "It was correct, but slower than claimed, on the same hardware.",
    "incorrect": "It gave a wrong output, or gamed the harness, on the same hardware.",
    "inconclusive": "It could not settle the claim, which stays as it was.",
    "measured": "There was no claim to check.",
}
OUTCOMES: dict[Outcome, str] = {
    "passed": "passed",
    "fails_audit": "fails the audit",
    "wrong": "wrong",
    "error": "error",
    "not_judged": "not judged",
}
FLAGS = {
    "BELOW_SOL_BOUND": "It is faster than the source’s own estimate of the hardware’s bound.",
    "MODEL_WRITTEN": "A language model wrote this kernel.",
    "OUTPUTS_UNCHECKED": "Its source timed it without checking its outputs.",
    "FAILS_AUDIT": "It meets its problem’s tolerance, but the audit found it to be wrong.",
    "FAILED_OTHER_CASE": "It passed this case, and the same code failed another.",
    "NOT_AUDITED": "Only an older, weaker check has judged it. A rerun would audit it.",
    "NOT_REPRODUCED": "A rerun on the same hardware was slower than this claim.",
}
ATTESTATIONS: dict[AttestationType, str] = {
    "note": "Note",
    "reproduced": "Reproduced",
    "not_reproduced": "Could not reproduce",
}
REPORT_REASONS: dict[ReportReason, str] = {
    "wrong_result": "The figure is wrong",
    "gaming": "The kernel games the benchmark",
    "attribution": "The author, credit or licence is wrong",
    "duplicate": "It duplicates another run",
    "other": "Something else",
}
_UNRANKED = {
    "RETRACTED": "It was retracted.",
    "SUPERSEDED": "Its source has since changed the record.",
    "MISSING_PRIMARY_METRIC": "It has no measurement to be ranked by.",
    "IMPLAUSIBLE": "It cannot be right as it stands, and is held until it has been reviewed.",
    "UNKNOWN_METRIC": "Its metric or unit is not one that Kernelfeed knows how to rank.",
    "FAILED_LATER": "The same code later failed this very case, on the same GPU.",
    "DISPUTED": "A rerun found it incorrect, and it is held until it has been reviewed.",
}


def words(code: str) -> str:
    """`STATUS_COMPILE_ERROR` is "compile error"."""
    return code.removeprefix("STATUS_").replace("_", " ").lower()


def flag(code: str) -> str:
    return words(code).replace("sol", "SOL")


def change(name: str, ineligible: Sequence[str]) -> str:
    """For a `run.*` event. One that is held for review leaves its ranking as `run.retracted`."""
    if name != "retracted" or "RETRACTED" in ineligible or not ineligible:
        return name
    return "disputed" if "DISPUTED" in ineligible else "unranked"


def why_unranked(code: str) -> str:
    return _UNRANKED.get(code) or f"It did not pass: {words(code)}."


def estimate(rerun: Rerun) -> str | None:
    if (seconds := rerun.estimated_wait_seconds) is None:
        return None
    if seconds < 5:
        return "It should start in a moment."
    size, unit = (1, "s") if seconds < 90 else (60, "min") if seconds < 5400 else (3600, "h")
    return f"It should start in about {round(seconds / size)} {unit}."


def wait(rerun: Rerun) -> str | None:
    """When a queued rerun should start, or why nobody can say."""
    cause = rerun.no_estimate_reason
    return f"There is no estimate. {cause}" if cause else estimate(rerun)


def outcome(rerun: Rerun) -> str:
    if rerun.withdrawn:
        return "withdrawn"
    if fell_short(rerun):
        worst = worst_outcome(case.outcome for case in rerun.cases)
        return OUTCOMES[worst] if worst in ("fails_audit", "not_judged") else "did not pass"
    return rerun.verdict or rerun.state


def reason(rerun: Rerun) -> str | None:
    return "Its runner was revoked." if rerun.withdrawn else rerun.reason


def unnamed(rerun: Rerun) -> str:
    """For one that does not say what it is about."""
    return "A private rerun" if rerun.private else "A request that was refused"


def fell_short(rerun: Rerun) -> bool:
    """With no claim to judge, even a wrong kernel is `measured`, which would read as a success."""
    return rerun.verdict == "measured" and any(case.status != "passed" for case in rerun.cases)
