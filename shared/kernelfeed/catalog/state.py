"""A run's state: why it has no rank, and how far it can be trusted. Both follow from facts."""

from collections.abc import Collection
from typing import Literal, get_args

Evidence = Literal["reported", "reproducible", "verified", "replicated"]
EVIDENCE_LEVELS: tuple[Evidence, ...] = get_args(Evidence)


def ineligibility(
    *,
    status: str,
    has_primary: bool,
    retracted: bool = False,
    superseded: bool = False,
    implausible: bool = False,
    disputed: bool = False,
) -> list[str]:
    """The reason codes that stand in place of a rank. A run with none is ranked."""
    reasons = {
        f"STATUS_{status.upper()}": status != "passed",
        "RETRACTED": retracted,
        "SUPERSEDED": superseded,
        "MISSING_PRIMARY_METRIC": not has_primary,
        "IMPLAUSIBLE": implausible,
        "DISPUTED": disputed,
    }
    return [code for code, holds in reasons.items() if holds]


def evidence_level(
    *,
    has_source: bool = False,
    has_exact_identity: bool = False,
    has_samples_or_logs: bool = False,
    confirming_operators: Collection[str] = (),
) -> Evidence:
    """`confirming_operators` are those whose registered runners measured or confirmed the run."""
    if len(set(confirming_operators)) > 1:
        return "replicated"
    if confirming_operators:
        return "verified"
    if has_source and has_exact_identity and has_samples_or_logs:
        return "reproducible"
    return "reported"
