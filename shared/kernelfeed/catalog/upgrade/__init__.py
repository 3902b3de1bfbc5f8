"""Bringing a catalog of the first release into line with today's write path. It deletes no run."""

from collections.abc import Iterator, Sequence
from uuid import UUID

import orjson

from kernelfeed.catalog.authors import author_key
from kernelfeed.catalog.failures import apply_failures
from kernelfeed.catalog.ingest.annotations import take_back
from kernelfeed.catalog.ingest.attribution import place_of
from kernelfeed.catalog.ingest.reconcile import reconcile_stored
from kernelfeed.catalog.ingest.snapshots import load_snapshots
from kernelfeed.catalog.ingest.stored import records_of
from kernelfeed.catalog.retractions import believed
from kernelfeed.catalog.write import regroup
from kernelfeed.infra.database import Connection, Row, insert_in_order, load_queries
from kernelfeed.problems.bundle import Bundle
from kernelfeed.problems.outline import Outline
from kernelfeed.problems.work import Work
from kernelfeed.sources.mapped import Candidate

SQL = load_queries(__file__)
_RUNS_AT_ONCE = 500
_OVERREACHED = "An imported file had no say over it."


async def apply_new_rules(transaction: Connection) -> None:
    last_change = await transaction.fetchval(SQL["last_change"])
    names = ((name, author_key(name)) for (name,) in await transaction.fetch(SQL["all_authors"]))
    await insert_in_order(transaction, SQL["key_authors"], names)
    await take_back(transaction, await transaction.fetch(SQL["drop_overreached"]), _OVERREACHED)

    unlisted = await _ids(transaction, "unlisted_runs")
    for some in _in_batches(unlisted):
        await _place(transaction, some)
    await _believe_small_losses(transaction)
    for some in _in_batches([*unlisted, *await _ids(transaction, "runs_in_doubt")]):
        await reconcile_stored(transaction, some)
    # What is too fast to be true is first in its group, and the next may be so too.
    looked_at: set[UUID] = set()
    while fastest := [run for run in await _ids(transaction, "fastest") if run not in looked_at]:
        looked_at.update(fastest)
        for some in _in_batches(fastest):
            await reconcile_stored(transaction, some)
    for some in _in_batches(await _ids(transaction, "failed_runs")):
        await apply_failures(transaction, set(some))
    await transaction.execute(SQL["mark_backfill"], last_change)


async def _place(transaction: Connection, run_ids: Sequence[UUID]) -> None:
    """Give their records a scope to share with corrections, and the runs a group of like work."""
    places, runs = [], dict[UUID, Candidate]()
    records: dict[UUID, list[Row]] = {run_id: [] for run_id in run_ids}
    for row, mapped in await records_of(transaction, run_ids):
        run = mapped.outcome
        assert isinstance(run, Candidate)
        records[row["run_id"]].append(row)
        if not row["listing"]:
            place = place_of(run)
            places.append((row["run_id"], row["fingerprint"], *place, run.authority))
        if row["run_id"] not in runs or run.published:
            runs[row["run_id"]] = run
    await insert_in_order(transaction, SQL["place_records"], places)
    bundles = await transaction.fetch(SQL["bundles_of_reruns"], run_ids)
    for run_id, body in bundles:
        if run_id in runs:
            runs[run_id].work = _work_in(body, runs[run_id])
    moved = await regroup(transaction, {run: runs[run] for run in run_ids if run in runs})
    # An export must give it the same group, and a rerun's record did not say what its work was.
    for run_id in moved.intersection(run_id for run_id, _ in bundles):
        for row in records[run_id]:
            body = orjson.loads(row["body"]) | {"work": tuple(runs[run_id].work or ()) or None}
            await transaction.execute(
                SQL["reword_record"], run_id, row["fingerprint"], orjson.dumps(body)
            )


def _work_in(bundle: bytes, run: Candidate) -> Work | None:
    try:
        outline = Outline.of(Bundle.model_validate_json(bundle))
    except ValueError:
        return None
    cases = zip(outline.cases, outline.digests()[2:], strict=True)
    return next((case.work for case, digest in cases if digest == run.workload.digest), None)


async def _believe_small_losses(transaction: Connection) -> None:
    for source, scope, listing in await transaction.fetch(SQL["faulty_listings"]):
        snapshots = (await load_snapshots(transaction, [(source, scope)]))[source, scope]
        if believed(snapshots[listing])[1] is None:
            keys = await transaction.fetch(SQL["clear_fault"], source, scope, listing)
            await reconcile_stored(transaction, (), [(source, scope, key) for (key,) in keys])


async def _ids(transaction: Connection, query: str) -> list[UUID]:
    return [row["id"] for row in await transaction.fetch(SQL[query])]


def _in_batches(ids: Sequence[UUID]) -> Iterator[Sequence[UUID]]:
    return (ids[start : start + _RUNS_AT_ONCE] for start in range(0, len(ids), _RUNS_AT_ONCE))
