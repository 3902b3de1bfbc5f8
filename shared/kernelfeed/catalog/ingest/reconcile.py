"""Bringing stored runs into line with what their lineage now says."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from kernelfeed.catalog.ingest.pages import MappedPage
from kernelfeed.catalog.ingest.records import Stored, author_of
from kernelfeed.catalog.ingest.snapshots import Scope, add_snapshot, load_snapshots
from kernelfeed.catalog.retractions import Snapshot, Standing, Version, believed, resolve
from kernelfeed.catalog.runs import reasons_unranked
from kernelfeed.catalog.write import ChangeKind, RunChange, change_between
from kernelfeed.infra.database import Connection, load_queries
from kernelfeed.infra.telemetry.tracing import current_traceparent
from kernelfeed.sources.mapped import Candidate
from kernelfeed.sources.messages import ListingSnapshot

SQL = load_queries(__file__)
_REASONS = {
    ChangeKind.SUPERSEDED: "The source has replaced this record with another version.",
    ChangeKind.REINSTATED: "The source stands by it again.",
}


@dataclass
class Reconciled:
    changes: list[RunChange] = field(default_factory=list)
    # Runs that replace another, or whose own standing changed.
    changed: set[UUID] = field(default_factory=set)
    faults: dict[UUID, str] = field(default_factory=dict)
    # Source, scope and listing of each snapshot that must be taken once more.
    unconfirmed: set[tuple[str, str, str]] = field(default_factory=set)


async def reconcile(
    transaction: Connection,
    pages: Sequence[MappedPage],
    new_snapshots: Sequence[ListingSnapshot],
    stored: Stored,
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
            if (run in resolution.repeated or run not in stored.published) and version in candidates
        }
        result.unconfirmed |= {(*scope, n) for n in resolution.unconfirmed if not judged[n][1]}

    result.changed = {run for run in stored.published if standings.get(run, Standing()).supersedes}
    # Most runs are new and live, and were stored so.
    doubtful = {
        run: standing
        for run, standing in standings.items()
        if run not in stored.published or standing != Standing() or run in labels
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
    for before in await transaction.fetch(SQL["lock_runs"], list(standings)):
        run_id = before["id"]
        after: dict[str, Any] = {**before, **standings[run_id]._asdict()}
        if candidate := labels.get(run_id):
            after |= {
                "author": author_of(candidate),
                "bound_ns": candidate.bound_ns,
                "implausible": candidate.implausible,
            }
        if after == dict(before):
            continue
        columns = ("id", *Standing._fields, "author", "bound_ns", "implausible")
        updates.append([after[column] for column in columns])
        was, now = reasons_unranked(before), reasons_unranked(after)
        if was != now:
            kind = change_between(was, now)
            data = {"reason": _REASONS.get(kind) or after["withdrawal"]}
            change = RunChange(before["group_id"], run_id, kind, data, current_traceparent())
            result.changes.append(change)
            result.changed.add(run_id)
    if updates:
        await transaction.execute(SQL["update_runs"], *zip(*updates, strict=True))
    if relabelled := [m for c in labels.values() for m in (c.run, c.implementation)]:
        digests, bodies = [m.digest for m in relabelled], [m.body for m in relabelled]
        await transaction.execute(SQL["update_metadata"], digests, bodies)
