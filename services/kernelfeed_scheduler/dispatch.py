"""Handing queued reruns to workers, and taking back those whose lease has run out."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import takewhile
from typing import NamedTuple
from uuid import UUID

from kernelfeed.infra.bus import entry_fields
from kernelfeed.infra.consumer_groups import ConsumerGroup, unless_gone
from kernelfeed.infra.database import Connection, Row, load_queries
from kernelfeed.reruns import lifecycle, queue, store, turns, workers
from kernelfeed.reruns.messages import JobNotice, Release, WorkerState, jobs_stream
from kernelfeed.reruns.visibility import restricting
from kernelfeed.text import clip, storable
from kernelfeed_scheduler.context import Context

SQL = load_queries(__file__)
_SLUGS = "kernelfeed:scheduler:slugs"
_MOST_TAKEN = 10_000
# While a job runs, sweep after sweep finds the same queue.
_notices = lru_cache(maxsize=1)(turns.notices)


async def dispatch_queued(context: Context) -> None:
    pool, redis = context.database.pool, context.bus.redis
    alive = await workers.live_workers(context.bus)
    machines = await queue.note_workers(pool, alive)
    await queue.note_sweep(pool, context.settings.sweep_interval)
    # Such as one that was being admitted while its key was revoked.
    if await store.of_revoked_keys(pool):
        async with context.changing() as transaction:
            await store.cancel_revoked(transaction)
    wanted = _notices(tuple(await queue.waiting(pool)), frozenset(machines))
    known = {slug.decode() for slug in await redis.smembers(_SLUGS)}
    if new := wanted.keys() - known:
        await redis.sadd(_SLUGS, *new)
    in_use = wanted.keys() | {name for w in alive for name in (w.machine.slug, w.machine.kind)}
    for slug in known - in_use:
        await redis.delete(jobs_stream(slug).name)
        await redis.srem(_SLUGS, slug)
    for slug in (known | new) & in_use:
        with unless_gone():
            await _dispatch(context, slug, wanted.get(slug, []), alive)


async def _dispatch(
    context: Context, slug: str, wanted: Sequence[UUID], alive: Sequence[WorkerState]
) -> None:
    redis, stream = context.bus.redis, jobs_stream(slug)
    group = ConsumerGroup(context.bus, stream, "")
    await group.create()
    async with redis.pipeline(transaction=True) as snapshot:
        snapshot.xrange(stream.name).xpending_range(
            stream.name, stream.group, "-", "+", _MOST_TAKEN
        )
        entries, pending = await snapshot.execute()
    recent_ms = context.settings.reclaim_after * 1000
    remove, append = changes(
        entries={entry_id: fields.get(b"json") for entry_id, fields in entries},
        reads=(
            Read(read["message_id"], read["consumer"], read["time_since_delivered"] < recent_ms)
            for read in pending
        ),
        working_on={w.name.encode(): _body(w.rerun_id) for w in alive if w.rerun_id},
        wanted=list(map(_body, wanted)),
    )
    if remove:
        await redis.xack(stream.name, stream.group, *remove)
        await redis.xdel(stream.name, *remove)
        await group.forget_departed()
    async with redis.pipeline(transaction=True) as together:
        for body in append:
            together.xadd(stream.name, entry_fields(body, None))
        await together.execute()


def _body(rerun_id: UUID) -> bytes:
    return JobNotice(rerun_id=rerun_id).model_dump_json().encode()


class Read(NamedTuple):
    """An entry that a worker has been given."""

    entry_id: bytes
    worker: bytes
    # So lately that the worker's heartbeat may not name it yet.
    recent: bool


class Changes(NamedTuple):
    remove: list[bytes]
    append: list[bytes]


def changes(
    entries: Mapping[bytes, bytes | None],
    reads: Iterable[Read],
    working_on: Mapping[bytes, bytes],
    wanted: Sequence[bytes],
) -> Changes:
    """`entries` are notices by entry id, and `working_on` by worker. Ids go, and notices are added.

    A stream grows only at its end, so all that follows the first misplaced notice is written again.
    """
    unread, taken, abandoned = dict(entries), set(), []
    for read in reads:
        notice = unread.pop(read.entry_id, None)
        if notice and (read.recent or working_on.get(read.worker) == notice):
            taken.add(notice)
        else:
            abandoned.append(read.entry_id)
    due = [notice for notice in wanted if notice not in taken]
    pairs = zip(unread.values(), due, strict=False)
    in_order = sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs))
    return Changes([*abandoned, *list(unread)[in_order:]], due[in_order:])


async def check_leases(context: Context) -> bool:
    """True if any job is being measured."""
    pool, bus = context.database.pool, context.bus
    # Workers first: one that has a job was granted it before Postgres is read.
    busy = [worker for worker in await workers.live_workers(bus) if worker.attempt]
    measuring = await pool.fetch(SQL["measuring"])
    for lease in {worker.lease for worker in busy} - {row["lease"] for row in measuring}:
        if lease:
            await workers.send_reply(bus, lease, Release())
    alive = await workers.states_of(bus, [row["worker"] for row in measuring])
    heard = {worker.lease: worker for worker in alive}
    for row in measuring:
        if worker := heard.get(row["lease"]):
            progress = worker.progress and storable(clip(worker.progress))
            if row["missed_at"] or progress != row["progress"]:
                await pool.execute(SQL["heard"], row["id"], row["lease"], progress)
        else:
            await _miss(context, row)
    return bool(measuring)


async def lose(transaction: Connection, row: Row, cause: str, private: str | None = None) -> None:
    """Queue it again, or fail it if that was its last chance. `private` may quote its code."""
    reason = f"Attempt {row['attempts']} was lost: {cause.rstrip('.')}"
    columns: dict[str, object] = {"reason": f"{reason}."}
    if private and row["losses"] + 1 >= lifecycle.MAX_LOSSES:
        columns["restricted"] = restricting(row, reason=f"{reason}: {private.rstrip('.')}.")
    await store.advance(transaction, row, lifecycle.Lost(row["attempts"]), **columns)


async def _miss(context: Context, seen: Row) -> None:
    silence = await context.database.pool.fetchval(SQL["missed"], seen["id"], seen["lease"])
    if silence and silence >= context.settings.reclaim_after:
        async with context.changing() as transaction:
            row = await store.rerun_row(transaction, seen["id"])
            if row and row["lease"] == seen["lease"] and row["missed_at"]:
                await lose(transaction, row, "its worker stopped answering")
