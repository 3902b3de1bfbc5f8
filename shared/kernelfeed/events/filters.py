"""The one definition of what each filter means. An event has tags, and a filter asks for some."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from kernelfeed.catalog import gpus
from kernelfeed.catalog.authors import author_key, is_dethroned
from kernelfeed.models.events import EventFilter, EventType

Tag = tuple[str, str]
_EXACT_FILTERS = ("type", "source", "operation", "group", "author", "dethroned", "evidence", "flag")
_BACKFILLED = {EventType.RUN_PUBLISHED, EventType.RUN_SUPERSEDED, EventType.LEADER_CHANGED}
_BROAD_FILTERS = {"type", "source", "gpu", "maxRank"}
_SUMMARY: Tag = ("type", EventType.SOURCE_BACKFILLED.value)


class Facets(NamedTuple):
    """All that a filter can know of an event."""

    tags: list[Tag]
    rank: int | None
    gpu: str
    backfill: bool = False


def facets_of(event: Mapping[str, Any]) -> Facets:
    data, tags, rank, gpu = event["data"], [("type", event["type"])], None, ""
    leader, previous = data.get("leader"), data.get("previous")
    if run := data.get("run") or leader or previous:
        tags += (
            ("source", run["source"]),
            ("operation", run["operation"]),
            ("group", run["comparisonKey"]),
            ("author", run["author"]),
            ("evidence", run["evidence"]),
        )
        tags += [("flag", flag) for flag in run.get("flags", ())]
        gpu = run["gpu"]
        if rank := run["rank"]:
            tags.append(("rank", str(_band(rank))))
        if previous and is_dethroned(previous, leader):
            tags += (("author", previous["author"]), ("dethroned", previous["author"]))
    elif rerun := data.get("rerun"):
        tags += [(name, rerun[name]) for name in ("operation", "author") if rerun.get(name)]
        tags += [("source", rerun["claimSource"])] if rerun.get("claimSource") else []
        gpu = rerun.get("hardware") or ""
    elif source := data.get("source"):
        tags.append(("source", source))
    tags = [(name, _folded(name, value)) for name, value in tags]
    if gpu:
        tags += [("gpu", key) for key in gpus.keys_of(gpu)]
    return Facets(tags, rank, gpu, event.get("backfill", False))


class Selector:
    """A filter, ready to apply. Its groups must be whole keys.

    `for_people` leaves backfill out, and gives its summary to whoever would have had much of it.
    """

    def __init__(self, wanted: EventFilter, *, for_people: bool = False) -> None:
        values = {n: [_folded(n, value) for value in getattr(wanted, n)] for n in _EXACT_FILTERS}
        values["gpu"] = [gpus.key_of(gpu) for gpu in wanted.gpu]
        if wanted.max_rank:
            values["rank"] = [str(band) for band in range(_band(wanted.max_rank) + 1)]
        # An event that is picked has a tag of each clause. An index can find those that do.
        self.clauses = [{(name, value) for value in some} for name, some in values.items() if some]
        self._max_rank, self._gpus, self._for_people = wanted.max_rank, wanted.gpu, for_people
        is_broad = wanted.as_query().keys() <= _BROAD_FILTERS
        if for_people and is_broad and not (wanted.type and _BACKFILLED.isdisjoint(wanted.type)):
            for clause in self.clauses:
                if all(name != "source" for name, _ in clause):
                    clause.add(_SUMMARY)
        self.picks_all = not (self.clauses or for_people)

    def picks(self, event: Facets) -> bool:
        if self._for_people and (event.backfill or _SUMMARY in event.tags):
            return not (event.backfill or any(c.isdisjoint(event.tags) for c in self.clauses))
        if self._max_rank and (event.rank is None or event.rank > self._max_rank):
            return False
        if self._gpus and not any(gpus.matches(gpu, event.gpu) for gpu in self._gpus):
            return False
        return not any(clause.isdisjoint(event.tags) for clause in self.clauses)


def _folded(name: str, value: str) -> str:
    """What people type matches in any letter case. The other tags have one spelling."""
    return author_key(value) if name in ("source", "operation", "author", "dethroned") else value


def _band(rank: int) -> int:
    """1, 2, 3 to 4, 5 to 8 and so on share a tag, since a tag for each rank would index badly."""
    return (rank - 1).bit_length()
