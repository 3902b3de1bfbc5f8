"""The ranker's inbox. Whoever alters a run records the change here, in the same transaction."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple
from uuid import UUID

import orjson

from kernelfeed.catalog.comparison import Conditions, comparison_key, correctness_key, metric_of
from kernelfeed.infra.database import Connection, insert_in_order, load_queries
from kernelfeed.manifests.fields import Envelope
from kernelfeed.sources.mapped import Candidate
from kernelfeed.text import storable

SQL = load_queries(__file__)


class ChangeKind(StrEnum):
    """Each becomes the `run.*` event of its name, but for `amended`, which is only ranked."""

    PUBLISHED = "published"
    RETRACTED = "retracted"
    SUPERSEDED = "superseded"
    REINSTATED = "reinstated"
    VERIFIED = "verified"
    AMENDED = "amended"


@dataclass(frozen=True, slots=True)
class RunChange:
    group_id: int
    run_id: UUID
    kind: ChangeKind
    # The event's data besides `run`, such as its `reason`.
    data: dict[str, Any] | None = None
    traceparent: str | None = None


def change_between(before: Sequence[str], after: Sequence[str]) -> ChangeKind:
    """What to announce when a run's reasons for having no rank go from `before` to `after`."""
    gained = set(after) - set(before)
    if "SUPERSEDED" in gained:
        return ChangeKind.SUPERSEDED
    if gained & {"RETRACTED", "DISPUTED"}:
        return ChangeKind.RETRACTED
    if set(before) - set(after) and not {"RETRACTED", "SUPERSEDED", "DISPUTED"} & set(after):
        return ChangeKind.REINSTATED
    return ChangeKind.AMENDED


async def record_changes(transaction: Connection, changes: Iterable[RunChange]) -> None:
    """Like changes share a row. Notify `GROUPS_TOUCHED` after the commit."""
    alike: dict[tuple[int, str, bytes | None, str | None], list[UUID]] = defaultdict(list)
    for change in changes:
        data = orjson.dumps(change.data) if change.data else None
        alike[change.group_id, change.kind.value, data, change.traceparent].append(change.run_id)
    if alike:
        await transaction.executemany(
            "INSERT INTO run_changes (group_id, kind, data, traceparent, run_ids)"
            " VALUES ($1, $2, $3, $4, $5)",
            [(*shared, run_ids) for shared, run_ids in alike.items()],
        )


class Partition(NamedTuple):
    group_id: int
    source: str
    operation: str
    id: int


async def partitions_for(
    transaction: Connection, candidates: Sequence[Candidate]
) -> list[Partition]:
    """Each candidate's partition. Groups and partitions that are not there yet are added."""
    group_ids = await _group_ids(transaction, candidates)
    places = [
        (group_id, candidate.source, candidate.operation.manifest.metadata.name)
        for group_id, candidate in zip(group_ids, candidates, strict=True)
    ]
    await insert_in_order(transaction, SQL["add_partitions"], set(places))
    rows = await transaction.fetch(SQL["partitions"], list(set(group_ids)))
    partitions = {partition[:3]: partition for partition in map(Partition._make, rows)}
    return [partitions[place] for place in places]


def title_of(manifest: Envelope) -> str:
    return storable(manifest.metadata.title or manifest.metadata.name)


async def _group_ids(transaction: Connection, candidates: Sequence[Candidate]) -> list[int]:
    workloads = {candidate.workload.digest: candidate.workload for candidate in candidates}
    correctness = {digest: correctness_key(each.manifest) for digest, each in workloads.items()}
    conditions = [_conditions(each, correctness[each.workload.digest]) for each in candidates]
    examples = dict(zip(conditions, candidates, strict=True))
    await insert_in_order(
        transaction, SQL["add_groups"], (_group_row(*pair) for pair in examples.items())
    )
    by_key = {comparison_key(each): each for each in examples}
    rows = await transaction.fetch(SQL["group_ids"], list(by_key))
    ids = {by_key[row["key"]]: row["id"] for row in rows}
    return [ids[each] for each in conditions]


def _conditions(candidate: Candidate, correctness: str) -> Conditions:
    return Conditions(
        candidate.operation.digest,
        candidate.workload.digest,
        candidate.protocol.digest,
        candidate.environment.digest,
        correctness,
        metric_of(candidate.observed.primary),
    )


def _group_row(conditions: Conditions, example: Candidate) -> tuple[Any, ...]:
    return (
        comparison_key(conditions),
        example.operation.manifest.metadata.name,
        storable(example.environment.manifest.spec.hardware.product),
        title_of(example.workload.manifest),
        title_of(example.protocol.manifest),
        *conditions,
    )
