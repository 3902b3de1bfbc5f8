"""One soak: the load and the samples together, then the chaos judge's word on the work."""

import asyncio
import time
from collections import Counter
from contextlib import AsyncExitStack
from dataclasses import dataclass

import asyncpg
import psutil
from redis.asyncio import Redis

from benchmarks.installation import installation
from tests.chaos import judge, leftovers, users
from tests.soak import sampling
from tests.soak.load import Load
from tests.support.leaderboard import Leaderboard
from tests.support.receiver import receiving
from tests.support.system import all_items

SETTINGS = {
    "sources": "sol-execbench",
    "scrape_every": 10,
    "request_interval": 0.02,
    "webhook_allow": "127.0.0.1",
    "webhook_retries": ",".join(["2"] * 10),
    # These two bounds would otherwise take days to reach.
    "event_stream_length": 300,
    "delivery_retention_days": 0.001,
}
_SAMPLE_EVERY = 2
# The last changes take two scrapes to show.
_JUDGINGS = 12
_EXPECTED_WORK = ("reads", "streams opened", "events streamed", "webhooks refused")


@dataclass(frozen=True)
class Report:
    samples: list
    work: Counter
    items: list


async def soak(seconds, say):
    async with AsyncExitStack() as stack:
        leaderboard = stack.enter_context(Leaderboard())
        load, receiver = Load(leaderboard), await stack.enter_async_context(receiving())
        receiver.answer("hook", load.answer_webhook)
        running = await stack.enter_async_context(
            installation(worker=True, sol_url=leaderboard.url, **SETTINGS)
        )
        hook = {"url": f"{receiver.url}/hook", "after": 0}
        (await running.http.post("/subscriptions", json=hook)).raise_for_status()
        redis = await stack.enter_async_context(Redis.from_url(running.env["KERNELFEED_REDIS_URL"]))
        postgres = await asyncpg.connect(running.env["KERNELFEED_OWNER_DATABASE_URL"])
        stack.push_async_callback(postgres.close)
        by_client = []
        client = users.follow_with_client(running.env["KERNELFEED_URL"], by_client)
        stack.callback(asyncio.create_task(client).cancel)

        processes = sampling.processes_of(psutil.Process(running.up.child.pid))
        ended = asyncio.Event()
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(load.keep_up(running.http, ended))
            samples = await _sample_for(seconds, processes, postgres, redis, say)
            ended.set()

        for _ in range(_JUDGINGS):
            await asyncio.sleep(SETTINGS["scrape_every"])
            if not (items := await _judge(running.http, load, by_client)):
                break
        items += [f"there were no {what}" for what in _EXPECTED_WORK if not load.work[what]]
        # A restart would hide a leak.
        items += [f"{name} ended" for name, each in processes.items() if not each.is_running()]
        items += await leftovers.judge_redis(redis)
        items += leftovers.judge_logs(running.folder / "logs")
        _, checked = await running.timed("check", "--json", expect=None)
        return Report(samples, load.work, items + checked.json()["differences"])


async def _sample_for(seconds, processes, postgres, redis, say):
    started, samples, minutes_told = time.monotonic(), [], -1
    while (passed := time.monotonic() - started) < seconds:
        if passed // 60 > minutes_told:
            minutes_told = passed // 60
            say(f"minute {minutes_told + 1:.0f} of {seconds / 60:g}")
        held = sampling.sample_processes(processes)
        samples.append(held | await sampling.sample_servers(postgres, redis))
        await asyncio.sleep(_SAMPLE_EVERY)
    return samples


async def _judge(http, load, by_client):
    events, runs, reruns = [await all_items(http, path) for path in ("/events", "/runs", "/reruns")]
    for what, items in {"runs": runs, "events": events, "reruns": reruns}.items():
        load.work[what] = len(items)
    return [
        *judge.judge_catalog([load.source], runs),
        *judge.judge_events(events, runs),
        *judge.judge_subscriber("the client", by_client, events, once_and_in_order=True),
        *judge.judge_subscriber("the webhook", load.by_webhook, events, once_and_in_order=False),
        *judge.judge_reruns(load.reruns, reruns, events, runs),
        *(f"rerun {rerun['id']} measured nothing" for rerun in reruns if not rerun["runs"]),
    ]
