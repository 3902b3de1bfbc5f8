"""Each event as a sentence and a link, for chat, Atom and the terminal. Callers escape it."""

from collections.abc import Mapping
from typing import Any, NamedTuple
from urllib.parse import quote

from kernelfeed.catalog.authors import is_dethroned
from kernelfeed.display import wording
from kernelfeed.models.events import TEST_EVENT, TYPE_PREFIX, EventType
from kernelfeed.text import clip, counted, format_measurement, printable

Data = Mapping[str, Any]
MAX_SENTENCE = 700
_NAME, _REASON = 80, 200
_CAUSES = {
    "retraction": " after a retraction",
    "supersession": " after a correction",
    "reinstatement": " after a reinstatement",
}


class EventText(NamedTuple):
    sentence: str
    link: str


def tell(event: Mapping[str, Any], base_url: str) -> EventText:
    kind, data = event["type"], event["data"]
    family, _, change = kind.removeprefix(TYPE_PREFIX).partition(".")
    subject = quote(event["subject"], safe=":")
    if kind == EventType.LEADER_CHANGED:
        sentence, path = _leader_changed(data), f"/groups/{subject}"
    elif family == "run":
        sentence, path = _run_changed(change, data), f"/runs/{subject}"
    elif family == "rerun":
        sentence, path = _rerun_moved(change, data["rerun"]), f"/reruns/{data['rerun']['id']}"
    elif kind == EventType.SOURCE_FAILING:
        sentence, path = f"The source {_name(data['source'])} is failing{_why(data)}", "/status"
    elif kind == EventType.SOURCE_RECOVERED:
        sentence, path = f"The source {_name(data['source'])} has recovered", "/status"
    elif kind == EventType.SOURCE_BACKFILLED:
        runs, path = counted(data["runs"], "earlier run"), f"/runs?source={subject}"
        sentence = f"The catalog took in {runs} from {_name(data['source'])}"
    elif kind == EventType.CATALOG_RESTORED:
        last = int(data["lastKept"])
        sentence, path = f"The catalog was restored from a backup that ends at event {last}", "/"
    elif kind == TEST_EVENT:
        sentence, path = "This is a test from Kernelfeed: the subscription works", "/"
    else:
        # A command may be older than the catalog that it watches.
        sentence, path = f"{_name(kind)}: {_name(event['subject'])}", "/"
    return EventText(printable(clip(f"{sentence}.", MAX_SENTENCE)), base_url.rstrip("/") + path)


def filter_in_words(given: Data) -> str:
    terms = (
        f"{name} {' or '.join(value) if isinstance(value, list) else value}"
        for name, value in given.items()
    )
    return ", ".join(terms).replace(TYPE_PREFIX, "") or "all events"


def _run_changed(change: str, data: Data) -> str:
    run = data["run"]
    if change == "published":
        standing = f"rank {run['rank']} of {run['groupSize']}" if run["rank"] else "unranked"
        return f"{_name(run['author'])} published {_result(run)} on {_where(run)}: {standing}"
    whose = f"{_name(run['author'])}'s run of {_where(run)}"
    if change == "verified":
        return f"{whose} is now {run['evidence']}, at {_result(run)}"
    if change == "audit_failed":
        reason = (data.get("reason") or "").partition("failed the audit: ")[2]
        return f"{whose} fails the audit{_why({'reason': reason})}"
    return f"{whose} was {wording.change(change, run['ineligible'])}{_why(data)}"


def _leader_changed(data: Data) -> str:
    leader, previous = data["leader"], data["previous"]
    cause = _CAUSES.get(data["cause"], "")
    if (
        data["cause"] == "retraction"
        and (word := wording.change("retracted", previous["ineligible"])) != "retracted"
    ):
        cause = f" after the leader was {word}"
    if not leader:
        return f"{_name(previous['author'])} lost first place on {_where(previous)}{cause}"
    who, feat = _name(leader["author"]), f"{_where(leader)} with {_result(leader)}{cause}"
    if not previous:
        return f"{who} is the first to lead {feat}"
    gain = data["improvement"] or 0
    margin = f", {gain:.1%} better than {_result(previous)}" if gain >= 0.0005 else ""
    if not is_dethroned(previous, leader):
        return f"{who} still leads {feat}{margin}"
    return f"{who} took first place from {_name(previous['author'])} on {feat}{margin}"


def _rerun_moved(change: str, rerun: Data) -> str:
    which = "A rerun"
    for word, fact in (("of", "operation"), ("by", "author"), ("on", "hardware")):
        if rerun.get(fact):
            which += f" {word} {_name(rerun[fact])}"
    if change == "started":
        return f"{which} started"
    if change == "queued":
        return f"{which} was queued"
    if verdict := rerun.get("verdict"):
        time = rerun.get("measuredNs")
        at = f" at {format_measurement(time, 'ns')}" if time else ""
        return f"{which} finished: {verdict}{at}"
    ending = "failed" if rerun["state"] == "failed" else f"was {rerun['state']}"
    return f"{which} {ending}{_why(rerun)}"


def _result(run: Data) -> str:
    primary = run["primary"]
    return format_measurement(primary["value"], primary["unit"]) if primary else "a run"


def _where(run: Data) -> str:
    return f"{_name(run['operation'])} ({_name(run['gpu'])})"


def _why(data: Data) -> str:
    reason = " ".join((data.get("reason") or "").split()).rstrip(".")
    return f": {clip(reason, _REASON)}" if reason else ""


def _name(text: str) -> str:
    return clip(text, _NAME)
