"""Comparing a 256 MB output against torch's own check, and what the audit adds to a small job."""

import resource
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict
from multiprocessing import get_context
from statistics import median

from kernelfeed.harness.harness import Harness
from kernelfeed.harness.measurement import Checks
from kernelfeed.problems.rule import Rule
from tests.support.kernels import example

OUTPUT_BYTES, WIDTH, REPEATS = 256 << 20, 4096, 5


def compare(way, dtype_name):
    """CPU seconds, and the bytes that it adds to the peak. Each runs in a process of its own."""
    import torch

    from kernelfeed.harness.child.answers import Answers
    from kernelfeed.harness.child.judge import Judge
    from kernelfeed.harness.child.output import Question
    from kernelfeed.harness.child.precision import DEFAULT_P

    torch.set_num_threads(1)
    dtype = getattr(torch, dtype_name)
    want = torch.empty(OUTPUT_BYTES // dtype.itemsize // WIDTH, WIDTH, dtype=dtype).normal_()
    # Right, and nowhere equal.
    got = want * (1 + torch.finfo(dtype).eps)
    answers = Answers(None, None, torch.device("cpu"))
    answers.p, rule = DEFAULT_P[dtype], Rule(atol=0.01, rtol=0.02, stated=False)

    def ours():
        report = Judge({"y": got}, {"y": want}, Question(asdict(rule)), answers).reports()["y"]
        assert (report["fault"], report["misses"]) == (None, 0)

    def theirs():
        torch.testing.assert_close(got, want, atol=rule.atol, rtol=rule.rtol)

    before, seconds = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, []
    for _ in range(REPEATS):
        start = time.process_time()
        (ours if way == "ours" else theirs)()
        seconds.append(time.process_time() - start)
    return median(seconds), (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) << 10


async def main():
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for dtype in ("float32", "bfloat16"):
            ours, theirs = (pool.submit(compare, way, dtype).result() for way in ("ours", "torch"))
            print(
                f"256 MB of {dtype}: {ours[0]:.2f} s and {ours[1] >> 20} MiB more memory, against "
                f"{theirs[0]:.2f} s and {theirs[1] >> 20} MiB for assert_close: "
                f"{ours[0] / theirs[0]:.2f} times as long (the target is 2)"
            )
    harness, seconds = await Harness.open("cpu"), {True: [], False: []}
    for audit in (True, False) * REPEATS:
        start = time.monotonic()
        measured = await harness.measure(example("rmsnorm", "fast"), checks=Checks(audit=audit))
        seconds[audit].append(time.monotonic() - start)
        assert {case.outcome for case in measured.cases} == {"passed"}
    audited, bare = median(seconds[True]), median(seconds[False])
    print(
        f"The RMSNorm example: {audited:.2f} s with the audit and {bare:.2f} s without: "
        f"{audited / bare:.2f} times as long (the target is 2)"
    )
