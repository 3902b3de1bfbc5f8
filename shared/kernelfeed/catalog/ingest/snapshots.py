"""Keeping the last few rolls of each listing."""

from collections import defaultdict
from collections.abc import Sequence

import orjson

from kernelfeed.catalog.retractions import RollCall, believed
from kernelfeed.infra.database import Connection, load_queries
from kernelfeed.sources.messages import Roll

SQL = load_queries(__file__)
# Two decide. The others let a roll that arrives late be judged as if it had come on time.
KEPT = 8

Scope = tuple[str, str]


async def load_rolls(
    transaction: Connection, scopes: Sequence[Scope]
) -> dict[Scope, dict[str, list[RollCall]]]:
    """By scope and listing, believed or not."""
    rolls: dict[Scope, dict[str, list[RollCall]]] = {scope: defaultdict(list) for scope in scopes}
    for row in await transaction.fetch(SQL["snapshots"], *zip(*scopes, strict=True)):
        call = RollCall(row["fetched_at"], orjson.loads(row["seats"]), row["accept_losses"])
        rolls[row["source"], row["scope"]][row["listing"]].append(call)
    return rolls


async def add_roll(transaction: Connection, roll: Roll, known: list[RollCall]) -> str | None:
    """Store it, and add it to `known`. Gives the listing's fault, if it now has one."""
    place = (roll.source, roll.listing.scope, roll.listing.name)
    too_late = len(believed(known)[0]) >= KEPT and roll.fetched_at < min(
        r.fetched_at for r in known
    )
    if not too_late and all(roll.fetched_at != other.fetched_at for other in known):
        known.append(RollCall(roll.fetched_at, roll.seats, roll.accept_losses))
        await transaction.execute(
            SQL["add_snapshot"],
            *place,
            roll.fetched_at,
            orjson.dumps(roll.seats),
            roll.accept_losses,
        )
    kept, fault = believed(known)
    if fault:
        fault = (
            f"{roll.origin}: {fault}. Nothing was retracted; if they are really gone, "
            "scrape with --accept-losses."
        )
    times = sorted(call.fetched_at for call in known)
    keep = {call.fetched_at for call in kept[-KEPT:]} | set(times[-KEPT:])
    await transaction.execute(SQL["prune_snapshots"], *place, list(keep))
    await transaction.execute(SQL["mark_snapshot_fault"], *place, times[-1], fault)
    return fault
