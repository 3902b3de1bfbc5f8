"""Groups that a published key splits, though only the spelling of their GPU differs."""

from collections.abc import Sequence
from typing import Any

import orjson

from kernelfeed.catalog import gpus
from kernelfeed.infra.database import Executor, Row, load_queries
from kernelfeed.problems.work import Work

SQL = load_queries(__file__)


async def groups_on_the_same_gpu(database: Executor, groups: Sequence[Row]) -> dict[str, list[str]]:
    """Keys by key. Each row has `elsewhere`: the groups that differ from it in environment."""
    pairs = [
        (group["key"], key, group["environment_digest"], environment)
        for group in groups
        for key, gpu, environment, work in group["elsewhere"]
        if gpus.same_product(gpu, group["gpu"]) and gpus.same_product(group["gpu"], gpu)
        if not (work and group["work"]) or Work(*work).matches(Work(*group["work"]))
    ]
    digests = list({digest for pair in pairs for digest in pair[2:]})
    rows = await database.fetch(SQL["manifests"], digests) if digests else []
    rest = {row["digest"]: _but_for_its_name(row["body"]) for row in rows}
    found: dict[str, list[str]] = {group["key"]: [] for group in groups}
    for key, other, ours, theirs in pairs:
        if rest[ours] == rest[theirs]:
            found[key].append(other)
    return found


def _but_for_its_name(environment: bytes) -> dict[str, Any]:
    """The architecture follows from the spelling: only some names are known."""
    spec: dict[str, Any] = orjson.loads(environment)["spec"]
    return spec | {"hardware": spec["hardware"] | {"product": None, "architecture": None}}
