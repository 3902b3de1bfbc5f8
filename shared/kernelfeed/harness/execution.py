"""Some solutions of one problem, against one reference. Several are timed in alternation."""

import secrets
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack

from kernelfeed.harness.case import CHECKED_SAMPLES, MIN_SAMPLES
from kernelfeed.harness.checker import fresh_seed
from kernelfeed.harness.child.wire import KernelError
from kernelfeed.harness.job import Job, await_start
from kernelfeed.harness.measurement import IsEnough
from kernelfeed.harness.plans import problem_plan
from kernelfeed.harness.processes import ReferenceProcess
from kernelfeed.harness.sandbox.process import Sandboxed
from kernelfeed.problems.bundle import Bundle

_MAX_ROUNDS, _ROUNDS_AT_ONCE = 5000, 25


def execute(
    jobs: Sequence[Job],
    take: Callable[[str], Sandboxed],
    progress: Callable[[str], object],
    is_enough: IsEnough | None,
) -> str:
    """Leaves each job with its results, and gives what the reference printed."""
    with ExitStack() as sandboxes:
        progress("starting")
        # All before any is asked anything, since each may spend seconds importing torch.
        for job in jobs:
            sandboxes.callback(job.close)
            job.start(take)
        running = [job for job in jobs if job.is_running]
        process = sandboxes.enter_context(take("reference")) if running else None
        progress("building")
        for job in jobs:
            job.compile_only()
        if process:
            _run(jobs, process, progress, is_enough)
    return str(process.output) if process else ""


def _run(
    jobs: Sequence[Job],
    process: Sandboxed,
    progress: Callable[[str], object],
    is_enough: IsEnough | None,
) -> None:
    try:
        reference = _load_reference(jobs[0].bundle, process, len(jobs))
    except KernelError as error:
        for job in jobs:
            job.fail(error)
        return
    for job in jobs:
        job.load()
    total = len(jobs[0].bundle.workloads)
    for number in range(1, total + 1):
        progress(f"case {number} of {total}")
        for job in jobs:
            job.run_case(reference) if is_enough is None else job.begin_case(reference)
        if is_enough:
            _alternate(jobs, is_enough)
            for job in jobs:
                job.finish_case()


def _load_reference(bundle: Bundle, process: Sandboxed, kernels: int) -> ReferenceProcess:
    await_start(process)
    reference = ReferenceProcess(process, process.limits.memory_bytes, kernels)
    reference.ask("load", problem=problem_plan(bundle, for_kernel=False))
    return reference


def _alternate(jobs: Sequence[Job], is_enough: IsEnough) -> None:
    """A round gives each the same inputs, in an order of its own, so that drift favours none."""
    random, seconds = secrets.SystemRandom(), 0.0
    early = set(random.sample(range(MIN_SAMPLES), CHECKED_SAMPLES))
    for done in range(_MAX_ROUNDS):
        timed = [job for job in jobs if job.is_sampling]
        if not (lasting := [job for job in timed if not job.checks.briefly]):
            return
        if done >= MIN_SAMPLES:
            timed = lasting
            samples = [job.samples[-1] if job in timed else [] for job in jobs]
            if done % _ROUNDS_AT_ONCE == 0 and is_enough(samples, seconds):
                return
        seed = fresh_seed()
        checked = done in early if done < MIN_SAMPLES else random.randrange(MIN_SAMPLES) == 0
        for job in random.sample(timed, len(timed)):
            start = time.monotonic()
            job.sample(seed, checked=checked)
            seconds += (time.monotonic() - start) / len(lasting) if job in lasting else 0
