"""Bringing stored runs into line with what their lineage now says."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from uuid import UUID

from kernelfeed.catalog.ingest.pages import MappedPage
from kernelfeed.catalog.ingest.snapshots import Scope, add_snapshot, load_snapshots
from kernelfeed.catalog.retractions import Snapshot, Standing, Version, believed, resolve
from kernelfeed.catalog.state import ChangeKind
from kernelfeed.catalog.write import (
    Added,
    Update,
    author_of,
    change_runs,
    lock_runs,
    relabel,
)
from kernelfeed.infra.database import Connection, load_queries
from kernelfeed.sources.mapped import Candidate
from kernelfeed.sources.messages import ListingSnapshot

SQL = load_queries(__file__)
_REASONS = {
    ChangeKind.SUPERSEDED: "The source has replaced this record with another version.",
    ChangeKind.REINSTATED: "The source stands by it again.",
}


@dataclass
class Reconciled:
    # Runs that replace another, or whose own standing changed.
    changed: set[UUID] = field(default_factory=set)
    faults: dict[UUID, str] = field(default_factory=dict)
    # Source, scope and listing of each snapshot that must be taken once more.
    unconfirmed: set[tuple[str, str, str]] = field(default_factory=set)


async def reconcile(
    transaction: Connection,
    pages: Sequence[MappedPage],
    new_snapshots: Sequence[ListingSnapshot],
    added: Added,
) -> Reconciled:
    """The caller holds the lock of every scope in `pages` and `new_rolls`."""
    result = Reconciled()
    keys: dict[Scope, set[str]] = defaultdict(set)
    candidates: dict[UUID, Candidate] = {}
    for page in pages:
        if page.raw.listing and page.records:
            keys[page.raw.source, page.raw.listing.scope].update(r.key for r in page.records)
            candidates.update((record.fingerprint, c) for record, c in page.candidates())
    snapshotted = {(snapshot.source, snapshot.listing.scope) for snapshot in new_snapshots}
    if not keys and not snapshotted:
        return result
    snapshots = await load_snapshots(transaction, list(snapshotted | keys.keys()))
    for snapshot in new_snapshots:
        known = snapshots[snapshot.source, snapshot.listing.scope][snapshot.listing.name]
        if fault := await add_snapshot(transaction, snapshot, known):
            result.faults[snapshot.id] = fault

    standings: dict[UUID, Standing] = {}
    labels: dict[UUID, Candidate] = {}
    for scope, listings in snapshots.items():
        judged = {name: believed(taken) for name, taken in listings.items()}
        always_listed = _always_listed(listings) if scope in snapshotted else None
        versions = await _versions(transaction, scope, keys[scope], always_listed)
        resolution = resolve(versions, {name: kept for name, (kept, _) in judged.items()})
        standings |= resolution.standings
        # A run that was stored before may have come from a file, which knew less about it.
        labels |= {
            run: candidates[version]
            for run, version in resolution.newest.items()
            if (run in resolution.repeated or run not in added.new) and version in candidates
        }
        result.unconfirmed |= {(*scope, n) for n in resolution.unconfirmed if not judged[n][1]}

    result.changed = {run for run in added.new if standings.get(run, Standing()).supersedes}
    # Most runs are new and live, and were stored so.
    doubtful = {
        run: standing
        for run, standing in standings.items()
        if run not in added.new or standing != Standing() or run in labels
    }
    if doubtful:
        await _apply(transaction, doubtful, labels, result)
    return result


def _always_listed(listings: dict[str, list[Snapshot]]) -> list[str]:
    """Those on every snapshot were not missing before a new one, and are not missing after."""
    entries = [set(snapshot.entries) for taken in listings.values() for snapshot in taken]
    return list(set.intersection(*entries))


async def _versions(
    transaction: Connection, scope: Scope, keys: set[str], always_listed: list[str] | None
) -> list[Version]:
    """Every version of each record of the scope whose standing may have changed."""
    if await transaction.fetchval(SQL["has_provisional"], *scope):
        # Any record may be the twin of any other.
        rows = await transaction.fetch(SQL["versions"], *scope)
    else:
        if always_listed is not None:
            unlisted = await transaction.fetch(SQL["keys_not_owned_by"], *scope, always_listed)
            keys = keys | {row["key"] for row in unlisted}
        rows = await transaction.fetch(f"{SQL['versions']} AND key = ANY($3)", *scope, list(keys))
    return [Version(*row) for row in rows]


async def _apply(
    transaction: Connection,
    standings: dict[UUID, Standing],
    labels: dict[UUID, Candidate],
    result: Reconciled,
) -> None:
    updates = []
    for run in await lock_runs(transaction, standings):
        columns = standings[run["id"]]._asdict()
        if candidate := labels.get(run["id"]):
            columns |= {
                "author": author_of(candidate),
                "bound_ns": candidate.bound_ns,
                "implausible": candidate.implausible,
            }
        reasons = {ChangeKind.RETRACTED: columns["withdrawal"], **_REASONS}
        updates.append(Update(run, columns, reasons))
    changed = await change_runs(transaction, updates)
    result.changed |= {run_id for run_id, kind in changed.items() if kind}
    await relabel(transaction, [m for c in labels.values() for m in (c.run, c.implementation)])
