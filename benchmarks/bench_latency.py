"""From a raw record's publication to a subscriber of the event stream, at a steady rate."""

import asyncio
import random
import time

from benchmarks.importing import timed_import
from benchmarks.installation import installation, percentiles, without_collections
from benchmarks.live import live
from benchmarks.submissions import real_kernels, save_submissions, submission
from tests.support.servers import scratch_folder

CATALOG, RATE, SECONDS = 10_000, 20, 30


async def main():
    chance, kernels = random.Random(0), list(real_kernels().values())
    with scratch_folder() as folder:
        async with installation() as system:
            await timed_import(system, save_submissions(folder, CATALOG), CATALOG)
            with without_collections():
                async with live(system) as feed, asyncio.TaskGroup() as tasks:
                    started, sent = time.perf_counter(), []
                    for number in range(1, RATE * SECONDS + 1):
                        await asyncio.sleep(started + number / RATE - time.perf_counter())
                        kernel = chance.choice(kernels)
                        row = submission(CATALOG + number, kernel, chance)
                        sent.append(tasks.create_task(feed.delay(kernel, row)))
    assert all(task.result()[1]["run"]["rank"] for task in sent)
    print(f"{RATE} records a second: {percentiles([task.result()[0] for task in sent])}")
