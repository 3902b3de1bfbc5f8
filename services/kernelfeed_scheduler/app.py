import asyncio
from dataclasses import replace
from functools import partial

from kernelfeed.infra.bus import Bus
from kernelfeed.infra.dead_letters import dead_letter_keeper
from kernelfeed.infra.schema import migrated_database
from kernelfeed.infra.service import Service
from kernelfeed.reruns.messages import RERUN_REQUESTS, RERUNS_CHANGED, RESTORED_RESULTS, RESULTS
from kernelfeed.reruns.requests import read_request
from kernelfeed.reruns.submit import forget_old_requests
from kernelfeed_scheduler import dispatch, leaders, reports, requests, results
from kernelfeed_scheduler.context import Context, SchedulerSettings

_BUSY_PAUSE = 0.2
# A result is published in two steps of some 30 ms, and somebody waits for it.
_PUBLISHING_PAUSE = 0.05
_FORGET_EVERY = 600


async def run(settings: SchedulerSettings | None = None) -> None:
    settings = settings or SchedulerSettings.load()
    async with Bus.open(settings) as bus, migrated_database(settings) as database:
        context, keep_dead_letter = Context(settings, database, bus), dead_letter_keeper(database)
        service = Service("scheduler", settings, bus)
        service.consume(
            replace(RERUN_REQUESTS, screen=read_request),
            partial(requests.handle, context),
            keep_dead_letter=partial(requests.handle_unread, context),
            batch=1,
        )
        service.consume(
            RESULTS, partial(reports.handle, context), keep_dead_letter=keep_dead_letter, batch=1
        )
        service.consume(
            RESTORED_RESULTS,
            partial(reports.restore, context),
            keep_dead_letter=keep_dead_letter,
            batch=1,
        )
        service.work_off(
            RERUNS_CHANGED, partial(_sweep, context), keep_dead_letter=keep_dead_letter
        )
        service.every(settings.sweep_interval, partial(leaders.rerun_new_leaders, context))
        service.every(_FORGET_EVERY, partial(forget_old_requests, database.pool))
        await service.run()


async def _sweep(context: Context) -> bool:
    """Make Redis agree with Postgres, whatever it has lost. It repeats while anything runs."""
    running = await dispatch.check_leases(context)
    await dispatch.dispatch_queued(context)
    publishing = await results.settle(context)
    if running or publishing:
        await asyncio.sleep(_PUBLISHING_PAUSE if publishing else _BUSY_PAUSE)
    return running or publishing
