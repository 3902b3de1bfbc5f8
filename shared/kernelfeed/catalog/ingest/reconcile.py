"""Bringing stored runs into line with what their lineage now says."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from kernelfeed.catalog.ingest.pages import MappedPage
from kernelfeed.catalog.ingest.records import Stored, author_of
from kernelfeed.catalog.ingest.snapshots import Scope, add_roll, load_rolls
from kernelfeed.catalog.retractions import RollCall, Standing, Version, believed, resolve
from kernelfeed.catalog.runs import reasons_unranked
from kernelfeed.catalog.write import ChangeKind, RunChange, change_between
from kernelfeed.infra.database import Connection, load_queries
from kernelfeed.infra.telemetry.tracing import current_traceparent
from kernelfeed.sources.mapped import Candidate
from kernelfeed.sources.messages import Roll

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
    # Source, scope and listing of each roll that must be taken once more.
    unconfirmed: set[tuple[str, str, str]] = field(default_factory=set)


async def reconcile(
    transaction: Connection, pages: Sequence[MappedPage], new_rolls: Sequence[Roll], stored: Stored
) -> Reconciled:
    """The caller holds the lock of every scope in `pages` and `new_rolls`."""
    result = Reconciled()
    keys: dict[Scope, set[str]] = defaultdict(set)
    candidates: dict[UUID, Candidate] = {}
    for page in pages:
        if page.raw.listing and page.records:
            keys[page.raw.source, page.raw.listing.scope].update(r.key for r in page.records)
            candidates.update((record.fingerprint, c) for record, c in page.candidates())
    called = {(roll.source, roll.listing.scope) for roll in new_rolls}
    if not keys and not called:
        return result
    rolls = await load_rolls(transaction, list(called | keys.keys()))
    for roll in new_rolls:
        known = rolls[roll.source, roll.listing.scope][roll.listing.name]
        if fault := await add_roll(transaction, roll, known):
            result.faults[roll.id] = fault

    standings: dict[UUID, Standing] = {}
    labels: dict[UUID, Candidate] = {}
    for scope, listings in rolls.items():
        judged = {name: believed(calls) for name, calls in listings.items()}
        always_seated = _always_seated(listings) if scope in called else None
        versions = await _versions(transaction, scope, keys[scope], always_seated)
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


def _always_seated(listings: dict[str, list[RollCall]]) -> list[str]:
    """Those on every roll were not missing before a new one, and are not missing after."""
    seats = [set(call.seats) for calls in listings.values() for call in calls]
    return list(set.intersection(*seats))


async def _versions(
    transaction: Connection, scope: Scope, keys: set[str], always_seated: list[str] | None
) -> list[Version]:
    """Every version of each record of the scope whose standing may have changed."""
    if await transaction.fetchval(SQL["has_provisional"], *scope):
        # Any record may be the twin of any other.
        rows = await transaction.fetch(SQL["versions"], *scope)
    else:
        if always_seated is not None:
            unseated = await transaction.fetch(SQL["keys_not_held_by"], *scope, always_seated)
            keys = keys | {row["key"] for row in unseated}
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
