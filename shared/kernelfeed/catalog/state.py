"""A run's state: why it has no rank, and how far it can be trusted. Both follow from facts."""

from collections.abc import Collection, Sequence
from enum import IntEnum, StrEnum
from typing import Any, Literal, Protocol, get_args

Evidence = Literal["reported", "reproducible", "verified", "replicated"]
EVIDENCE_LEVELS: tuple[Evidence, ...] = get_args(Evidence)
# What an audit can find, and the flags that follow from a run's audits.
Finding = Literal["passed", "fails_audit", "wrong"]
AUDIT_FLAGS = ("FAILS_AUDIT", "FAILED_OTHER_CASE", "NOT_AUDITED")
# The source that reruns are filed under.
RERUNS = "kernelfeed"


class Authority(IntEnum):
    """Who gave a raw record. No version of a record overrides one of higher authority."""

    # Its import was taken back.
    UNDONE = -1
    # The sample, and a manifest that only says that it is a source's.
    HEARSAY = 0
    # An export, added to a catalog that had runs of its source.
    MERGED = 1
    # Traces and manifests.
    FILE = 2
    # KernelIndex's catalog.
    RELAYED = 3
    # A source's own saved files.
    SAVED = 4
    # A scrape, or a rerun.
    LIVE = 5


class Columns(Protocol):
    """A stored run, or what it is about to become."""

    def __getitem__(self, name: str, /) -> Any: ...


def ineligibility(
    *,
    status: str,
    has_primary: bool,
    retracted: bool = False,
    superseded: bool = False,
    implausible: bool = False,
    disputed: bool = False,
    unknown_metric: bool = False,
    failed_later: bool = False,
) -> list[str]:
    """The reason codes that stand in place of a rank. A run with none is ranked."""
    reasons = {
        f"STATUS_{status.upper()}": status != "passed",
        "RETRACTED": retracted,
        "SUPERSEDED": superseded,
        "MISSING_PRIMARY_METRIC": not has_primary,
        "IMPLAUSIBLE": implausible,
        "DISPUTED": disputed,
        "UNKNOWN_METRIC": unknown_metric,
        "FAILED_LATER": failed_later,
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


def audit_flags(*, newest: Finding | None, was_judged: bool, failed_elsewhere: bool) -> list[str]:
    """`newest` is its last audit. With none, any rerun that judged it had only the older check."""
    holds = (
        newest == "fails_audit",
        newest == "passed" and failed_elsewhere,
        was_judged and not newest,
    )
    return [flag for flag, is_so in zip(AUDIT_FLAGS, holds, strict=True) if is_so]


def reasons_unranked(row: Columns) -> list[str]:
    return ineligibility(
        status=row["status"],
        has_primary=row["value"] is not None,
        retracted=row["withdrawal"] is not None or row["retraction"] is not None,
        superseded=row["superseded_by"] is not None,
        implausible=row["implausible"] and not row["accepted"],
        disputed=row["disputed"],
        unknown_metric=row["unknown_metric"],
        failed_later=row["failed_by"] is not None,
    )


class ChangeKind(StrEnum):
    """Each becomes the `run.*` event of its name, but for `amended`, which is only ranked."""

    PUBLISHED = "published"
    RETRACTED = "retracted"
    SUPERSEDED = "superseded"
    REINSTATED = "reinstated"
    VERIFIED = "verified"
    AUDIT_FAILED = "audit_failed"
    AMENDED = "amended"


_WITHDRAWN = {"RETRACTED", "SUPERSEDED", "DISPUTED", "FAILED_LATER"}


def change_between(before: Sequence[str], after: Sequence[str]) -> ChangeKind:
    """What to announce when a run's reasons for having no rank go from `before` to `after`."""
    gained = set(after) - set(before)
    if "SUPERSEDED" in gained:
        return ChangeKind.SUPERSEDED
    if gained & _WITHDRAWN:
        return ChangeKind.RETRACTED
    if set(before) - set(after) and not _WITHDRAWN & set(after):
        return ChangeKind.REINSTATED
    return ChangeKind.AMENDED
