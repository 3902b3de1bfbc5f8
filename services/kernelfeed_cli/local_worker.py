"""The worker that `kernelfeed up` runs on this machine, and the examples that it measures."""

import asyncio
import importlib.util
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from kernelfeed import Client
from kernelfeed.errors import KernelfeedError
from kernelfeed.examples import EXAMPLES
from kernelfeed.harness.sandbox.bubblewrap import find_program
from kernelfeed.infra.database import Database
from kernelfeed.models.reruns import Rerun
from kernelfeed.reruns.signing import public_half
from kernelfeed_cli import rerunning
from kernelfeed_cli.embedded.processes import Process, Supervisor, stop
from kernelfeed_cli.first_start import local_runner
from kernelfeed_cli.views.terminal import note, say, warn
from kernelfeed_worker.key import ensure_key
from kernelfeed_worker.settings import WorkerSettings

_POLL = 0.2


class LocalWorker:
    """Whatever keeps it from running costs only a sentence: the catalog works without it."""

    def __init__(self, folder: Path, log_file: Path) -> None:
        self._folder, self._log_file = folder, log_file
        self._process: Process | None = None
        self._name = ""

    async def start(self, database: Database, environment: dict[str, str]) -> None:
        if importlib.util.find_spec("torch") is None:
            return _without_worker("It needs torch: install `kernelfeed[worker]`.")
        settings = WorkerSettings.load(connection_file=False)
        key_file = settings.runner_key_file or self._folder / "runner.key"
        try:
            await self._register(database, key_file)
            if settings.sandbox != "none":
                # The worker would fetch it too, but out of sight.
                await asyncio.to_thread(find_program, os.environ.get("KERNELFEED_BWRAP"))
        except KernelfeedError as error:
            return _without_worker(str(error))
        environment["KERNELFEED_RUNNER_KEY_FILE"] = str(key_file)
        command = [sys.executable, "-P", "-m", "kernelfeed_cli", "serve", "worker"]
        self._process = Process("worker", command, self._log_file, environment)
        self._process.spawn()

    async def until_ready(self, client: Client, supervisor: Supervisor) -> bool:
        """False if there is to be none. One that cannot start is not started again and again."""
        if self._process is None:
            return False
        note("Waiting for the worker to load torch and try its sandbox.")
        while self._process.running:
            workers = (await asyncio.to_thread(client.status)).workers
            if any(worker.runner == self._name for worker in workers):
                supervisor.adopt(self._process)
                return True
            await asyncio.sleep(_POLL)
        last_line = self._process.log_tail().rpartition("\n")[2]
        _without_worker(f"{last_line} See {self._log_file}.")
        return False

    async def stop(self) -> None:
        await stop([self._process] if self._process else [])

    async def _register(self, database: Database, key_file: Path) -> None:
        runner = await local_runner(database, public_half(ensure_key(key_file)))
        if runner.revoked_at:
            raise KernelfeedError("RUNNER_REVOKED", f"Its key was revoked. Delete {key_file}.")
        self._name = runner.name


def enqueue_examples(client: Client) -> list[Rerun]:
    solutions = [
        EXAMPLES / example / f"solution_{kind}.json"
        for example in ("rmsnorm", "swiglu", "rope")
        for kind in ("fast", "reference")
    ]
    options = {"priority": -1, "shareCode": True}
    return [rerunning.enqueue(client, None, file, options) for file in solutions]


async def print_results(client: Client, reruns: Sequence[Rerun]) -> bool:
    """Each as it ends. False if one could not be measured."""
    measured = True
    if reruns:
        say()
        say(f"Measuring {len(reruns)} example kernels here. `kernelfeed reruns` lists them.")
    for rerun in reruns:
        while not rerun.ended:
            await asyncio.sleep(_POLL)
            try:
                rerun = await asyncio.to_thread(client.get_rerun, rerun.id)
            except KernelfeedError:
                continue
        if rerun.measured_ns is None:
            measured = False
            warn(f"The example {rerun.operation} was not measured. {rerun.reason}")
        else:
            run = await asyncio.to_thread(client.run, rerun.runs[0])
            say(f"{run.evidence.capitalize()}: {run.implementation} on {run.gpu}. {rerun.reason}")
    return measured


def _without_worker(cause: str) -> None:
    warn(f"No worker runs here, so reruns will wait for one. {cause}")
