"""The one write path. Scrapes, imports, reruns and maintainers add and change runs only here.

Each write leaves a row in `run_changes`, the ranker's inbox, in the same transaction. Notify
`GROUPS_TOUCHED` after the commit.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple
from uuid import UUID

import orjson
from uuid_utils.compat import uuid7

from kernelfeed.catalog.code_traits import code_traits
from kernelfeed.catalog.partitions import Partition, partitions_for, title_of
from kernelfeed.catalog.state import ChangeKind, change_between, reasons_unranked
from kernelfeed.infra.database import Connection, Row, copy_in_order, insert_in_order, load_queries
from kernelfeed.infra.telemetry.tracing import current_traceparent
from kernelfeed.manifests import OperationSpec, Sealed
from kernelfeed.manifests.fields import Envelope
from kernelfeed.manifests.operation import models_of
from kernelfeed.models.reruns import Rerun
from kernelfeed.sources.mapped import Candidate
from kernelfeed.text import clip, storable

SQL = load_queries(__file__)

_RUN_COLUMNS = """
    digest id group_id source operation partition_id external_id author implementation status value
    low high source_native bound_ns observed_at implausible code_traits flags
"""
# All of a run that can change, in the order of the query `change_run`.
_STATE = (
    *("withdrawal", "supersedes", "superseded_by", "source_rank", "author", "bound_ns"),
    *("implausible", "retraction", "accepted", "disputed", "flags", "evidence"),
)


@dataclass(frozen=True, slots=True)
class Added:
    # By digest, whether or not the catalog had the run.
    ids: dict[str, UUID]
    new: set[UUID]


class Update(NamedTuple):
    # As `lock_runs` gave it.
    run: Row
    columns: Mapping[str, Any]
    # What subscribers are told, if its standing changes; by kind where that matters.
    reason: str | Mapping[ChangeKind, str | None] | None = None
    # The rerun that has just raised its evidence.
    verified_by: Rerun | None = None


class _Change(NamedTuple):
    group_id: int
    kind: ChangeKind
    # The event's data besides `run`, as JSON.
    data: bytes | None
    traceparent: str | None


async def add_runs(
    transaction: Connection,
    candidates: Iterable[tuple[Candidate, str | None]],
    manifests: Iterable[Sealed[Envelope]] = (),
) -> Added:
    """Each comes with its trace. Of several with one digest, the last gives the labels.

    What is new is copied in, which costs half as much as an insert that allows for conflicts. If
    another writer adds the same row meanwhile, `UniqueViolationError` says to start again.
    """
    found = {candidate.run.digest: (candidate, trace) for candidate, trace in candidates}
    known = await transaction.fetch(SQL["run_ids"], list(found)) if found else []
    added = Added({row["digest"]: row["id"] for row in known}, set())
    new = [entry for digest, entry in found.items() if digest not in added.ids]
    await _add_manifests(transaction, [*manifests, *(m for c, _ in new for m in c.manifests())])
    authors = {(author_of(candidate),) for candidate, _ in found.values()}
    await insert_in_order(transaction, SQL["add_authors"], authors)

    partitions = await partitions_for(transaction, [c for c, _ in new]) if new else []
    rows, changes = [], []
    for (candidate, trace), partition in zip(new, partitions, strict=True):
        run_id = added.ids[candidate.run.digest] = uuid7()
        added.new.add(run_id)
        rows.append(_run_row(candidate, run_id, partition))
        changes.append((run_id, _Change(partition.group_id, ChangeKind.PUBLISHED, None, trace)))
    await copy_in_order(transaction, "runs", _RUN_COLUMNS, rows)
    await _tell_ranker(transaction, changes)
    return added


async def lock_runs(transaction: Connection, ids: Collection[UUID]) -> list[Row]:
    return await transaction.fetch(SQL["lock_runs"], list(ids))


async def change_runs(
    transaction: Connection, updates: Iterable[Update]
) -> dict[UUID, ChangeKind | None]:
    """The runs that were not so already, each with what the ranker is told of it, if anything."""
    rows, changes = [], {}
    for update in updates:
        assert update.columns.keys() <= set(_STATE)
        after = {**update.run, **update.columns}
        if after != dict(update.run):
            rows.append([after[column] for column in ("id", *_STATE)])
            changes[after["id"]] = _change_in(update, after)
    if rows:
        await transaction.executemany(SQL["change_run"], rows)
    await _tell_ranker(transaction, [(run_id, c) for run_id, c in changes.items() if c])
    return {run_id: change.kind if change else None for run_id, change in changes.items()}


async def announce_runs(
    transaction: Connection, runs: Iterable[Row], kind: ChangeKind, data: Mapping[str, Any]
) -> None:
    """For news of runs that is no change in their standing."""
    said, trace = orjson.dumps(data), current_traceparent()
    await _tell_ranker(
        transaction, [(r["id"], _Change(r["group_id"], kind, said, trace)) for r in runs]
    )


async def relabel(transaction: Connection, manifests: Sequence[Sealed[Envelope]]) -> None:
    if manifests:
        digests, bodies = [m.digest for m in manifests], [m.body for m in manifests]
        await transaction.execute(SQL["update_metadata"], digests, bodies)


def author_of(candidate: Candidate) -> str:
    return storable(clip(candidate.author))


def _change_in(update: Update, after: Mapping[str, Any]) -> _Change | None:
    was, now, reason = reasons_unranked(update.run), reasons_unranked(after), update.reason
    data: dict[str, Any]
    if update.verified_by:
        kind, data = ChangeKind.VERIFIED, {"rerun": update.verified_by.as_json()}
    elif was != now:
        kind = change_between(was, now)
        data = {"reason": reason.get(kind) if isinstance(reason, Mapping) else reason}
    else:
        return None
    return _Change(after["group_id"], kind, orjson.dumps(data), current_traceparent())


async def _tell_ranker(transaction: Connection, changes: Iterable[tuple[UUID, _Change]]) -> None:
    """Like changes share a row."""
    alike: dict[_Change, list[UUID]] = defaultdict(list)
    for run_id, change in changes:
        alike[change].append(run_id)
    if alike:
        rows = [(*change, run_ids) for change, run_ids in alike.items()]
        await transaction.executemany(SQL["add_changes"], rows)


async def _add_manifests(transaction: Connection, manifests: Iterable[Sealed[Envelope]]) -> None:
    rows, operations = {}, {}
    for sealed in manifests:
        rows[sealed.digest] = (sealed.digest, sealed.kind.__name__, sealed.body)
        if sealed.kind is OperationSpec:
            operations[sealed.manifest.metadata.name, sealed.digest] = sealed.manifest
    for known in await transaction.fetch(SQL["known_manifests"], list(rows)) if rows else ():
        del rows[known["digest"]]
    await copy_in_order(transaction, "manifests", "digest kind body", rows.values())
    named = [
        (*key, title_of(manifest), manifest.spec.family, " ".join(models_of(manifest)))
        for key, manifest in operations.items()
        if isinstance(manifest, OperationSpec)
    ]
    await insert_in_order(transaction, SQL["add_operations"], named)


def _run_row(candidate: Candidate, run_id: UUID, partition: Partition) -> tuple[Any, ...]:
    status, primary, source_native, observed_at = candidate.observed
    return (
        candidate.run.digest,
        run_id,
        *partition,
        candidate.external_id and storable(candidate.external_id),
        author_of(candidate),
        storable(clip(candidate.implementation_name)),
        status,
        primary and primary.value,
        *((primary and primary.confidence95) or (None, None)),
        source_native,
        candidate.bound_ns,
        observed_at,
        candidate.implausible,
        code_traits(orjson.loads(candidate.implementation.body)["spec"]),
        candidate.flags,
    )
