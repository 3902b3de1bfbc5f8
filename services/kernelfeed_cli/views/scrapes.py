"""The end of a scrape or an import."""

from collections import Counter
from typing import Any

from kernelfeed.catalog.ingest.stats import IngestTotals
from kernelfeed.text import counted
from kernelfeed_cli.scraping import Outcome
from kernelfeed_cli.views.terminal import complain, print_json, say, warn
from kernelfeed_scraper.scrapes import ScrapeSummary

_FAULTS_SHOWN = 10


def report(outcome: Outcome, *, as_json: bool, dry_run: bool = False) -> int:
    """Print the counts and the faults, and give the exit code."""
    told = account_of(outcome, dry_run=dry_run)
    faults = told["faults"]
    if as_json:
        print_json(told)
        return 1 if faults else 0
    say(_sentence(told) + (" This was a dry run: nothing has changed." if dry_run else ""))
    for notice in told["notices"]:
        warn(notice)
    for fault in faults if dry_run else faults[:_FAULTS_SHOWN]:
        complain(fault)
    if not dry_run and (len(faults) > _FAULTS_SHOWN or told["rejected"]):
        complain("`kernelfeed dead-letters` lists all that could not be read.")
    return 1 if faults else 0


def account_of(outcome: Outcome, *, dry_run: bool = False) -> dict[str, Any]:
    summary, totals = outcome.summary, outcome.totals
    faults, notices = [*summary.failures, *(totals.faults if totals else ())], [*summary.notices]
    if totals and (unhandled := summary.messages - totals.messages) > 0:
        faults.append(
            f"{counted(unhandled, 'message')} never reached the catalog: Redis lost its data, "
            "or they are dead letters. Run this again."
        )
    if totals and (wrong := totals.counts["wrong digest"]):
        notices.append(f"The file gives the wrong digest for {counted(wrong, 'run')}; ours stands.")
    if totals and (held := totals.counts["held"]):
        notices.append(
            f"{counted(held, 'run')} came that cannot be right; see `kernelfeed review`."
        )
    if totals and (refused := totals.counts["refused"] + totals.counts["skipped:WOULD_OVERRIDE"]):
        notices.append(
            f"{counted(refused, 'row')} spoke of what this catalog holds on other authority, and "
            "changed nothing. If you trust the file, import it with --override."
        )
    read = {"read": summary.seen, "published": 0 if dry_run else summary.published}
    return read | _counts(summary, totals) | {"faults": faults, "notices": notices}


def _counts(summary: ScrapeSummary, totals: IngestTotals | None) -> dict[str, Any]:
    counts = {}
    skipped, rejected = Counter(summary.skipped), Counter(summary.rejected)
    if totals:
        held_back = summary.seen - summary.published - skipped.total() - rejected.total()
        ingested = totals.counts
        counts = {"new": ingested["new"], "changed": ingested["changed"]}
        counts |= {
            "unchanged": ingested["unchanged"] + held_back,
            "manifests": ingested["manifest"],
        }
        for name, count in ingested.items():
            if name.startswith("skipped:"):
                skipped[name.removeprefix("skipped:")] += count
        unstorable = ingested["unstorable"]
        rejected += Counter(INVALID=ingested["rejected"] - unstorable, UNSTORABLE=unstorable)
    return counts | {
        "skipped": dict(sorted(skipped.items())),
        "rejected": rejected.total(),
        "rejections": dict(sorted(rejected.items())),
    }


def _sentence(counts: dict[str, Any]) -> str:
    read = f"Read {counted(counts['read'], 'record')}"
    aside = [_by_reason(counts["skipped"], "skipped"), _by_reason(counts["rejections"], "rejected")]
    if "new" not in counts:
        known = "".join(f"; {part}" for part in aside if not part.startswith("0 "))
        return f"{read}, and published {counts['published']:,}{known}."
    kept = [f"{counts[name]:,} {name}" for name in ("new", "unchanged", "changed")]
    others = counts["manifests"]
    also = f" Also read {counted(others, 'other manifest')}." if others else ""
    return f"{read}: {', '.join(kept + aside)}.{also}"


def _by_reason(reasons: dict[str, int], verb: str) -> str:
    each = ", ".join(f"{count:,} {reason}" for reason, count in reasons.items())
    return f"{sum(reasons.values()):,} {verb}" + (f" ({each})" if each else "")
