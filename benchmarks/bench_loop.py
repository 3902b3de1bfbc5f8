"""One try of a small kernel, here and through a waiting worker, against importing torch."""

import asyncio
import sys
import time
from statistics import median

from benchmarks.installation import installation, spread
from kernelfeed.examples import EXAMPLES
from tests.support.commands import KERNELFEED

ROUNDS = 9
# People do not ask again at once, and the worker starts its next sandboxes meanwhile.
THINKING_SECONDS = 4
PROBLEM = EXAMPLES / "rmsnorm"


async def seconds_of(*command, expect=0):
    start = time.monotonic()
    process = await asyncio.create_subprocess_exec(*command, stdout=asyncio.subprocess.DEVNULL)
    assert await process.wait() == expect
    return time.monotonic() - start


async def main():
    check = (*KERNELFEED, "bench", PROBLEM, "--check-only")
    names = ("import torch", "--check-only, one solution", "--check-only, all five")
    times = {name: [] for name in (*names, "enqueue to verified")}
    async with installation(worker=True) as system:
        for _ in range(ROUNDS):
            await asyncio.sleep(THINKING_SECONDS)
            times[names[0]].append(await seconds_of(sys.executable, "-c", "import torch"))
            times[names[1]].append(await seconds_of(*check, "--solution", "fast"))
            times[names[2]].append(await seconds_of(*check, expect=1))
            solution = PROBLEM / "solution_fast.json"
            seconds, done = await system.timed("rerun", "--solution", solution, "--wait", "--json")
            for run in done.json()["runs"]:
                assert (await system.http.get(f"/runs/{run}")).json()["evidence"] == "verified"
            times["enqueue to verified"].append(seconds)
    print("the RMSNorm example, as whole commands")
    for name, seconds in times.items():
        print(f"{name}: {spread(seconds)}; {median(seconds) / median(times[names[0]]):.2f} times")
