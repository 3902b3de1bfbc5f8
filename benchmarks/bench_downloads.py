"""The api's memory and answers while 500 readers stall on a log of 8 MiB."""

import asyncio
import time
from contextlib import ExitStack

import psutil

from benchmarks.installation import installation, percentiles
from tests.support.readers import LOG, is_cut_off, plant_log, stall

READERS, SECONDS, TARGET = 500, 10, 1.5


async def answer_times(system, seconds):
    times, until = [], time.monotonic() + seconds
    while time.monotonic() < until:
        started = time.perf_counter()
        (await system.http.get("/runs")).raise_for_status()
        times.append(time.perf_counter() - started)
        await asyncio.sleep(0.05)
    return times


async def main():
    async with installation() as system:
        async with system.connection() as database:
            path = await plant_log(database)
        url, port = system.env["KERNELFEED_URL"] + path, system.http.base_url.port
        (api,) = (p for p in psutil.Process(system.up.child.pid).children() if "api" in p.cmdline())
        quiet = await answer_times(system, 2)
        usual = api.memory_info().rss / 2**20
        with ExitStack() as opened:
            meanwhile = asyncio.create_task(answer_times(system, SECONDS))
            stalling = (stall(port, path) for _ in range(READERS))
            readers = [opened.enter_context(each) for each in await asyncio.gather(*stalling)]
            loaded, started = await meanwhile, time.perf_counter()
            assert (await system.http.get(url)).content == LOG
            whole, cut = time.perf_counter() - started, sum(map(is_cut_off, readers))
            peak = system.peak_megabytes()["api"]
    print(f"the api: {usual:.0f} MiB as usual, and at most {peak} MiB with {READERS} stalled")
    print(f"  {peak / usual:.2f} times, against a target of {TARGET}; {cut} were cut off")
    print(f"a list, before:    {percentiles(quiet)}")
    print(f"a list, meanwhile: {percentiles(loaded)}")
    print(f"a whole download meanwhile: {whole:.2f} s")
    assert peak <= TARGET * usual
