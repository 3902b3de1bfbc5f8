"""New leaders in a group of 100,000 runs, each until its event."""

import random

from benchmarks.importing import timed_import
from benchmarks.installation import spread
from benchmarks.live import live
from benchmarks.submissions import real_kernels, submission
from tests.support.leaderboard import save_responses

RUNS, LEADERS, FIRST_NUMBER = 100_000, 15, 3_000_000
_ONE_GROUP = {"gpu_type": "H100", "evaluation_stack_version": "v1.1"}


async def measure(system, folder):
    """Gives the group's key."""
    # The slowest kernel, so that hardly two runs tie.
    kernel = max(real_kernels().values(), key=lambda kernel: kernel["baseline_latency_ms"])
    chance, numbers = random.Random(0), range(FIRST_NUMBER, FIRST_NUMBER + RUNS)
    rows = [submission(number, kernel, chance, **_ONE_GROUP) for number in numbers]
    save_responses(folder, {kernel["id"]: kernel}, {kernel["id"]: rows})
    print(f"{RUNS:,} more, all in one group: {await timed_import(system, folder, RUNS):.0f} s")
    best, times = min(row["latency_ms"] for row in rows), []
    async with live(system, type="group.leader_changed") as feed:
        for step in range(1, LEADERS + 1):
            faster = {"latency_ms": best - step * 1e-5, **_ONE_GROUP}
            row = submission(numbers[-1] + step, kernel, chance, **faster)
            seconds, data = await feed.delay(kernel, row, "group.leader_changed")
            assert (data["leader"]["rank"], data["leader"]["groupSize"]) == (1, RUNS + step)
            assert data["previous"]["rank"] == 2
            times.append(seconds * 1e3)
    print(f"a new leader there, to its event: {spread(times, 'ms', 0)}")
    return data["leader"]["comparisonKey"]
