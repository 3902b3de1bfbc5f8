"""`kernelfeed up`, and a second copy of every service that reaches its servers through proxies."""

import asyncio
import os
from contextlib import AsyncExitStack, suppress

import psutil
from dotenv import dotenv_values

from kernelfeed_cli.embedded.processes import Process, free_port, stop
from kernelfeed_cli.serving import SERVICES
from tests.chaos.proxy import Proxy
from tests.support.commands import KERNELFEED, kernelfeed
from tests.support.waiting import until


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


class Deployment:
    def __init__(self, folder, settings):
        self.folder, self.ports = folder, [free_port(), free_port()]
        self.env = {name: value for name, value in os.environ.items() if "KERNELFEED_" not in name}
        self.env |= {f"KERNELFEED_{name}": str(value) for name, value in settings.items()}
        self.env["KERNELFEED_DATA_DIR"] = str(folder)
        if bubblewrap := os.environ.get("KERNELFEED_BWRAP"):
            self.env["KERNELFEED_BWRAP"] = bubblewrap
        command = [*KERNELFEED, "up", "--no-sample", "--port", str(self.ports[0])]
        self._up = Process("up", command, folder / "logs/up.log", self.env)
        self._seconds, self._stack = [], AsyncExitStack()
        self.ever_started = set()
        self._powered = asyncio.Lock()

    async def __aenter__(self):
        async with AsyncExitStack() as stack:
            stack.push_async_callback(self._stop)
            await self._start_up()
            self.connection = dotenv_values(self.folder / "connection.env")
            self.proxies = {
                name: await stack.enter_async_context(Proxy(self.connection[name]))
                for name in ("KERNELFEED_DATABASE_URL", "KERNELFEED_REDIS_URL")
            }
            self._seconds = await self._second_copies()
            stack.push_async_callback(stop, self._seconds)
            stack.callback(asyncio.create_task(self._restart_seconds()).cancel)
            self._stack = stack.pop_all()
        return self

    async def __aexit__(self, *_):
        self.processes()
        await self._stack.aclose()

    def processes(self):
        found = []
        for process in (self._up, *self._seconds):
            with suppress(psutil.NoSuchProcess):
                if process.running:
                    root = psutil.Process(process.child.pid)
                    found += [root, *root.children(recursive=True)]
        self.ever_started.update(found)
        return [process for process in found if is_alive(process)]

    def copies_of(self, service):
        return self._matching(lambda p: p.cmdline()[-2:] == ["serve", service])

    def server(self, name):
        """Postgres or Redis, unless it is down just now."""
        names = {"postgres": ("postgres",), "redis": ("redis-server", "valkey-server")}[name]
        return self._matching(lambda p: p.name() in names and p.ppid() == self._up.child.pid)

    async def cut_power(self):
        async with self._powered:
            victims = self.processes()
            for process in victims:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            await until(lambda: not self._up.running and not any(map(is_alive, victims)))
            await self._start_up()

    def _matching(self, condition):
        found = []
        for process in self.processes():
            with suppress(psutil.Error):
                if condition(process):
                    found.append(process)
        return found

    async def _start_up(self):
        log, ready = self._up.log_file, "In another terminal"
        starts = log.read_text().count(ready) if log.exists() else 0
        self._up.spawn()
        await until(lambda: log.read_text().count(ready) > starts or not self._up.running, 300)
        assert self._up.running, self._up.log_tail()

    async def _stop(self):
        await stop([self._up])

    async def _second_copies(self):
        key_file = self.folder / "second-runner.key"
        public_key = (await kernelfeed("runners", "keygen", key_file)).out.strip()
        register = ("runners", "add", "second", "--operator", "second", "--public-key", public_key)
        await kernelfeed(*register, env=self.env | self.connection)
        env = self.env | {name: proxy.url for name, proxy in self.proxies.items()}
        env["KERNELFEED_ENCRYPTION_KEY"] = self.connection["KERNELFEED_ENCRYPTION_KEY"]
        env |= {"KERNELFEED_PORT": str(self.ports[1]), "KERNELFEED_RUNNER_KEY_FILE": str(key_file)}
        return [
            Process(name, [*KERNELFEED, "serve", name], self.folder / f"logs/{name}-2.log", env)
            for name in SERVICES
        ]

    async def _restart_seconds(self):
        """As a container's restart policy would."""
        while True:
            async with self._powered:
                for process in self._seconds:
                    if not process.running:
                        process.spawn()
            await asyncio.sleep(0.5)
