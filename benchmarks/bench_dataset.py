"""GPU MODE's dataset from a stand-in, at two sizes: the cost of a row, and the scraper's memory."""

import io
import random
import threading
import time
from datetime import UTC, datetime, timedelta

import pyarrow as pa
from pyarrow import parquet

from benchmarks.installation import installation
from kernelfeed.sources.gpu_mode.boards import table
from tests.support import sites
from tests.support.mirror import KERNELBOT, PROBLEMS, Mirror
from tests.support.waiting import until

SIZES = (53_000, 532_000)
# So many of the real dataset's rows go to each author, and to each row group.
ROWS_PER_AUTHOR, ROWS_PER_GROUP = 400, 1000
CONFIG, CODE_BYTES = "pmpp_v2_submissions", 15_000


def dataset(count):
    """One config, which is the worst case for memory. Half of its rows count."""
    chance, start = random.Random(count), datetime(2026, 1, 1, tzinfo=UTC)
    boards = [name for name, board in table().items() if board["config"] == CONFIG]
    authors = [chance.randrange(count // ROWS_PER_AUTHOR) for _ in range(count)]
    columns = {
        "submission_id": range(count),
        "problem_name": [boards[author % len(boards)] for author in authors],
        "user_id": [str(10**17 + author) for author in authors],
        "user_name": [f"user-{author}" for author in authors],
        "file_name": ["submission.py"] * count,
        "submission_time": [start + timedelta(seconds=n) for n in range(count)],
        "status": ["succeeded"] * count,
        "score": [chance.uniform(1e-4, 1e-2) for _ in range(count)],
        "passed": [True] * count,
        "mode": chance.choices(("leaderboard", "benchmark"), k=count),
        "runner": ["B200"] * count,
        # The stand-in's filter service makes each cell as long as a real one.
        "code": [f"# {n}\n" for n in range(count)],
    }
    stream = io.BytesIO()
    parquet.write_table(pa.table(columns), stream, row_group_size=ROWS_PER_GROUP)
    return stream.getvalue()


class Hub(Mirror):
    def __init__(self):
        super().__init__()
        self.started = threading.Event()

    def _code_in(self, config):
        return self

    def get(self, submission, _):
        line = f"    data = data + {submission}\n"
        return [f"def custom_kernel(data):\n{line * (CODE_BYTES // len(line))}"]


async def measure(count):
    file = dataset(count)
    with Hub() as hub:
        hub.site = sites.site_files({})
        hub.commit(KERNELBOT, {f"{CONFIG}/train/0000.parquet": file})
        folders = (board["folder"] for board in table().values() if board["config"] == CONFIG)
        hub.commit(PROBLEMS, {p: b for f in folders for p, b in sites.problem_files(f).items()})
        # It answers only once the services have started, and their CPU time has been read.
        hub.override("/leaderboard-summaries", lambda: hub.started.wait() and None)
        settings = {"gpu_mode_url": hub.url, "request_interval": 0, "request_timeout": 600}
        async with installation(sources="gpu-mode", **settings) as system:
            before, started = system.cpu_seconds(), time.perf_counter()
            hub.started.set()

            async def done():
                status = await system.status()
                return status["idle"] and any(s["lastPassAt"] for s in status["sources"]) and status

            status = await until(done, 1800)
            seconds, cpu = time.perf_counter() - started, system.cpu_seconds() - before
            peak = system.peak_megabytes()["scraper"]
    assert not status["sources"][0]["failing"], status["sources"]
    # An author's 200 random scores hold about ln(200) + 0.58 improvements.
    assert 5 < status["counts"]["rankedRuns"] / (count // ROWS_PER_AUTHOR) < 7
    print(
        f"{count:,} rows, {len(file) / 1e6:.0f} MB: {status['counts']['runs']:,} runs in "
        f"{seconds:.1f} s and {len(hub.requests):,} requests; CPU {cpu.total():.1f} s, of which "
        f"the scraper {cpu['scraper']:.1f} s; the scraper's peak {peak} MB"
    )
    return seconds / count, cpu.total() / count, cpu["scraper"] / count


async def main():
    small, large = [await measure(count) for count in SIZES]
    ratios = [f"{big / little:.2f}" for little, big in zip(small, large, strict=True)]
    print("A row costs {} times the time, {} the CPU, and {} the scraper's CPU.".format(*ratios))
