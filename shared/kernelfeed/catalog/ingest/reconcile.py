"""Bringing stored runs into line with what their raw records now say.

Several scrapes and files may give one run. One of them is its home, which decides its standing and
its labels: a listing if it is on one, and otherwise whoever gave it first.
"""

from collections import defaultdict
from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

import orjson

from kernelfeed.catalog.ingest.annotations import take_back
from kernelfeed.catalog.ingest.pages import MappedPage, kept_in
from kernelfeed.catalog.ingest.snapshots import Scope, add_snapshot, load_snapshots
from kernelfeed.catalog.ingest.stored import records_of
from kernelfeed.catalog.partitions import partitions_at
from kernelfeed.catalog.retractions import Snapshot, Standing, Version, believed, resolve
from kernelfeed.catalog.state import Authority, ChangeKind
from kernelfeed.catalog.write import (
    Added,
    Update,
    change_runs,
    labels_of,
    lock_runs,
    relabel,
    spell_authors,
)
from kernelfeed.infra.database import Connection, Row, load_queries
from kernelfeed.sources.mapped import Candidate, Skip
from kernelfeed.sources.messages import Kept, ListingSnapshot

SQL = load_queries(__file__)
UNDONE = "The import that brought it was undone."
# A change in these counts as a change of the run.
_SHOWN = ("author", "source")
_REASONS = {
    ChangeKind.SUPERSEDED: "The source has replaced this record with another version.",
    ChangeKind.REINSTATED: "The source stands by it again.",
}


@dataclass
class Reconciled:
    # Runs that replace another, or whose own standing or labels changed.
    changed: set[UUID] = field(default_factory=set)
    # Those among them that gave way to another run, with that run.
    replaced: dict[UUID, UUID] = field(default_factory=dict)
    faults: dict[UUID, str] = field(default_factory=dict)
    # Source, scope and listing of each snapshot that must be taken once more.
    unconfirmed: set[tuple[str, str, str]] = field(default_factory=set)
    # What an export that is being restored says of these runs.
    kept: Mapping[str, Kept] = field(default_factory=dict)


@dataclass
class _Decided:
    standings: dict[UUID, Standing] = field(default_factory=dict)
    # The version whose labels each run shows.
    newest: dict[UUID, Version] = field(default_factory=dict)
    repeated: set[UUID] = field(default_factory=set)
    # A board's rows follow their owner's new name, which this version gives.
    named_by: dict[UUID, Version] = field(default_factory=dict)


async def reconcile(
    transaction: Connection,
    pages: Sequence[MappedPage],
    new_snapshots: Sequence[ListingSnapshot],
    added: Added,
    import_id: int | None,
) -> Reconciled:
    """The caller holds the lock of every scope in `pages` and `new_snapshots`."""
    result, decided = Reconciled(kept=kept_in(pages)), _Decided()
    keys: dict[Scope, set[str]] = defaultdict(set)
    unlisted: set[str] = set()
    skipped: set[str] = set()
    candidates: dict[UUID, Candidate] = {}
    for page in pages:
        candidates.update((record.fingerprint, c) for record, c in page.candidates())
        if not page.raw.listing:
            unlisted.update(record.scope for record, _ in page.candidates())
        elif page.records:
            keys[page.raw.source, page.raw.listing.scope].update(r.key for r in page.records)
            skipped.update(r.key for r in page.records if isinstance(r.outcome, Skip))
    snapshotted = {(snapshot.source, snapshot.listing.scope) for snapshot in new_snapshots}
    if keys or snapshotted:
        snapshots = await load_snapshots(transaction, list(snapshotted | keys.keys()))
        for snapshot in new_snapshots:
            known = snapshots[snapshot.source, snapshot.listing.scope][snapshot.listing.name]
            if fault := await add_snapshot(transaction, snapshot, known, import_id):
                result.faults[snapshot.id] = fault
        for scope in snapshotted:
            always = _always_listed(snapshots[scope])
            others = await transaction.fetch(SQL["keys_not_owned_by"], *scope, always)
            keys[scope].update(row["key"] for row in others)
        async for scope, versions in _versions(transaction, keys):
            unconfirmed = _decide(versions, snapshots[scope], decided)
            result.unconfirmed |= {(*scope, name) for name in unconfirmed}
        await _apply(transaction, decided, candidates, added.new, result)
        copies = await transaction.fetch(
            SQL["scopes_of_copies"], list(added.group_ids), list(skipped)
        )
        unlisted.update(row["scope"] for row in copies)
    if unlisted:
        await _reconcile_unlisted(transaction, unlisted, candidates, added, result, import_id)
    return result


async def _reconcile_unlisted(
    transaction: Connection,
    scopes: Collection[str],
    candidates: Mapping[UUID, Candidate],
    added: Added,
    result: Reconciled,
    import_id: int | None,
) -> None:
    decided = await _decide_unlisted(transaction, scopes)
    await _heed_others(transaction, decided, candidates, added.new)
    await _apply(transaction, decided, candidates, added.new, result)
    revised = decided.repeated | {run for run, each in decided.standings.items() if each.supersedes}
    if revised:
        # So that going back to what the file said before is news again.
        results = [f"{decided.newest[run].twin}{decided.newest[run].key}" for run in revised]
        await transaction.execute(SQL["forget_corrected"], results, import_id)


async def reconcile_stored(
    transaction: Connection,
    run_ids: Collection[UUID],
    rows: Collection[tuple[str, str, str]] = (),
    *,
    reason: str | None = None,
    kept: Mapping[str, Kept] | None = None,
) -> Reconciled:
    """For runs, and rows of listings by source, scope and key, whose records changed in place."""
    result, decided = Reconciled(kept=kept or {}), _Decided()
    keys: dict[Scope, set[str]] = defaultdict(set)
    unlisted: set[str] = set()
    for source, scope, key in rows:
        keys[source, scope].add(key)
    for row in await transaction.fetch(SQL["places_of_runs"], list(run_ids)):
        if row["listing"]:
            keys[row["source"], row["scope"]].add(row["key"])
        else:
            unlisted.add(row["scope"])
    if keys:
        snapshots = await load_snapshots(transaction, list(keys))
        async for place, versions in _versions(transaction, keys):
            _decide(versions, snapshots[place], decided)
    for row in await transaction.fetch(SQL["undone_runs"], list(run_ids)):
        decided.standings[row["id"]] = Standing(UNDONE)
    candidates = await _read_again(transaction, decided.newest)
    await _apply(transaction, decided, candidates, (), result, reason)

    copies = await transaction.fetch(SQL["scopes_near"], list(run_ids), [key for *_, key in rows])
    decided = await _decide_unlisted(transaction, unlisted | {row["scope"] for row in copies})
    candidates = await _read_again(transaction, decided.newest)
    await _heed_others(transaction, decided, candidates, ())
    await _apply(transaction, decided, candidates, (), result, reason)
    return result


def _always_listed(listings: dict[str, list[Snapshot]]) -> list[str]:
    """Those on every snapshot were not missing before a new one, and are not missing after."""
    entries = [set(snapshot.entries) for taken in listings.values() for snapshot in taken]
    return list(set.intersection(*entries))


async def _versions(
    transaction: Connection, keys: Mapping[Scope, set[str]]
) -> AsyncIterator[tuple[Scope, list[Version]]]:
    """For each scope, every version of each record whose standing may have changed."""
    with_twins = await transaction.fetch(SQL["with_provisional"], *zip(*keys, strict=True))
    # There, any record may be the twin of any other.
    whole: set[Scope] = set(map(tuple, with_twins))
    for scope in whole:
        yield scope, [Version(*row[2:]) for row in await transaction.fetch(SQL["versions"], *scope)]
    wanted = [(*scope, key) for scope in keys.keys() - whole for key in keys[scope]]
    columns = list(zip(*wanted, strict=True))
    found: dict[Scope, list[Version]] = defaultdict(list)
    for row in await transaction.fetch(SQL["versions_by_key"], *columns) if columns else ():
        found[row[0], row[1]].append(Version(*row[2:]))
    for each in found.items():
        yield each


def _decide(
    versions: list[Version], listings: Mapping[str, list[Snapshot]], decided: _Decided
) -> set[str]:
    """Gives the listings on which a loss awaits a second snapshot."""
    judged = {name: believed(taken) for name, taken in listings.items()}
    resolution = resolve(versions, {name: kept for name, (kept, _) in judged.items()})
    decided.standings |= resolution.standings
    decided.newest |= resolution.newest
    decided.repeated |= resolution.repeated
    decided.named_by |= resolution.named_by
    return {name for name in resolution.unconfirmed if not judged[name][1]}


async def _decide_unlisted(transaction: Connection, scopes: Collection[str]) -> _Decided:
    decided, by_scope = _Decided(), defaultdict(list)
    for scope, *version in await transaction.fetch(SQL["unlisted_versions"], list(scopes)):
        by_scope[scope].append(Version(*version))
    for versions in by_scope.values():
        _decide(versions, {}, decided)
    return decided


async def _heed_others(
    transaction: Connection,
    decided: _Decided,
    candidates: Mapping[UUID, Candidate],
    new: Collection[UUID],
) -> None:
    """Annotations and sources have a say over runs from files, by the labels that are now due."""
    labels = {
        str(run): {"source": due.source, "external_id": labels_of(due)["external_id"]}
        for run, version in decided.newest.items()
        if run not in new and (due := candidates.get(version.fingerprint))
    }
    scope_of = {run: version.twin for run, version in decided.newest.items()}
    for older, newer, withdrawal, annotated in await transaction.fetch(
        SQL["outside_word"], list(decided.standings), orjson.dumps(labels).decode()
    ):
        if newer in scope_of and scope_of[newer] == scope_of.get(older):
            continue
        if (standing := decided.standings.get(older)) and not standing.superseded_by:
            decided.standings[older] = standing._replace(
                superseded_by=newer, withdrawal=None if newer else withdrawal
            )
        if annotated and (standing := decided.standings.get(newer)) and not standing.supersedes:
            decided.standings[newer] = standing._replace(supersedes=older)


async def _read_again(transaction: Connection, runs: Collection[UUID]) -> dict[UUID, Candidate]:
    return {
        row["fingerprint"]: mapped.outcome
        for row, mapped in await records_of(transaction, runs)
        if isinstance(mapped.outcome, Candidate)
    }


async def _apply(
    transaction: Connection,
    decided: _Decided,
    candidates: Mapping[UUID, Candidate],
    new: Collection[UUID],
    result: Reconciled,
    reason: str | None = None,
) -> None:
    """`candidates` are by their version's fingerprint. Without one, a run keeps its labels."""
    standings, live = decided.standings, Standing()
    result.changed |= {run for run in new if standings.get(run, live).supersedes}
    # Most runs are new and live, and were stored so.
    doubtful = [
        run
        for run, standing in standings.items()
        if run not in new or standing != live or run in decided.repeated or run in decided.named_by
    ]
    if not doubtful:
        return
    runs = await lock_runs(transaction, doubtful)
    labels = {
        run: candidates[version.fingerprint]
        for run in doubtful
        if (version := decided.newest.get(run)) and version.fingerprint in candidates
    }
    columns = await _label_columns(transaction, runs, labels, result.kept)
    names = await _names_in(transaction, set(decided.named_by.values()), candidates)
    updates, adopted = [], []
    for run in runs:
        run_id, version = run["id"], decided.newest.get(run["id"])
        state = standings[run_id]._asdict() | columns.get(run_id, {})
        state["authority"] = version.authority if version else Authority.UNDONE
        if (naming := decided.named_by.get(run_id)) and naming.fingerprint in names:
            state["author"] = names[naming.fingerprint]
        if run["authority"] == Authority.RELAYED < state["authority"]:
            adopted.append(run["digest"])
        if state["superseded_by"]:
            result.replaced[run_id] = state["superseded_by"]
        if run_id not in new and any(run[name] != state.get(name, run[name]) for name in _SHOWN):
            result.changed.add(run_id)
        reasons = {ChangeKind.RETRACTED: state["withdrawal"], **_REASONS}
        updates.append(Update(run, state, reason or reasons))
    changed = await change_runs(transaction, updates)
    result.changed |= {run_id for run_id, kind in changed.items() if kind}
    await relabel(transaction, [m for c in labels.values() for m in (c.run, c.implementation)])
    if adopted:
        relayed = await transaction.fetch(SQL["drop_relayed_annotations"], adopted)
        result.changed |= await take_back(transaction, relayed, _REASONS[ChangeKind.REINSTATED])


async def _names_in(
    transaction: Connection, versions: Collection[Version], candidates: Mapping[UUID, Candidate]
) -> dict[UUID, str]:
    """By fingerprint. From the records, since a run's own author may date from another renaming."""
    unread = {v.run_id for v in versions if v.run_id and v.fingerprint not in candidates}
    known = {**candidates, **await _read_again(transaction, unread)} if unread else candidates
    read = {v.fingerprint: known[v.fingerprint] for v in versions if v.fingerprint in known}
    names = await spell_authors(transaction, list(read.values())) if read else []
    return dict(zip(read, names, strict=True))


async def _label_columns(
    transaction: Connection,
    runs: Sequence[Row],
    labels: Mapping[UUID, Candidate],
    kept: Mapping[str, Kept],
) -> dict[UUID, dict[str, Any]]:
    if not labels:
        return {}
    authors = await spell_authors(transaction, list(labels.values()), replacing=labels, kept=kept)
    columns = {
        run_id: labels_of(candidate) | {"author": author}
        for (run_id, candidate), author in zip(labels.items(), authors, strict=True)
    }
    moved = {
        run["id"]: (run["group_id"], labels[run["id"]].source, run["operation"])
        for run in runs
        if run["id"] in labels and labels[run["id"]].source != run["source"]
    }
    partitions = await partitions_at(transaction, list(moved.values())) if moved else []
    for run_id, partition in zip(moved, partitions, strict=True):
        columns[run_id]["partition_id"] = partition.id
    return columns
