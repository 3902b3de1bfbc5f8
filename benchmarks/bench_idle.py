"""What it costs to do nothing: the whole system with its worker, and `kernelfeed --help`."""

import asyncio
import time
from collections import Counter

from benchmarks.installation import installation, spread

SPANS, SECONDS, HELPS = 3, 20, 10


async def main():
    async with installation(worker=True) as system:
        await asyncio.sleep(SECONDS / 2)
        shares, used = [], Counter()
        for _ in range(SPANS):
            before, started = system.cpu_seconds(), time.perf_counter()
            await asyncio.sleep(SECONDS)
            spent = system.cpu_seconds() - before
            shares.append(100 * spent.total() / (time.perf_counter() - started))
            used += spent
        status = await system.status()
        assert status["idle"]
        assert status["workers"]
        assert all(status["services"].values())
        helps = [await system.timed("--help") for _ in range(HELPS)]
    assert all("rerun" in done.out for _, done in helps)
    print(f"idle: {spread(shares, '% of a core', 1)}")
    print("  of which:", {name: f"{part / used.total():.0%}" for name, part in used.most_common()})
    print(f"--help: {spread([seconds for seconds, _ in helps])}")
