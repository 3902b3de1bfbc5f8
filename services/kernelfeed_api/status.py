from uuid import UUID

from kernelfeed.catalog.backlog import queues
from kernelfeed.infra import presence
from kernelfeed.infra.bus import Bus
from kernelfeed.infra.database import Executor, load_queries
from kernelfeed.models.reruns import Runner
from kernelfeed.models.status import Counts, SourceStatus, Status, WorkerStatus
from kernelfeed.reruns.messages import WorkerState
from kernelfeed.reruns.runners import runners_of
from kernelfeed.reruns.store import rerun_queues
from kernelfeed.reruns.visibility import private_in_flight
from kernelfeed.reruns.workers import live_workers
from kernelfeed_api.faults import faults_of

SQL = load_queries(__file__)


async def status(database: Executor, bus: Bus) -> Status:
    workers = await live_workers(bus)
    runners = await runners_of(database, workers)
    machines = [worker.machine for worker in workers if worker.public_key in runners]
    # Queues first: if they are empty, the counts that follow are final. Reruns are read on both
    # sides, since work moves into them from one queue, and out of them into another.
    reruns_before = await rerun_queues(database, machines)
    waiting = await queues(database, bus)
    reruns = await rerun_queues(database, machines)
    rerunning = any(queue.running or queue.workers for queue in (*reruns_before, *reruns))
    (counts,) = await database.fetch(SQL["counts"])
    skipped = {row["skip_reason"]: row["count"] for row in await database.fetch(SQL["skipped"])}
    private = await private_in_flight(database)
    now = Status(
        idle=not rerunning and not any(queue.lag for queue in waiting),
        counts=Counts.model_validate({**counts, "skipped": skipped}),
        queues=waiting,
        sources=[
            SourceStatus.model_validate(dict(r)) for r in await database.fetch(SQL["sources"])
        ],
        services=await presence.copies(bus),
        workers=[_worker(worker, runners.get(worker.public_key), private) for worker in workers],
        reruns=reruns,
    )
    return now.model_copy(update={"faults": await faults_of(database, now)})


def _worker(state: WorkerState, runner: Runner | None, private: set[UUID]) -> WorkerStatus:
    return WorkerStatus(
        name=state.name,
        runner=runner.name if runner else None,
        operator=runner.operator if runner else None,
        hardware=state.hardware,
        device=state.device,
        sandbox=state.sandbox,
        rerun=state.rerun_id if state.attempt else None,
        progress=None if state.rerun_id in private else state.progress,
    )
