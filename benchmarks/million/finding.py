"""Questions, asked in turn with a page of standings so that both meet the same machine."""

import time
from collections import defaultdict

from benchmarks.installation import percentile, without_collections

ROUNDS, TARGET = 200, 3
_RMSNORM = "025-rmsnorm-h4096"


async def measure(system, key):
    standings = f"/groups/{key}"
    leader = (await system.http.get(standings)).raise_for_status().json()["group"]["leader"]
    largest = leader["operation"]
    # Each with its first answer's operation and match, or None if it is a choice.
    questions = {
        f"{largest} H100": (largest, "exact"),
        f"{largest} H100 by user-7": (largest, "exact"),
        f"verified {largest} H100 with code": (largest, "compatible"),
        f"https://kernels.example/runs/{leader['id']}": (largest, "exact"),
        "What is the fastest 025_rmsnorm_h4096 on a B200?": (_RMSNORM, "exact"),
        "rms nrom h4096 bf16": (_RMSNORM, "exact"),
        "025_rmsnorm_h4096 batch_size=64": (_RMSNORM, "compatible"),
        "RMSNorm on B200": None,
        "fp8 matmul": None,
        "attention backward bf16 b200": None,
    }
    times = defaultdict(list)
    with without_collections():
        for _ in range(ROUNDS):
            for question, expected in questions.items():
                await _timed(system, times[None], standings)
                found = await _timed(system, times[question], "/find", q=question)
                first = next(((a["run"]["operation"], a["match"]) for a in found["answers"]), None)
                assert first == expected, (question, first)
                assert first or found["choices"], question
    page = times.pop(None)
    every = [each for some in times.values() for each in some]
    for name, some in {**times, "every question": every, "a page of standings": page}.items():
        print(f"  {percentile(some, 50):5.1f} ms, p99 {percentile(some, 99):5.1f} ms  {name}")
    ratio = percentile(every, 99) / percentile(page, 99)
    print(f"find takes {ratio:.2f} times a page of standings at p99, against a target of {TARGET}")


async def _timed(system, times, path, **query):
    started = time.perf_counter()
    response = await system.http.get(path, params=query)
    times.append(1e3 * (time.perf_counter() - started))
    return response.raise_for_status().json()
