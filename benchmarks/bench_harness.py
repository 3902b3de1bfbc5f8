"""The harness alone: how long a small job takes, how its reruns agree, and the examples' gains."""

import time
from itertools import permutations
from statistics import geometric_mean, median

from benchmarks.installation import spread
from kernelfeed.harness.harness import Harness
from tests.support.kernels import example

RERUNS, PAIRS = 20, 5


async def latencies(harness, problem, solution):
    return [case.latency for case in (await harness.measure(example(problem, solution))).cases]


async def main():
    harness = await Harness.open()
    print(f"{harness.hardware}, {harness.machine.timer}")
    seconds, reruns = [], []
    for _ in range(RERUNS):
        start = time.monotonic()
        reruns.append(await latencies(harness, "rmsnorm", "fast"))
        seconds.append(time.monotonic() - start)
    print(f"one job of two cases: {spread(seconds)}")
    for number, case in enumerate(zip(*reruns, strict=True), 1):
        pairs = list(permutations(case, 2))
        inside = sum(a.confidence95[0] <= b.median <= a.confidence95[1] for a, b in pairs)
        slower = sum(a.confidence95[0] > 1.1 * b.confidence95[1] for a, b in pairs)
        print(f"case {number}: {spread([each.median / 1000 for each in case], 'µs')}")
        print(f"  {len(pairs)} pairs of reruns. One's interval holds the other's median: {inside}")
        print(f"  One's interval lies more than 10% above the other's: {slower}")

    for problem in ("rmsnorm", "swiglu", "rope"):
        gains = []
        for _ in range(PAIRS):
            slow, fast = [await latencies(harness, problem, s) for s in ("reference", "fast")]
            gains.append(
                geometric_mean(a.median / b.median for a, b in zip(slow, fast, strict=True))
            )
        print(f"{problem}: the fast solution is {median(gains):.2f} times as fast as the reference")
