"""A filter held against the catalog. A misspelt value would otherwise stay silent for ever."""

import re
from collections.abc import Mapping
from typing import Any

from kernelfeed.catalog import gpus
from kernelfeed.catalog.authors import author_key
from kernelfeed.catalog.references import find_group_id
from kernelfeed.catalog.state import RERUNS
from kernelfeed.errors import InvalidError
from kernelfeed.events.filters import Selector
from kernelfeed.events.log import find_events, kept_events
from kernelfeed.infra.database import Executor, load_queries
from kernelfeed.models.events import EventFilter
from kernelfeed.sources.registry import SOURCES
from kernelfeed.text import clip, suggestion

SQL = load_queries(__file__)
_WHOLE_KEY = re.compile(r"(?:sha256:)?([0-9a-f]{64})")
# What may yet come, unlike a source, which an operator has to name first.
_NOUNS = {
    "operation": "operation",
    "group": "group",
    "gpu": "GPU",
    "author": "author",
    "dethroned": "author",
}
_SOURCES_NAMED = 12


async def resolve_filter(database: Executor, wanted: EventFilter) -> EventFilter:
    """Sources become slugs, and prefixes of groups whole keys. An unknown source is refused."""
    keys = []
    for reference in wanted.group:
        if whole := _WHOLE_KEY.fullmatch(reference.lower()):
            keys.append(f"sha256:{whole[1]}")
        else:
            group_id = await find_group_id(database, reference)
            keys.append(await database.fetchval(SQL["group_key"], group_id))
    if unknown := await _unknown_sources(database, wanted.source):
        raise InvalidError("INVALID_REQUEST", f"source: {unknown[0]}")
    slugs = {source.name: source.slug for source in SOURCES}
    sources = [slugs.get(author_key(name), name) for name in wanted.source]
    return EventFilter.model_validate(wanted.as_query() | {"group": keys, "source": sources})


async def warnings_about(database: Executor, filters: Mapping[str, Any]) -> list[str]:
    """A sentence for each value of a resolved filter that nothing matches yet."""
    warnings = await _unknown_sources(database, filters.get("source", []))
    for name, noun in _NOUNS.items():
        # One who has never lost first place is still a known author.
        facet = "author" if name == "dethroned" else name
        if not (doubtful := await _in_no_event(database, facet, filters.get(name, []))):
            continue
        known = await _in_catalog(database, facet, doubtful)
        warnings += [
            f"Nothing matches the {noun} {clip(value, 80)!r} yet.{suggestion(value, known)}"
            for value in doubtful
            if not any(_means(facet, value, each) for each in known)
        ]
    return list(dict.fromkeys(warnings))


async def _unknown_sources(database: Executor, names: list[str]) -> list[str]:
    built_in = {RERUNS, *(name for source in SOURCES for name in (source.name, source.slug))}
    others = [name for name in names if author_key(name) not in built_in]
    if not (doubtful := await _in_no_event(database, "source", others)):
        return []
    held = await _in_catalog(database, "source", doubtful)
    known = sorted({RERUNS, *held, *(source.slug for source in SOURCES)})
    some = ", ".join(known[:_SOURCES_NAMED]) + (" and more" if known[_SOURCES_NAMED:] else "")
    return [
        f"{clip(name, 80)!r} is not a source.{suggestion(name, known)} They are {some}."
        for name in doubtful
        if not any(_means("source", name, each) for each in known)
    ]


async def _in_no_event(database: Executor, facet: str, values: list[str]) -> list[str]:
    """The index answers at once for most, and spares the catalog a scan."""
    if not values:
        return []
    kept = await kept_events(database)
    newest_first = range(kept.last, kept.forgotten, -1)
    selectors = {value: Selector(EventFilter.model_validate({facet: value})) for value in values}
    return [v for v in values if not await find_events(database, selectors[v], newest_first, 1)]


async def _in_catalog(database: Executor, facet: str, values: list[str]) -> list[str]:
    """All of a facet's values, but of authors and groups, which are many, only those asked for."""
    asked = [list(map(author_key, values))] if facet in ("author", "group") else []
    return [row[0] for row in await database.fetch(SQL[f"known_{facet}s"], *asked)]


def _means(facet: str, value: str, known: str) -> bool:
    return gpus.matches(value, known) if facet == "gpu" else author_key(value) == author_key(known)
