"""The comparison group of each new run, and its partition of that group."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from kernelfeed.catalog.comparison import Conditions, comparison_key, correctness_key, metric_of
from kernelfeed.infra.database import Connection, insert_in_order, load_queries
from kernelfeed.manifests.fields import Envelope
from kernelfeed.sources.mapped import Candidate
from kernelfeed.text import storable

SQL = load_queries(__file__)


class Partition(NamedTuple):
    """The runs of one group that share a source and an operation's name."""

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
