"""The steady load: a restless source, readers, listeners who come and go, a webhook and reruns."""

import asyncio
import itertools
import random
from collections import Counter
from contextlib import suppress

from tests.chaos import users
from tests.chaos.leaderboard import ROWS_PER_KERNEL, RestlessLeaderboard
from tests.support.receiver import HANG_UP

# The services keep the last 2,000 or so events and manifests in memory. The first rows fill that.
_KERNELS, _FIRST_ROWS = 6, 350


class Load:
    def __init__(self, leaderboard):
        self._chance = random.Random(1)
        self.source = RestlessLeaderboard(
            leaderboard, self._chance, (_KERNELS - 1) * ROWS_PER_KERNEL
        )
        self.work, self.reruns, self.by_webhook = Counter(), set(), []
        for _ in range(_KERNELS):
            self.source.add(_FIRST_ROWS)

    def answer_webhook(self, received):
        if self._chance.random() < 0.05:
            self.work["webhooks refused"] += 1
            return self._chance.choice([500, HANG_UP])
        self.by_webhook.append(users.mark_of(received.json()))
        return 204

    async def keep_up(self, http, until):
        """Each kind of work has its own pace, and ends with the round in which `until` is set."""

        async def repeat(seconds, work):
            for number in itertools.count():
                await work(http, number)
                with suppress(TimeoutError):
                    return await asyncio.wait_for(until.wait(), seconds)

        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(repeat(1, self._change_source))
            tasks.create_task(repeat(3, self._read))
            tasks.create_task(repeat(90, self._ask_for_rerun))
            for _ in range(3):
                tasks.create_task(repeat(1, self._listen_and_leave))

    async def _change_source(self, _, __):
        self.source.add(1)
        self.source.stir()

    async def _read(self, http, _):
        runs = (await http.get("/runs")).raise_for_status().json()["items"]
        if not runs:
            return
        run, site = self._chance.choice(runs), http.base_url.join("/")
        shown = [f"runs/{run['id']}", f"groups/{run['comparisonKey']}", "reruns", "status"]
        shown += [f"operations/{run['operation']}", f"runs?q={run['author']}"]
        targets = [*shown, "events.atom", *(site.join(path) for path in ("", "metrics", *shown))]
        for target in self._chance.sample(targets, 6):
            (await http.get(target)).raise_for_status()
            self.work["reads"] += 1

    async def _listen_and_leave(self, http, _):
        """It hangs up on the api, as a closed tab does."""
        query = self._chance.choice([{}, {"author": f"user-{self._chance.randrange(50)}"}])
        async with http.stream("GET", "/events/stream", params=query) as response:
            response.raise_for_status()
            self.work["streams opened"] += 1
            with suppress(TimeoutError):
                async with asyncio.timeout(self._chance.uniform(0, 10)):
                    async for line in response.aiter_lines():
                        self.work["events streamed"] += '"specversion"' in line

    async def _ask_for_rerun(self, http, number):
        self.reruns.add(await users.ask_for_rerun([http], self._chance, number))
