"""How often `--fail-if-slower 5` is wrong, beside a process that loads the machine unevenly."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import quantiles

from kernelfeed.benchmarking.running import run_bench
from kernelfeed.benchmarking.selection import Request
from kernelfeed.examples import EXAMPLES

TRIES = int(os.environ.get("TRIES", "100"))
KERNEL = """
import torch

def run(x, weight, eps):
    for _ in range({}):
        y = x * torch.rsqrt(x.square().mean(-1, keepdim=True) + eps) * weight
    return y
"""
# Idle, or busy on one thread or on several, over memory of any size, for spells of any length.
LOAD = """
import random, threading, time, numpy

def churn(until):
    block = numpy.ones(1 << random.randrange(14, 23))
    while time.monotonic() < until:
        block *= 1.0

while True:
    until = time.monotonic() + 2 ** random.uniform(-7, 1)
    for _ in range(random.randrange(4)):
        threading.Thread(target=churn, args=[until]).start()
    time.sleep(max(until - time.monotonic(), 0))
"""


async def main():
    found = {"same": [], "more": []}
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen([sys.executable, "-c", LOAD]) as load,  # noqa: ASYNC220
    ):
        files = {name: Path(folder, f"{name}.py") for name in ("baseline", *found)}
        for name, file in files.items():
            file.write_text(KERNEL.format(6 if name == "more" else 5))
        request = Request(
            problem=str(EXAMPLES / "rmsnorm"),
            solutions=[str(files[name]) for name in found],
            baseline=str(files["baseline"]),
            fail_if_slower=5,
        )
        try:
            for number in range(1, TRIES + 1):
                report = await run_bench(request)
                for name, tries in found.items():
                    assert report[name].outcome == "passed", report
                    tries.append(report[name].cases)
                ratios = (
                    "{:.3f}-{:.3f}".format(*c.vs_baseline.confidence95)
                    for name in found
                    for c in report[name].cases
                )
                print(f"try {number}:", *ratios, file=sys.stderr, flush=True)
        finally:
            load.kill()
    print(
        f"on {report.hardware}: {TRIES} tries of the RMSNorm example's two cases, in new sandboxes"
    )
    for (name, tries), truth in zip(found.items(), (1, 1.2), strict=True):
        ratios = [case.vs_baseline for cases in tries for case in cases]
        low, *_, high = quantiles([each.ratio for each in ratios], n=40, method="inclusive")
        held = sum(each.confidence95[0] <= truth <= each.confidence95[1] for each in ratios)
        failed = sum(any(case.too_slow for case in cases) for cases in tries)
        print(
            f"{'the same code' if name == 'same' else '20% more work'}: fails the gate in {failed}"
        )
        print(f"  95% of ratios lie from {low:.3f} to {high:.3f}")
        print(f"  intervals that hold {truth}: {held} of {len(ratios)}")
