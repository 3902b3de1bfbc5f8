"""Why a run has no rank."""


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
