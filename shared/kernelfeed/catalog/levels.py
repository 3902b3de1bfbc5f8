"""How far a run can be trusted. The level follows from facts; nobody can claim one."""

from collections.abc import Collection
from typing import Literal, get_args

Evidence = Literal["reported", "reproducible", "verified", "replicated"]
EVIDENCE_LEVELS: tuple[Evidence, ...] = get_args(Evidence)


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
