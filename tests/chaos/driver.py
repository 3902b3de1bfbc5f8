"""One run: load and faults together, a wait for the system to be whole, and a verdict."""

import asyncio
import random
import time
from collections import Counter
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, field

import httpx
from redis.asyncio import Redis

from tests.chaos import judge, leftovers, sources, users
from tests.chaos.deployment import Deployment, is_alive
from tests.chaos.faults import WEIGHTS, Faults
from tests.chaos.importer import Importer
from tests.chaos.leaderboard import RestlessLeaderboard
from tests.support.commands import kernelfeed
from tests.support.leaderboard import Leaderboard
from tests.support.mirror import Mirror
from tests.support.receiver import receiving

SETTINGS = {
    "SOURCES": ",".join(kind.name for kind in (RestlessLeaderboard, *sources.KINDS)),
    # They are of a GPU, so they stay queued.
    "RERUN_LEADERS": sources.FlashInfer.name,
    "SCRAPE_EVERY": 1,
    "REQUEST_INTERVAL": 0,
    "REQUEST_BACKOFF": 0.1,
    "REQUEST_TIMEOUT": 3,
    "WEBHOOK_ALLOW": "127.0.0.1",
    "WEBHOOK_TIMEOUT": 2,
    "WEBHOOK_RETRIES": ",".join(["1"] * 100),
    # Long enough for a consumer group to start again after a flush.
    "EVENT_STREAM_LENGTH": 200_000,
}
# Judged only so that a slow recovery can be told from none.
PATIENCE = 300
KEYS, WORKERS = ("ada", "bo", "cy"), 2
# Asked for before the first fault. In this order, the first key would have two turns running.
CROWD = (*[KEYS[0]] * (WORKERS + 2), *KEYS[1:])
_FAULTS_PER_IMPORT = 100


@dataclass(frozen=True)
class Plan:
    seed: int
    faults: int
    records: int
    reruns: int
    pause: float = 1


@dataclass
class Verdict:
    items: list = field(default_factory=list)
    faults: Counter = field(default_factory=Counter)
    # From the end of the last fault to the start of the judging that found nothing.
    recovery_seconds: float = 0
    runs: int = 0
    events: int = 0
    rerun_states: Counter = field(default_factory=Counter)


def schedule(plan):
    """Every kind once, if there is room for that, and the rest by weight."""
    chance = random.Random(plan.seed)
    kinds = list(WEIGHTS)[: plan.faults]
    kinds += chance.choices(list(WEIGHTS), list(WEIGHTS.values()), k=plan.faults - len(kinds))
    chance.shuffle(kinds)
    return kinds


async def run(plan, folder, say=print):
    chaos = Chaos(plan, say)
    async with AsyncExitStack() as stack:
        await chaos.start(stack, folder)
        await chaos.do_harm()
        await chaos.wait_until_whole()
    left = [process.pid for process in chaos.deployment.ever_started if is_alive(process)]
    chaos.verdict.items += [f"the processes {left} outlived the system"] if left else []
    chaos.verdict.items += leftovers.judge_logs(folder / "logs")
    return chaos.verdict


class Chaos:
    def __init__(self, plan, say):
        self.plan, self.say, self.verdict = plan, say, Verdict()
        # The key that asked for each rerun, by its id.
        self.accepted = {}
        self.by_client, self.by_group, self.users = [], [], []

    async def start(self, stack, folder):
        self.leaderboard = stack.enter_context(Leaderboard())
        self.mirror = stack.enter_context(Mirror())
        self.sol = RestlessLeaderboard(self.leaderboard, self._chance("source"), self.plan.records)
        self.others = [kind(self.mirror, self._chance(kind.name)) for kind in sources.KINDS]
        self.receiver = await stack.enter_async_context(receiving())
        settings = SETTINGS | {"SOL_URL": self.leaderboard.url}
        for source in self.others:
            settings[f"{source.name.upper().replace('-', '_')}_URL"] = self.mirror.url
        self.deployment = await stack.enter_async_context(Deployment(folder, settings))
        connection = self.deployment.connection
        self.env = self.deployment.env | connection
        self.importer = Importer(folder / "to-import", self.env)
        self.sources = [self.sol, *self.others, self.importer]
        self.keys = {name: await self._new_key(name) for name in KEYS}
        self.redis = await stack.enter_async_context(
            Redis.from_url(connection["KERNELFEED_REDIS_URL"])
        )
        headers = {"Authorization": f"Bearer {connection['KERNELFEED_API_KEY']}"}
        self.apis = [
            await stack.enter_async_context(
                httpx.AsyncClient(base_url=f"http://127.0.0.1:{port}/api/v1", headers=headers)
            )
            for port in self.deployment.ports
        ]
        hook = {"url": f"{self.receiver.url}/hook", "after": 0}
        (await self.apis[0].post("/subscriptions", json=hook, timeout=60)).raise_for_status()
        self.faults = Faults(
            self.deployment, self.redis, self.leaderboard, self.mirror, self.receiver
        )
        self.listeners = [
            asyncio.create_task(listening)
            for listening in (
                self.faults.overhear(),
                users.follow_with_client(connection["KERNELFEED_URL"], self.by_client),
                users.follow_with_group(self.redis, self.by_group),
            )
        ]
        stack.callback(lambda: [task.cancel() for task in (*self.listeners, *self.users)])

    async def do_harm(self):
        plan, steps = self.plan, self.plan.faults
        for number, key in enumerate(CROWD, start=plan.reruns):
            await self._ask(number, key)
        async with asyncio.TaskGroup() as overlapping:
            for step, kind in enumerate(schedule(plan)):
                self.sol.add(len(_share(plan.records, step, steps)))
                for source in [self.sol] * 5 + self.others:
                    source.stir()
                work = [self._ask(n, KEYS[n % len(KEYS)]) for n in _share(plan.reruns, step, steps)]
                if step % _FAULTS_PER_IMPORT == 0:
                    work.append(self.importer.import_two_and_undo_one())
                self.users += map(asyncio.create_task, work)
                await asyncio.sleep(plan.pause)
                heard, hooked = len(self.by_client), len(self.receiver.received["hook"])
                self.say(f"{step + 1}/{steps} {kind} ({heard:,} events, {hooked:,} hooked)")
                self.verdict.faults[kind] += 1
                fault = overlapping.create_task(getattr(self.faults, kind)(self._chance(step)))
                if kind == "cut_power":
                    await fault
        self.leaderboard.mend()
        self.mirror.mend()
        self.receiver.answer("hook", 204)

    async def wait_until_whole(self):
        calm_since, items = time.monotonic(), ["the api never answered"]
        expected = judge.expected_standings(self.sources)
        while (waited := time.monotonic() - calm_since) < PATIENCE:
            with suppress(httpx.HTTPError):
                items = await self._glance(expected)
                if not items or waited > PATIENCE - 30:
                    items = await self._judge()
            if not items:
                break
            self.say(f"after {waited:.0f} s: {items[0]}")
            await asyncio.sleep(2)
        letters = (await kernelfeed("dead-letters", "--json", "--limit", 9999, env=self.env)).json()
        items += leftovers.judge_dead_letters(letters)
        checked = await kernelfeed("check", "--json", env=self.env, expect=None)
        items += checked.json()["differences"]
        items += [f"a listener gave up: {t.exception()!r}" for t in self.listeners if t.done()]
        failed = (task.exception() for task in self.users if task.done())
        items += [f"a user gave up: {error!r}" for error in failed if error]
        self.verdict.items, self.verdict.recovery_seconds = items, waited

    async def _glance(self, expected):
        """Cheap signs that it is too early to judge, which would slow the recovery down."""
        if not all(task.done() for task in self.users):
            return ["a request or a command has not succeeded yet"]
        status = await self._get("/status")
        counts, reruns = status["counts"], await self._items("/reruns")
        own = await self._items("/runs", source="kernelfeed")
        ranked = counts["rankedRuns"] - sum(run["rank"] is not None for run in own)
        hooked = len(set(self.receiver.ids()))
        failing = [source["reason"] for source in status["sources"] if source["failing"]]
        asked = [rerun["state"] for rerun in reruns if rerun["id"] in self.accepted]
        signs = {
            f"{ranked} runs are ranked, not {len(expected)}": ranked != len(expected),
            f"sources are still failing: {failing}": failing,
            "reruns are under way": any(state not in judge.ENDED for state in asked),
            f"the webhook has {hooked} of {counts['events']} events": hooked < counts["events"],
        }
        return [sign for sign, holds in signs.items() if holds] or await self._stale(expected)

    async def _stale(self, expected):
        """A correction changes no count, so the last rows to be stirred are looked at too."""
        for name in self.sol.last_stirred:
            runs = await self._items("/runs", source=name[0], externalId=name[1])
            ranked = [judge.nanoseconds_of(run) for run in runs if run["rank"]]
            if ranked != ([expected[name][0]] if name in expected else []):
                return [f"the last change to {name} has not arrived"]
        small = [*self.others, self.importer]
        runs = [run for source in small for run in await self._items("/runs", source=source.slug)]
        return list(judge.judge_catalog(small, runs))

    async def _judge(self):
        # First, since judging holds up this process's proxies, and so makes entries look idle.
        in_redis = await leftovers.judge_redis(self.redis)
        events, runs = await self._items("/events"), await self._items("/runs")
        reruns = await self._items("/reruns")
        self.verdict.runs, self.verdict.events = len(runs), len(events)
        self.verdict.rerun_states = Counter(
            rerun["reason"] if rerun["state"] == "failed" else rerun["state"] for rerun in reruns
        )
        by_webhook = [users.mark_of(each.json()) for each in self.receiver.received["hook"]]
        gpu_mode = self.others[0]
        ranked = (run for run in runs if run["source"] == gpu_mode.slug and run["rank"])
        details = [await self._get(f"/runs/{run['id']}") for run in ranked]
        return [
            *judge.judge_catalog(self.sources, runs),
            *judge.judge_code(gpu_mode.with_code, details),
            *judge.judge_undone(self.importer.undone, runs),
            *judge.judge_events(events, runs),
            *judge.judge_subscriber("the client", self.by_client, events, once_and_in_order=True),
            *judge.judge_subscriber("the group", self.by_group, events, once_and_in_order=False),
            *judge.judge_subscriber("the webhook", by_webhook, events, once_and_in_order=False),
            *judge.judge_reruns(self.accepted, reruns, events, runs),
            *judge.judge_turns(self.accepted, events, WORKERS),
            *judge.judge_automatic(sources.FlashInfer.slug, reruns, events),
            *in_redis,
        ]

    async def _new_key(self, name):
        made = await kernelfeed("keys", "create", name, "--scope", "rerun", "--json", env=self.env)
        return {"Authorization": f"Bearer {made.json()['key']}"}

    async def _ask(self, number, key):
        chance = self._chance(-1 - number)
        self.accepted[await users.ask_for_rerun(self.apis, chance, number, self.keys[key])] = key

    async def _get(self, path, **query):
        return (await self.apis[0].get(path, params=query, timeout=60)).raise_for_status().json()

    async def _items(self, path, **query):
        items, query = [], query | {"limit": 500}
        while True:
            page = await self._get(path, **query)
            items += page["items"]
            if not page["nextCursor"]:
                return items
            query["cursor"] = page["nextCursor"]

    def _chance(self, purpose):
        return random.Random(f"{self.plan.seed}/{purpose}")


def _share(total, step, steps):
    return range(total * step // steps, total * (step + 1) // steps)
