"""A fresh `kernelfeed up` to measure, and how figures are reported."""

import gc
import math
import os
import statistics
import time
from collections import Counter
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import asyncpg
import httpx
import psutil
from dotenv import dotenv_values

from kernelfeed_cli.embedded.processes import Process, stop
from tests.support.commands import KERNELFEED, kernelfeed
from tests.support.servers import scratch_folder
from tests.support.waiting import until


@dataclass(frozen=True)
class Installation:
    folder: Path
    env: dict
    http: httpx.AsyncClient
    up: Process

    async def timed(self, *arguments, expect=0):
        """The seconds that a whole command took, and its outcome."""
        started = time.perf_counter()
        done = await kernelfeed(*arguments, env=self.env, expect=expect)
        return time.perf_counter() - started, done

    async def status(self):
        return (await self.http.get("/status")).raise_for_status().json()

    @property
    def database_url(self):
        return self.env["KERNELFEED_OWNER_DATABASE_URL"]

    @asynccontextmanager
    async def connection(self):
        connection = await asyncpg.connect(self.database_url)
        try:
            yield connection
        finally:
            await connection.close()

    def cpu_seconds(self):
        """By service or server, with those of its processes that have ended."""
        used, up = Counter(), psutil.Process(self.up.child.pid)
        for process in (up, *up.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                command = process.cmdline()
                name = command[command.index("serve") + 1] if "serve" in command else process.name()
                used["up" if process is up else name] += sum(process.cpu_times()[:4])
        return used

    def peak_megabytes(self):
        """Each service's highest resident memory so far."""
        peaks = {}
        for child in psutil.Process(self.up.child.pid).children():
            if "serve" in (command := child.cmdline()):
                status = Path(f"/proc/{child.pid}/status").read_text()
                kilobytes = int(status.split("VmHWM:")[1].split()[0])
                peaks[command[command.index("serve") + 1]] = round(kilobytes / 1024)
        return peaks


@asynccontextmanager
async def installation(*, worker=False, **settings):
    """An empty catalog on embedded servers, with fsync and the append-only file on."""
    # Benchmarks read faster than any user may.
    settings = {"reads_per_minute": 10**9} | settings
    with scratch_folder() as folder:
        env = {f"KERNELFEED_{name.upper()}": str(value) for name, value in settings.items()}
        env["KERNELFEED_DATA_DIR"] = str(folder)
        clean = {name: value for name, value in os.environ.items() if "KERNELFEED_" not in name}
        command = [*KERNELFEED, "up", "--no-sample", "--port", "0"]
        command.append("--worker" if worker else "--no-worker")
        up = Process("up", command, folder / "up.log", clean | env)
        up.spawn()
        try:
            await until(lambda: "In another terminal" in up.log_file.read_text() or not up.running)
            assert up.running, up.log_file.read_text()
            env |= dotenv_values(folder / "connection.env")
            async with httpx.AsyncClient(
                base_url=f"{env['KERNELFEED_URL']}/api/v1",
                headers={"Authorization": f"Bearer {env['KERNELFEED_API_KEY']}"},
                timeout=60,
            ) as http:
                yield Installation(folder, env, http, up)
        finally:
            await stop([up])


def spread(samples, unit="s", digits=2):
    low, middle, high = min(samples), statistics.median(samples), max(samples)
    return (
        f"{middle:,.{digits}f} {unit} ({low:,.{digits}f} to {high:,.{digits}f}, n={len(samples)})"
    )


def percentile(samples, percent):
    return sorted(samples)[math.ceil(len(samples) * percent / 100) - 1]


def percentiles(seconds):
    median, p99, most = (1e3 * percentile(seconds, percent) for percent in (50, 99, 100))
    return f"median {median:.1f} ms, p99 {p99:.1f} ms, at most {most:.0f} ms (n={len(seconds):,})"


@contextmanager
def without_collections():
    """As timeit does: this process's own garbage collections would be charged to the system."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def reference_data():
    folder = os.environ.get("KERNELFEED_REFERENCE_DATA")
    if not folder:
        raise SystemExit("Set KERNELFEED_REFERENCE_DATA: the benchmarks use its real kernels.")
    return Path(folder)
