"""What is wrong with a deployment, in sentences, worst first."""

from collections.abc import Iterator, Mapping

from kernelfeed.display.labels import elapsed
from kernelfeed.infra.database import Executor
from kernelfeed.models.status import Status
from kernelfeed.reruns.queue import is_swept
from kernelfeed.text import clip, counted

_WITHOUT = {
    "scheduler": "no rerun starts or ends",
    "normalizer": "no result is taken in",
    "ranker": "no result is ranked",
    "notifier": "nothing is announced",
    "scraper": "no source is read",
}
_LONG_WAIT = 60


async def stopped(database: Executor, copies: Mapping[str, int], *services: str) -> list[str]:
    """Those of `services` that do no work. A scheduler may be alive, and yet not sweep."""
    frozen = "scheduler" in services and not await is_swept(database)
    down = (name for name in services if not copies[name] or (frozen and name == "scheduler"))
    return [f"No {name} is running, so {_WITHOUT[name]}." for name in down]


async def faults_of(database: Executor, status: Status) -> list[str]:
    needed = (name for name in _WITHOUT if name != "scraper" or status.sources)
    return [*await stopped(database, status.services, *needed), *_lesser_faults(status)]


def _lesser_faults(status: Status) -> Iterator[str]:
    for queue in status.queues:
        if queue.lag and (age := queue.oldest_seconds or 0) > _LONG_WAIT:
            yield f"Work in the queue {queue.name} has waited for {elapsed(age)}."
    for source in status.sources:
        if source.failing:
            yield f"The source {source.name} is failing: {clip(source.reason or '').rstrip('.')}."
    if stranded := [queue for queue in status.reruns if queue.queued and not queue.workers]:
        waiting = counted(sum(queue.queued for queue in stranded), "rerun")
        hardware = clip(", ".join(queue.hardware for queue in stranded))
        yield f"No attached worker can run {waiting}, for {hardware} hardware."
    if strangers := sum(worker.runner is None for worker in status.workers):
        yield f"No runner is registered for {counted(strangers, 'worker')}."
    if dead := status.counts.dead_letters:
        yield f"{counted(dead, 'message')} could not be handled: see `kernelfeed dead-letters`."
