"""Telling groups apart: the fields in which their conditions differ."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import orjson

from kernelfeed.display import facts
from kernelfeed.display.labels import short
from kernelfeed.infra.database import Executor, Row, load_queries

SQL = load_queries(__file__)
_IN_MANIFESTS = ("operation", "workload", "protocol", "environment")


class Differing(NamedTuple):
    condition: str
    field: str
    # One for each group.
    values: list[str]


async def differing_fields(
    database: Executor, sets: Sequence[Sequence[str]]
) -> list[list[Differing]]:
    """For each set of comparison keys. Groups that are not one always differ in some field."""
    if not sets:
        return []
    rows = await database.fetch(SQL["conditions"], [key for keys in sets for key in keys])
    by_key = {row["key"]: row for row in rows}
    groups = [[by_key[key] for key in keys] for keys in sets]
    unshared = {
        digest
        for some in groups
        for kind in _IN_MANIFESTS
        if len(digests := {group[f"{kind}_digest"] for group in some}) > 1
        for digest in digests
    }
    manifests = await database.fetch(SQL["manifests"], list(unshared)) if unshared else []
    specs = {row["digest"]: orjson.loads(row["body"])["spec"] for row in manifests}
    return [_differing(some, specs) for some in groups]


def _differing(groups: Sequence[Row], specs: Mapping[str, Any]) -> list[Differing]:
    found = []
    for kind in _IN_MANIFESTS:
        if len(set(digests := [group[f"{kind}_digest"] for group in groups])) > 1:
            fields = facts.differences(kind, [specs[digest] for digest in digests])
            found += [Differing(kind, *field) for field in fields.items()]
    if len(set(metrics := [group["metric"] for group in groups])) > 1:
        found.append(Differing("metric", "metric", [each.replace(":", ", ") for each in metrics]))
    keys = [group["key"] for group in groups]
    told = {tuple(each.values[place] for each in found) for place in range(len(groups))}
    if len(told) < len(set(keys)):
        found.append(Differing("work", "reference, inputs or tolerance", list(map(short, keys))))
    return found


async def told_apart(
    database: Executor, looks: Mapping[str, Hashable], *, besides: str = ""
) -> dict[str, dict[str, str]]:
    """By comparison key, a few fields that set a group apart from those that look the same."""
    alike = defaultdict(list)
    for key, look in looks.items():
        alike[look].append(key)
    sets = [keys for keys in alike.values() if len(keys) > 1]
    marks = {}
    for keys, fields in zip(sets, await differing_fields(database, sets), strict=True):
        telling = _telling([each for each in fields if each.condition != besides])
        for place, key in enumerate(keys):
            marks[key] = {each.field: each.values[place] for each in telling}
    return marks


def _telling(fields: Sequence[Differing]) -> list[Differing]:
    """Those that each split the groups further."""
    kept: list[Differing] = []
    for field in sorted(fields, key=lambda each: -len(set(each.values))):
        if _kinds([*kept, field]) > _kinds(kept):
            kept.append(field)
    return kept


def _kinds(fields: Sequence[Differing]) -> int:
    return len(set(zip(*(each.values for each in fields), strict=True)))
