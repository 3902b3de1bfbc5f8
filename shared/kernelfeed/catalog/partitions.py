"""The comparison group of each new run, and its partition of that group.

Work that the manifests cannot tell apart would share a comparison key. The first to come keeps the
key, unless a source has published results under it, and each other gets one of its own.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from kernelfeed.catalog.comparison import Conditions, comparison_key, correctness_key, metric_of
from kernelfeed.infra.database import Connection, insert_in_order, load_queries
from kernelfeed.manifests.digests import digest
from kernelfeed.manifests.fields import Envelope
from kernelfeed.problems.work import Work
from kernelfeed.sources.mapped import Candidate
from kernelfeed.sources.messages import Kept
from kernelfeed.text import storable

SQL = load_queries(__file__)


class Partition(NamedTuple):
    """The runs of one group that share a source and an operation's name."""

    group_id: int
    source: str
    operation: str
    id: int


class _Need(NamedTuple):
    conditions: Conditions
    work: Work | None
    published: bool
    # An export says that it did not have the key that its manifests give.
    apart: bool


@dataclass
class _Group:
    key: str
    name: str
    work: Work | None
    published: bool
    id: int | None = None
    changed: bool = False

    def does(self, work: Work) -> bool:
        return (self.work or Work(self.name)).matches(work)


async def partitions_for(
    transaction: Connection, candidates: Sequence[Candidate], kept: Mapping[str, Kept]
) -> list[Partition]:
    """Each candidate's partition. Groups and partitions that are not there yet are added."""
    group_ids = await _group_ids(transaction, candidates, kept)
    places = [
        (group_id, candidate.source, candidate.operation.manifest.metadata.name)
        for group_id, candidate in zip(group_ids, candidates, strict=True)
    ]
    return await partitions_at(transaction, places)


async def partitions_at(
    transaction: Connection, places: Sequence[tuple[int, str, str]]
) -> list[Partition]:
    """Each place is a group's id, a source and an operation's name."""
    await insert_in_order(transaction, SQL["add_partitions"], set(places))
    rows = await transaction.fetch(SQL["partitions"], list({place[0] for place in places}))
    partitions = {partition[:3]: partition for partition in map(Partition._make, rows)}
    return [partitions[place] for place in places]


def title_of(manifest: Envelope) -> str:
    return storable(manifest.metadata.title or manifest.metadata.name)


async def _group_ids(
    transaction: Connection, candidates: Sequence[Candidate], kept: Mapping[str, Kept]
) -> list[int]:
    workloads = {candidate.workload.digest: candidate.workload for candidate in candidates}
    correctness = {digest: correctness_key(each.manifest) for digest, each in workloads.items()}
    needs = [_need(each, correctness[each.workload.digest], kept) for each in candidates]
    examples = dict(zip(needs, candidates, strict=True))
    known: dict[str, list[_Group]] = defaultdict(list)
    keys = list({comparison_key(need.conditions) for need in examples})
    for row in await transaction.fetch(SQL["groups_by_published_key"], keys):
        work = row["work"] and Work(*row["work"])
        group = _Group(row["key"], row["operation"], work, row["published"], row["id"])
        known[row["published_key"] or row["key"]].append(group)

    chosen: dict[_Need, _Group] = {}
    new: dict[str, tuple[_Group, _Need]] = {}
    for need in sorted(examples, key=lambda need: not need.published):
        name = examples[need].operation.manifest.metadata.name
        group = chosen[need] = _choose(known[comparison_key(need.conditions)], need, name)
        if group.id is None:
            new.setdefault(group.key, (group, need))
    changes = [
        (group.id, group.key, key, group.work, group.published)
        for key, groups in sorted(known.items())
        for group in groups
        if group.changed and group.id
    ]
    if changes:
        await transaction.executemany(SQL["change_group"], changes)
    if new:
        rows = (_group_row(group, need.conditions, examples[need]) for group, need in new.values())
        await insert_in_order(transaction, SQL["add_groups"], rows)
    ids = {group.key: group.id for group in chosen.values() if group.id}
    if new:
        ids |= {
            row["key"]: row["id"] for row in await transaction.fetch(SQL["group_ids"], list(new))
        }
    by_need = {need: ids[group.key] for need, group in chosen.items()}
    return [by_need[need] for need in needs]


def _choose(groups: list[_Group], need: _Need, name: str) -> _Group:
    """Among those that share its published key, to which a new one is added."""
    key, work = comparison_key(need.conditions), need.work
    group = holder = next((each for each in groups if each.key == key), None)
    if need.published:
        if holder and holder.work and not holder.published and not holder.does(work or Work(name)):
            own_key = _key_apart(key, holder.work)
            if all(each.key != own_key for each in groups):
                holder.key, holder.changed, group = own_key, True, None
    elif work:
        fitting = (
            each for each in groups if each.does(work) and not (need.apart and each is holder)
        )
        group = min(fitting, key=lambda each: each is not holder, default=None)
        if holder or need.apart:
            key = _key_apart(key, work)
    if group is None:
        groups.append(group := _Group(key, name, work, need.published))
    learnt = group.work
    if work and group.does(work):
        learnt = (group.work or work).completed_by(work)
    if learnt != group.work or need.published > group.published:
        group.work, group.published, group.changed = learnt, group.published or need.published, True
    return group


def _key_apart(published_key: str, work: Work) -> str:
    return digest({"key": published_key, "work": [work.reference or work.name, work.case or ""]})


def _need(candidate: Candidate, correctness: str, kept: Mapping[str, Kept]) -> _Need:
    conditions = Conditions(
        candidate.operation.digest,
        candidate.workload.digest,
        candidate.protocol.digest,
        candidate.environment.digest,
        correctness,
        metric_of(candidate.observed.primary),
    )
    had = kept.get(candidate.run.digest) if kept else None
    apart = had is not None and had.comparison_key != comparison_key(conditions)
    return _Need(conditions, candidate.work, candidate.published, apart)


def _group_row(group: _Group, conditions: Conditions, example: Candidate) -> tuple[Any, ...]:
    return (
        group.key,
        group.name,
        storable(example.environment.manifest.spec.hardware.product),
        title_of(example.workload.manifest),
        title_of(example.protocol.manifest),
        *conditions,
        comparison_key(conditions),
        group.published,
        *(group.work or (None, None, None)),
    )
