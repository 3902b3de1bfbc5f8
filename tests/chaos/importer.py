"""Somebody who imports two folders into FlashInfer's group, and undoes the one that leads it."""

import asyncio
from itertools import count

from tests.chaos.sources import FlashInfer
from tests.support import sites
from tests.support.commands import kernelfeed
from tests.support.mirror import save

_TRACES = 5
# Slower than all of the source's own, and faster than all.
_NANOSECONDS = {"right": 200_000, "wrong": 1000}


class Importer:
    """To the judge it is one more source. It tries each command until that succeeds."""

    slug = "our-team"

    def __init__(self, folder, env):
        self._folder, self._env = folder, env
        self._rounds, self._numbers = count(1), count(1000)
        self.results, self.history, self.undone = {}, {}, set()

    async def import_two_and_undo_one(self):
        turn = next(self._rounds)
        wrong, right = self._save("wrong", turn), self._save("right", turn)
        for folder in (wrong, right):
            await self._succeed("import", folder, "--source", self.slug, "--wait")
        # Each try that stored anything is an import, and an undo may work and lose its answer.
        while left := [
            each["id"]
            for each in (await self._succeed("imports", "--json")).json()
            if each["what"] == wrong.name and not each["undoneAt"]
        ]:
            await kernelfeed("imports", "undo", left[0], "--yes", env=self._env, expect=None)

    def _save(self, kind, turn):
        traced = []
        for _ in range(_TRACES):
            number = next(self._numbers)
            name, nanoseconds = (self.slug, f"solution_{number}"), _NANOSECONDS[kind] + number
            traced.append(sites.traced_solution(number, nanoseconds / 1e6))
            self.history[name] = {nanoseconds}
            if kind == "right":
                self.results[name] = ((FlashInfer.slug, None), nanoseconds)
            else:
                self.undone.add(name)
        return save(self._folder / f"{kind}-{turn}", sites.flashinfer_files(traced))

    async def _succeed(self, *arguments):
        while (done := await kernelfeed(*arguments, env=self._env, expect=None)).code:
            print(f"`{arguments[0]}` will be tried again: {done.err.strip()[-200:]}", flush=True)
            await asyncio.sleep(1)
        return done
