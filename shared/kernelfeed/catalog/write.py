"""The one write path. Scrapes, imports, reruns and maintainers add and change runs only here.

Each write leaves a row in `run_changes`, the ranker's inbox, in the same transaction. Notify
`GROUPS_TOUCHED` after the commit.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple
from unicodedata import normalize
from uuid import UUID

import orjson
from uuid_utils.compat import uuid7

from kernelfeed.catalog.authors import author_key
from kernelfeed.catalog.code_traits import code_traits
from kernelfeed.catalog.metrics import ranking_value, scale_of
from kernelfeed.catalog.partitions import Partition, partitions_for, title_of
from kernelfeed.catalog.state import ChangeKind, change_between, reasons_unranked
from kernelfeed.infra.database import Connection, Row, copy_in_order, insert_in_order, load_queries
from kernelfeed.infra.telemetry.tracing import current_traceparent
from kernelfeed.manifests import OperationSpec, Sealed
from kernelfeed.manifests.fields import Envelope
from kernelfeed.manifests.operation import models_of
from kernelfeed.models.reruns import Rerun
from kernelfeed.sources.mapped import Candidate
from kernelfeed.sources.messages import Kept
from kernelfeed.text import clip, storable

SQL = load_queries(__file__)

_RUN_COLUMNS = """
    digest id group_id source operation partition_id external_id author implementation status value
    low high source_native bound_ns observed_at implausible doubt unknown_metric authority
    code_traits flags
"""
# All of a run that can change.
_STATE = (
    *("withdrawal", "supersedes", "superseded_by", "source_rank", "author", "bound_ns"),
    *("implausible", "retraction", "accepted", "disputed", "flags", "evidence"),
    *("doubt", "failed_by", "authority", "source", "partition_id", "external_id", "implementation"),
    # Only an upgrade changes these.
    *("group_id", "value", "unknown_metric"),
)
_CHANGE_RUN = SQL["change_run"].format(
    columns=", ".join(_STATE), values=", ".join(f"${n + 2}" for n in range(len(_STATE)))
)


@dataclass(frozen=True, slots=True)
class Added:
    # By digest, whether or not the catalog had the run.
    ids: dict[str, UUID]
    new: set[UUID]
    group_ids: set[int]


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
    manifests: Iterable[Sealed[Envelope]],
    kept: Mapping[str, Kept],
) -> Added:
    """Each comes with its trace. Of several with one digest, the last gives the labels.

    What is new is copied in, which costs half as much as an insert that allows for conflicts. If
    another writer adds the same row meanwhile, `UniqueViolationError` says to start again.
    """
    found = {candidate.run.digest: (candidate, trace) for candidate, trace in candidates}
    known = await transaction.fetch(SQL["run_ids"], list(found)) if found else []
    added = Added(
        {row["digest"]: row["id"] for row in known}, set(), {row["group_id"] for row in known}
    )
    new = [entry for digest, entry in found.items() if digest not in added.ids]
    await _add_manifests(transaction, [*manifests, *(m for c, _ in new for m in c.manifests())])
    if not new:
        return added
    new_runs = [candidate for candidate, _ in new]
    authors = await spell_authors(transaction, new_runs, kept=kept)
    partitions = await partitions_for(transaction, new_runs, kept)
    old_ids = await _ids_to_keep(transaction, new_runs, kept)
    rows, changes = [], []
    for (candidate, trace), author, partition in zip(new, authors, partitions, strict=True):
        run_id = added.ids[candidate.run.digest] = old_ids.get(candidate.run.digest) or uuid7()
        added.new.add(run_id)
        added.group_ids.add(partition.group_id)
        rows.append(_run_row(candidate, run_id, partition, author))
        changes.append((run_id, _Change(partition.group_id, ChangeKind.PUBLISHED, None, trace)))
    await copy_in_order(transaction, "runs", _RUN_COLUMNS, rows)
    dates = ((run_id, kept[digest].published_at) for digest, run_id in old_ids.items())
    await insert_in_order(transaction, SQL["date_runs"], dates)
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
        await transaction.executemany(_CHANGE_RUN, rows)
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


async def spell_authors(
    transaction: Connection,
    candidates: Sequence[Candidate],
    *,
    replacing: Collection[UUID] = (),
    kept: Mapping[str, Kept] | None = None,
) -> list[str]:
    """Each one's author, as it is stored.

    An account at a source keeps its own spelling. A name in a file takes the one that it has
    under that source already, unless only in the runs that are being relabelled.
    """
    names = [storable(clip(candidate.author)) for candidate in candidates]
    typed = {
        place: (candidate.source, author_key(names[place]))
        for place, candidate in enumerate(candidates)
        if not candidate.published
    }
    if typed:
        wanted = zip(*set(typed.values()), strict=True)
        rows = await transaction.fetch(SQL["spellings"], *wanted, list(replacing))
        spellings = {(row["source"], row["key"]): row["author"] for row in rows}
        for place, person in typed.items():
            had = (kept or {}).get(candidates[place].run.digest)
            if had and author_key(had.author) == person[1]:
                names[place] = normalize("NFC", had.author)
            else:
                names[place] = spellings.setdefault(person, normalize("NFC", names[place]))
    await insert_in_order(transaction, SQL["add_authors"], ((n, author_key(n)) for n in set(names)))
    return names


def labels_of(candidate: Candidate) -> dict[str, Any]:
    """The columns, but for its author, that follow what is said of a run and not its manifests."""
    return {
        "source": candidate.source,
        "external_id": candidate.external_id and storable(candidate.external_id),
        "implementation": storable(clip(candidate.implementation_name)),
        "bound_ns": candidate.bound_ns,
        "implausible": candidate.implausible or candidate.doubt is not None,
        "doubt": candidate.doubt,
    }


def value_of(candidate: Candidate) -> tuple[float | None, bool]:
    """What it is ranked by, and whether its metric is unknown."""
    if (primary := candidate.observed.primary) is None:
        return None, False
    metric, unit = primary.metric, primary.unit
    return ranking_value(metric, unit, primary.value), scale_of(metric, unit) is None


async def regroup(transaction: Connection, candidates: Mapping[UUID, Candidate]) -> set[UUID]:
    """Give stored runs the group and the value that they would get now. Gives those that moved."""
    partitions = await partitions_for(transaction, list(candidates.values()), {})
    places = dict(zip(candidates, partitions, strict=True))
    updates, left, counts = [], [], Counter[int]()
    for run in await lock_runs(transaction, candidates):
        value, unknown_metric = value_of(candidates[run["id"]])
        columns: dict[str, Any] = {"value": value, "unknown_metric": unknown_metric}
        if (place := places[run["id"]]).group_id != run["group_id"]:
            columns |= {
                "group_id": place.group_id,
                "partition_id": place.id,
                "source": place.source,
            }
            counts.update({place.group_id: 1, run["group_id"]: -1})
            left.append((run["id"], _Change(run["group_id"], ChangeKind.AMENDED, None, None)))
        updates.append(Update(run, columns))
    await change_runs(transaction, updates)
    await _tell_ranker(transaction, left)
    await insert_in_order(transaction, SQL["recount_groups"], counts.items())
    return {run_id for run_id, _ in left}


async def _ids_to_keep(
    transaction: Connection, candidates: Sequence[Candidate], kept: Mapping[str, Kept]
) -> dict[str, UUID]:
    """An id gives a run's place among the newest, so one from the future is not kept."""
    if not kept:
        return {}
    now = uuid7()
    had = (candidate.run.digest for candidate in candidates if candidate.run.digest in kept)
    digests = {kept[digest].id: digest for digest in had if kept[digest].id < now}
    for row in await transaction.fetch(SQL["taken_ids"], list(digests)):
        del digests[row["id"]]
    return {digest: run_id for run_id, digest in digests.items()}


def _change_in(update: Update, after: Mapping[str, Any]) -> _Change | None:
    was, now, reason = reasons_unranked(update.run), reasons_unranked(after), update.reason
    data: dict[str, Any]
    if update.verified_by:
        kind, data = ChangeKind.VERIFIED, {"rerun": update.verified_by.as_json()}
    elif was != now:
        kind = change_between(was, now)
        data = {"reason": reason.get(kind) if isinstance(reason, Mapping) else reason}
    elif any(update.run[name] != after[name] for name in ("group_id", "value")) or (
        (update.run["authority"] < 0) != (after["authority"] < 0)
    ):
        kind, data = ChangeKind.AMENDED, {}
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


def _run_row(
    candidate: Candidate, run_id: UUID, partition: Partition, author: str
) -> tuple[Any, ...]:
    status, primary, source_native, observed_at = candidate.observed
    value, unknown_metric = value_of(candidate)
    return (
        candidate.run.digest,
        run_id,
        *partition,
        candidate.external_id and storable(candidate.external_id),
        author,
        storable(clip(candidate.implementation_name)),
        status,
        value,
        *((primary and primary.confidence95) or (None, None)),
        source_native,
        candidate.bound_ns,
        observed_at,
        candidate.implausible or candidate.doubt is not None,
        candidate.doubt,
        unknown_metric,
        candidate.authority,
        code_traits(orjson.loads(candidate.implementation.body)["spec"]),
        candidate.flags,
    )
