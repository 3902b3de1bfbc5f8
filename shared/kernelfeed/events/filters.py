"""The one definition of what each filter means. An event has tags, and a filter asks for some."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from kernelfeed.models.events import EventFilter

Tag = tuple[str, str]
_EXACT_FILTERS = ("type", "source", "operation", "group", "author", "dethroned", "evidence")


class Facets(NamedTuple):
    """All that a filter can know of an event."""

    tags: list[Tag]
    rank: int | None


def facets_of(event: Mapping[str, Any]) -> Facets:
    data, tags, rank = event["data"], [("type", event["type"])], None
    leader, previous = data.get("leader"), data.get("previous")
    if run := data.get("run") or leader or previous:
        tags += (
            ("source", run["source"]),
            ("operation", run["operation"]),
            ("group", run["comparisonKey"]),
            ("author", run["author"]),
            ("evidence", run["evidence"]),
            *_gpu_tags(run["gpu"]),
        )
        if rank := run["rank"]:
            tags.append(("rank", str(_band(rank))))
        if previous and (not leader or leader["author"] != previous["author"]):
            tags += (("author", previous["author"]), ("dethroned", previous["author"]))
    elif rerun := data.get("rerun"):
        tags += [(name, rerun[name]) for name in ("operation", "author") if rerun.get(name)]
        tags += _gpu_tags(rerun.get("hardware") or "")
    elif source := data.get("source"):
        tags.append(("source", source))
    return Facets(tags, rank)


class Selector:
    """A filter, ready to apply. Its groups must be whole keys."""

    def __init__(self, wanted: EventFilter) -> None:
        values = {name: getattr(wanted, name) for name in _EXACT_FILTERS}
        values["gpu"] = [gpu.lower() for gpu in wanted.gpu]
        if wanted.max_rank:
            values["rank"] = [str(band) for band in range(_band(wanted.max_rank) + 1)]
        # An event that is picked has a tag of each clause. An index can find those that do.
        self.clauses = [{(name, value) for value in some} for name, some in values.items() if some]
        self._max_rank = wanted.max_rank

    def picks(self, event: Facets) -> bool:
        if self._max_rank and (event.rank is None or event.rank > self._max_rank):
            return False
        return not any(clause.isdisjoint(event.tags) for clause in self.clauses)


@lru_cache(maxsize=256)
def _gpu_tags(gpu: str) -> tuple[Tag, ...]:
    """As on `/runs`, a name's last words will do: `b200` is an `NVIDIA B200`, but not a GB200."""
    words = gpu.lower().split(" ")
    return tuple(("gpu", " ".join(words[first:])) for first in range(len(words)))


def _band(rank: int) -> int:
    """1, 2, 3 to 4, 5 to 8 and so on share a tag, since a tag for each rank would index badly."""
    return (rank - 1).bit_length()
