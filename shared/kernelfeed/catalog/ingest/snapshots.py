"""Keeping the last few snapshots of each listing."""

from collections import defaultdict
from collections.abc import Sequence

import orjson

from kernelfeed.catalog.retractions import VANISHED, Snapshot, believed
from kernelfeed.infra.database import Connection, load_queries
from kernelfeed.sources.messages import OLDEST_SHOWN, ListingSnapshot

SQL = load_queries(__file__)
# Two decide. The others let a snapshot that arrives late be judged as if it had come on time.
KEPT = 8

Scope = tuple[str, str]


async def load_snapshots(
    transaction: Connection, scopes: Sequence[Scope]
) -> dict[Scope, dict[str, list[Snapshot]]]:
    """By scope and listing, believed or not."""
    snapshots: dict[Scope, dict[str, list[Snapshot]]] = {
        scope: defaultdict(list) for scope in scopes
    }
    for row in await transaction.fetch(SQL["snapshots"], *zip(*scopes, strict=True)):
        kept_one = Snapshot(row["fetched_at"], orjson.loads(row["entries"]), row["accept_losses"])
        snapshots[row["source"], row["scope"]][row["listing"]].append(kept_one)
    return snapshots


async def add_snapshot(
    transaction: Connection, snapshot: ListingSnapshot, known: list[Snapshot], import_id: int | None
) -> str | None:
    """Store it, and add it to `known`. Gives the listing's fault, if it now has one."""
    place = (snapshot.source, snapshot.listing.scope, snapshot.listing.name)
    too_late = len(believed(known)[0]) >= KEPT and snapshot.fetched_at < min(
        r.fetched_at for r in known
    )
    if not too_late and all(snapshot.fetched_at != other.fetched_at for other in known):
        entries = snapshot.entries
        if OLDEST_SHOWN in entries:
            # A row that vanished from the window stays missing once the window has moved past it.
            gone = await transaction.fetch(SQL["vanished_owners"], *place, VANISHED)
            entries = {row["owner"]: row["score"] - 1 for row in gone} | entries
        known.append(Snapshot(snapshot.fetched_at, entries, snapshot.accept_losses))
        await transaction.execute(
            SQL["add_snapshot"],
            *place,
            snapshot.fetched_at,
            orjson.dumps(entries),
            snapshot.accept_losses,
            import_id,
        )
    kept, fault = believed(known)
    if fault:
        fault = (
            f"{snapshot.origin}: {fault}. Nothing was retracted; if they are really gone, "
            "scrape with --accept-losses."
        )
    times = sorted(kept_one.fetched_at for kept_one in known)
    keep = {kept_one.fetched_at for kept_one in kept[-KEPT:]} | set(times[-KEPT:])
    await transaction.execute(SQL["prune_snapshots"], *place, list(keep))
    await transaction.execute(SQL["mark_snapshot_fault"], *place, times[-1], fault)
    return fault
