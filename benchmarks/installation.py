"""A fresh `kernelfeed up` to measure, and how figures are reported."""

import os
import statistics
import time
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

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


def reference_data():
    folder = os.environ.get("KERNELFEED_REFERENCE_DATA")
    if not folder:
        raise SystemExit("Set KERNELFEED_REFERENCE_DATA: the benchmarks use its real kernels.")
    return Path(folder)
