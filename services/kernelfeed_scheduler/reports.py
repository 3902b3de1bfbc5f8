"""What workers send: a request for a job, a job given up, or a result. Each is signed."""

from collections.abc import Sequence
from datetime import UTC, datetime
from uuid import UUID

from pydantic import TypeAdapter

from kernelfeed.catalog import artifacts, bundle_files, code_access
from kernelfeed.infra.database import Connection, Row
from kernelfeed.infra.dead_letters import Undeliverable, dead_letter_keeper, keep
from kernelfeed.infra.delivery import Delivery, Entry
from kernelfeed.reruns import lifecycle, queue, results, store, workers
from kernelfeed.reruns.messages import (
    REPORT,
    RESTORED_RESULTS,
    RESULTS,
    ExportedResult,
    GivingUp,
    Job,
    JobSpec,
    LeaseReply,
    LeaseRequest,
    Release,
    Result,
    WorkerState,
)
from kernelfeed.reruns.results import UnregisteredError, UntrustedError, opened, runner_of
from kernelfeed.reruns.signing import Signed
from kernelfeed_scheduler import dispatch, private_reruns
from kernelfeed_scheduler.context import Context

_RESULT = TypeAdapter(Result)


async def handle(context: Context, deliveries: Sequence[Delivery[Signed]]) -> None:
    for delivery in deliveries:
        try:
            await _handle(context, delivery.message, delivery.entry)
        except UntrustedError as refusal:
            await dead_letter_keeper(context.database)(RESULTS.name, delivery.entry, str(refusal))


async def _handle(context: Context, signed: Signed, entry: Entry) -> None:
    report = opened(signed, REPORT)
    if isinstance(report, LeaseRequest):
        await workers.send_reply(context.bus, report.lease, await _grant(context, signed, report))
    elif isinstance(report, GivingUp):
        await _take_back(context, signed, report)
    else:
        await _receive(context, signed, report, entry)
        await workers.send_reply(context.bus, report.lease, Release())


async def _grant(context: Context, signed: Signed, request: LeaseRequest) -> LeaseReply:
    """Only the worker's next, since notices lag behind the queue.

    Asking again, as after a flush, gets the same job again.
    """
    # The heartbeat shows that this is no old request, from a worker that has died since.
    alive = await workers.states_of(context.bus, [request.worker])
    worker = next((state for state in alive if state.lease == request.lease), None)
    requested = _asked_by_peers(worker, await workers.live_workers(context.bus))
    async with context.changing() as transaction:
        try:
            await runner_of(transaction, signed)
        except UnregisteredError:
            return Release(unregistered=True)
        row = await store.rerun_row(transaction, request.rerun_id)
        if row is None:
            return Release()
        if (
            worker
            and row["lease"] != request.lease
            and await queue.take_turn(transaction, row["id"], worker.machine, requested)
        ):
            await store.advance(
                transaction,
                row,
                lifecycle.Started(),
                lease=request.lease,
                worker=request.worker,
                runner_key=signed.public_key,
                silence=0,
                missed_at=None,
                reason=None,
                started_at=datetime.now(UTC),
            )
        held = await _held(transaction, signed, request)
        if held is None:
            return Release()
        job = await _job(transaction, held)
        named = await bundle_files.named_by(transaction, [job.spec.bundle])
        return job.model_copy(update={"files": await bundle_files.get_files(transaction, named)})


def _asked_by_peers(worker: WorkerState | None, alive: Sequence[WorkerState]) -> set[UUID]:
    """Workers that share a stream take its notices in order, but may ask in any."""
    peers = (peer for peer in alive if worker and peer.machine == worker.machine)
    return {peer.rerun_id for peer in peers if peer.rerun_id and not peer.attempt}


async def _take_back(context: Context, signed: Signed, report: GivingUp) -> None:
    async with context.changing() as transaction:
        row = await _held(transaction, signed, report)
        if row and report.fault is not None:
            await dispatch.lose(transaction, row, "its worker failed", private=report.fault)
        elif row:
            await store.advance(transaction, row, lifecycle.HandedBack(row["attempts"]))


async def _receive(context: Context, signed: Signed, result: Result, entry: Entry) -> None:
    async with context.changing() as transaction:
        runner = await runner_of(transaction, signed)
        if (first_entry := await results.entry_that_brought(transaction, signed)) == entry.id:
            return None
        if first_entry is not None:
            raise UntrustedError("It is a replay of a result that has already counted.")
        row = await _held(transaction, signed, result)
        if row is None and await private_reruns.has_counted(transaction, signed, result):
            return None
        if row is None or row["attempts"] != result.attempt:
            raise UntrustedError("It is for no attempt that this runner holds now.")
        job = await _job(transaction, row)
        try:
            if result.spec != job.spec:
                raise UntrustedError("It is not about the job that was given out.")
            if row["private"]:
                return await private_reruns.finish(context, transaction, row, result, job.bundle)
            await results.store(transaction, signed, result, job.bundle, runner, entry)
        except UntrustedError as fault:
            dead_letter = Undeliverable(
                RESULTS.name, str(fault), entry.body, RESULTS.name, entry.body
            )
            await keep(transaction, [dead_letter])
            await dispatch.lose(transaction, row, f"its result was refused. {fault}")
        else:
            measured = lifecycle.Measured(result.attempt)
            await store.advance(transaction, row, measured, progress="Publishing its runs")


async def _held(
    transaction: Connection, signed: Signed, report: LeaseRequest | GivingUp | Result
) -> Row | None:
    """The rerun, if its present attempt is this runner's, under this lease."""
    row = await store.rerun_row(transaction, report.rerun_id)
    if row is None or row["state"] != "running" or row["measured"]:
        return None
    return row if (row["lease"], row["runner_key"]) == (report.lease, signed.public_key) else None


async def _job(transaction: Connection, row: Row) -> Job:
    spec = JobSpec.model_validate_json(row["spec"])
    stored = await artifacts.get_artifact(transaction, spec.bundle)
    assert stored is not None
    return Job(attempt=row["attempts"], spec=spec, bundle=stored[1], traceparent=row["traceparent"])


async def restore(context: Context, deliveries: Sequence[Delivery[ExportedResult]]) -> None:
    """Importing an export twice is no replay, so a result that is known is passed over."""
    for delivery in deliveries:
        exported, entry = delivery.message, delivery.entry
        signed, bundle = exported.signed, exported.outline or exported.bundle or ""
        try:
            result = opened(signed, _RESULT)
            async with context.changing() as transaction:
                if not await results.is_known(transaction, result):
                    runner = await runner_of(transaction, signed)
                    reviewed = exported.reviewed
                    if exported.public and exported.bundle:
                        await code_access.publish(transaction, [result.spec.bundle])
                    await results.store(
                        transaction, signed, result, bundle, runner, entry, reviewed=reviewed
                    )
        except UntrustedError as refusal:
            await dead_letter_keeper(context.database)(RESTORED_RESULTS.name, entry, str(refusal))
