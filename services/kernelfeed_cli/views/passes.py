"""The end of a scrape or an import."""

from typing import Any

from kernelfeed.text import counted
from kernelfeed_cli.ingesting import Outcome
from kernelfeed_cli.views.terminal import complain, print_json, say, warn

_FAULTS_SHOWN = 10


def report(outcome: Outcome, *, as_json: bool) -> int:
    """Print the counts and the faults, and give the exit code."""
    summary, totals = outcome.summary, outcome.totals
    counts: dict[str, Any] = {"read": summary.seen, "published": summary.published}
    faults = [*summary.failures, *(totals.faults if totals else ())]
    if totals:
        counts |= {name: totals.counts[name] for name in ("new", "changed", "rejected")}
        counts["unchanged"] = totals.counts["unchanged"] + summary.seen - summary.published
        counts["skipped"] = {
            name.removeprefix("skipped:"): count
            for name, count in sorted(totals.counts.items())
            if name.startswith("skipped:")
        }
        if (unhandled := summary.messages - totals.messages) > 0:
            faults.append(
                f"{counted(unhandled, 'message')} never reached the catalog: Redis lost its data, "
                "or they are dead letters. Run this again."
            )
    if as_json:
        print_json(counts | {"faults": faults, "notices": summary.notices})
    else:
        say(_sentence(counts))
        for notice in summary.notices:
            warn(notice)
        for fault in faults[:_FAULTS_SHOWN]:
            complain(fault)
        if len(faults) > _FAULTS_SHOWN or counts.get("rejected"):
            complain("`kernelfeed dead-letters` lists all that could not be read.")
    return 1 if faults else 0


def _sentence(counts: dict[str, Any]) -> str:
    read = f"Read {counted(counts['read'], 'record')}"
    if "new" not in counts:
        return f"{read}, and published {counts['published']:,}."
    reasons = ", ".join(f"{count:,} {reason}" for reason, count in counts["skipped"].items())
    skipped = f"{sum(counts['skipped'].values()):,} skipped" + (f" ({reasons})" if reasons else "")
    return (
        f"{read}: {counts['new']:,} new, {counts['unchanged']:,} unchanged, "
        f"{counts['changed']:,} changed, {skipped}, {counts['rejected']:,} rejected."
    )
