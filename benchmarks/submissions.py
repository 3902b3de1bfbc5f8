"""Synthetic submissions, spread over the leaderboard's real kernels."""

import json
import random
from datetime import datetime, timedelta

from benchmarks.installation import reference_data
from kernelfeed.catalog.metrics import SHORTEST_NS
from tests.support import sol
from tests.support.leaderboard import save_responses

AUTHORS = 500
# Long ago, since millions come a minute apart, and one that is dated in the future is held.
_FIRST_DAY = datetime.fromisoformat("2016-05-01")


def real_kernels():
    files = (reference_data() / "sol-execbench/api/kernels").glob("*.json")
    return {int(file.stem): json.loads(file.read_bytes())["data"] for file in sorted(files)}


def submission(number, kernel, chance, **changes):
    """Between 1.05 and 20 times as slow as the hardware allows."""
    fastest = max(kernel["baseline_latency_ms"], SHORTEST_NS / 1e6)
    return (
        sol.row(
            number,
            round(fastest * chance.uniform(1.05, 20), 6),
            f"user-{chance.randrange(AUTHORS)}",
            kernel_id=kernel["id"],
            kernel_name=kernel["name"],
            sol_score=round(chance.random(), 6),
            avg_speedup=round(chance.uniform(0.1, 9), 4),
            evaluation_stack_version=chance.choice(["v1.0", "v1.1"]),
            submitted_at=(_FIRST_DAY + timedelta(minutes=number - 1)).isoformat(),
            finished_at=(_FIRST_DAY + timedelta(minutes=number)).isoformat(),
        )
        | changes
    )


def save_submissions(folder, count):
    """Numbered from 1, and dealt to the kernels in turn. Each kernel has two groups."""
    chance, kernels = random.Random(count), real_kernels()
    for place, (key, kernel) in enumerate(kernels.items(), start=1):
        rows = [submission(n, kernel, chance) for n in range(place, count + 1, len(kernels))]
        save_responses(folder, {key: kernel}, {key: rows[::-1]})
    return folder
