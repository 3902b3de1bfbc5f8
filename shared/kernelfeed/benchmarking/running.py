"""Running a selection of solutions, and setting their times against each other."""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from os import PathLike, environ, fspath
from shlex import quote
from typing import Literal

from kernelfeed.benchmarking import ratios
from kernelfeed.benchmarking.output import as_the_users
from kernelfeed.benchmarking.selection import Entry, Request, Selection, select
from kernelfeed.display.counterexamples import replay_command
from kernelfeed.harness.child.wire import SHRINK
from kernelfeed.harness.harness import Harness
from kernelfeed.harness.measurement import Attempt, CaseMeasurement, Checks
from kernelfeed.models.bench import BenchCase, BenchReport, BenchSolution, Ratio
from kernelfeed.models.checking import worst_outcome
from kernelfeed.problems.bundle import Bundle
from kernelfeed.problems.formats import gpu_mode
from kernelfeed.problems.overrides import Overrides
from kernelfeed.problems.rule import SUITES
from kernelfeed.problems.runnable import size_in_bytes

Place = str | PathLike[str]
Progress = Callable[[str], None]

# Each has a process with torch in it, for as long as its batch runs.
_AT_ONCE = 5
_PROCESS_BYTES, _COPIES_OF_A_CASE = 600 << 20, 4
# Of sampling, for each solution in a case: at least, while a ratio is vague, and while a gate is.
_SECONDS, _VAGUE_SECONDS, _UNDECIDED_SECONDS = 0.3, 1.5, 6
_PRECISE_ENOUGH = 0.01


def bench(
    problem: Place,
    solutions: Place | Iterable[Place] = (),
    *,
    baseline: Place | None = None,
    fail_if_slower: float | None = None,
    cases: str | Iterable[str] = (),
    overrides: Overrides | None = None,
    check_only: bool = False,
    replay: str | None = None,
    device: str | None = None,
    sandbox: str | None = None,
) -> BenchReport:
    """As `kernelfeed bench`. A kernel's fault is in the report; the caller's is raised."""
    one = isinstance(solutions, str | PathLike)
    request = Request(
        problem=fspath(problem),
        solutions=list(map(fspath, [solutions] if one else solutions)),  # type: ignore[arg-type]
        baseline=None if baseline is None else fspath(baseline),
        cases=[cases] if isinstance(cases, str) else list(cases),
        overrides=overrides or {},
        check_only=check_only,
        replay=replay,
        fail_if_slower=fail_if_slower,
    )
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return asyncio.run(run_bench(request, device, sandbox))
    # As in a notebook, or in an async test.
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(asyncio.run, run_bench(request, device, sandbox)).result()


async def run_bench(
    request: Request,
    device: str | None = None,
    sandbox: str | None = None,
    on_progress: Progress = lambda _: None,
) -> BenchReport:
    selection = select(request)
    with await open_harness(request, selection, device, sandbox) as harness:
        return await measure(harness, request, selection, on_progress)


async def open_harness(
    request: Request, selection: Selection, device: str | None, sandbox: str | None
) -> Harness:
    """With the first batch's sandboxes already starting."""
    count = min(len(selection.solutions), _AT_ONCE) + bool(selection.baseline)
    return await Harness.open(
        device or environ.get("KERNELFEED_DEVICE") or "auto",
        sandbox or environ.get("KERNELFEED_SANDBOX") or "bubblewrap",
        standby=count + request.checks.timed,
    )


async def measure(
    harness: Harness, request: Request, selection: Selection, on_progress: Progress = lambda _: None
) -> BenchReport:
    room = _room(harness, selection.solutions[0].bundle) - bool(selection.baseline)
    report = await _in_batches(harness, request, selection, room, on_progress)
    reasons = (case.reason or "" for solution in report.solutions for case in solution.cases)
    shared = room > 1 and (request.checks.timed or len(selection.solutions) > 1)
    # A problem that makes its own inputs shows its size only once it has begun.
    if shared and any(reason.endswith(SHRINK) for reason in reasons):
        return await _in_batches(harness, request, selection, 1, on_progress)
    return report


async def _in_batches(
    harness: Harness, request: Request, selection: Selection, room: int, on_progress: Progress
) -> BenchReport:
    baseline, first = selection.baseline, selection.solutions[0].bundle
    checks = replace(request.checks, has_last_case=selection.solutions[0].has_last_case)
    # The reference is timed as a solution is, in turn with them. It may be far slower than they.
    brief = (first.with_reference_as_solution(), replace(checks, audit=False, briefly=True))
    reference_job = [brief] if checks.timed and room > 1 else []
    size = min(max(room - len(reference_job), 1), _AT_ONCE)
    solutions, baselines, reference_output = [], [], ""
    for start in range(0, len(selection.solutions), size):
        batch = [*selection.solutions[start : start + size], *filter(None, [baseline])]
        jobs: list[tuple[Bundle, Checks]] = [(entry.bundle, checks) for entry in batch]
        enough = partial(_is_enough, request.fail_if_slower, len(batch) - 1 if baseline else None)
        names = ", ".join(entry.name for entry in batch)
        attempts = await harness.alternate(
            jobs + reference_job, enough, partial(_announce, on_progress, names)
        )
        reference = attempts[-1] if reference_job else None
        against = attempts[len(batch) - 1] if baseline else None
        for entry, attempt in zip(batch, attempts, strict=False):
            if entry is baseline:
                baselines.append(_solution(request, entry, attempt, reference, None, True))
            else:
                solutions.append(_solution(request, entry, attempt, reference, against, False))
        reference_output = reference_output or attempts[0].reference_output
    if baselines:
        # It ran with every batch, and any failure of it counts.
        solutions.append(next((b for b in baselines if b.outcome != "passed"), baselines[0]))
    return BenchReport(
        problem=first.definition.name,
        hardware=harness.hardware,
        device=harness.device,
        timer=harness.machine.timer,
        sandbox=harness.sandbox,
        fail_if_slower=request.fail_if_slower,
        ranking_by=_ranking_by(request, first),
        solutions=solutions,
        reference_output=as_the_users(reference_output, None),
    )


def _announce(on_progress: Progress, names: str, step: str) -> None:
    on_progress(f"{names}: {step}")


def _room(harness: Harness, bundle: Bundle) -> int:
    """How many solutions can hold the largest case at once, beside the reference."""
    definition, gpu = bundle.definition, harness.machine.gpu
    largest = max(
        size_in_bytes(definition.inputs, axes) + size_in_bytes(definition.outputs, axes)
        for axes in map(definition.resolve_axes, bundle.workloads)
    )
    # One sandbox's limit is by default nearly half of the machine.
    memory = gpu.memory_bytes if gpu else 2 * harness.limits.memory_bytes
    return memory // (_PROCESS_BYTES + _COPIES_OF_A_CASE * largest) - 1


def _is_enough(
    gate: float | None, baseline: int | None, samples: Sequence[Sequence[int]], seconds: float
) -> bool:
    """`samples` are by job, and empty for one that is not being timed."""
    if seconds < _SECONDS or baseline is None or not samples[baseline]:
        return seconds >= _SECONDS
    for each in filter(None, samples[:baseline]):
        if ratios.sampling_error(each, samples[baseline]) > _PRECISE_ENOUGH:
            low, high = ratios.ratio_of(each, samples[baseline]).confidence95
            undecided = gate is not None and low <= 1 + gate / 100 <= high
            if seconds < (_UNDECIDED_SECONDS if undecided else _VAGUE_SECONDS):
                return False
    return True


def _solution(
    request: Request,
    entry: Entry,
    attempt: Attempt,
    reference: Attempt | None,
    baseline: Attempt | None,
    is_baseline: bool,
) -> BenchSolution:
    cases = []
    for number, workload in enumerate(entry.bundle.workloads):
        measured = attempt.cases[number]
        case = _case(workload.name, measured)
        if example := measured.counterexample:
            case.replay_command = replay_command(
                example, request.problem, workload.name, entry.argument
            ) + "".join(f" --set {quote(f'{n}={v}')}" for n, v in request.overrides.items())
        if gain := _ratio(reference, attempt, number):
            case.speedup = gain.ratio
        if ratio := _ratio(attempt, baseline, number):
            case.vs_baseline, gate = ratio, request.fail_if_slower
            case.too_slow = gate is not None and ratio.exceeds(gate)
        cases.append(case)
    ranking, times = _ranking_by(request, entry.bundle), [case.median_ns or 0.0 for case in cases]
    return BenchSolution(
        name=entry.name,
        file=entry.file and str(entry.file),
        is_baseline=is_baseline,
        outcome=worst_outcome(case.outcome for case in cases),
        cases=cases,
        score_ns=round(SUITES[ranking][1](times)) if ranking and all(times) else None,
        output=as_the_users(attempt.output, entry),
    )


def _ranking_by(request: Request, bundle: Bundle) -> Literal["geom", "mean", "last"] | None:
    """Some of a board's cases make no score."""
    is_a_board = bundle.problem_format is gpu_mode.FORMAT and not request.cases
    return bundle.problem_format.conditions(bundle.definition).suite if is_a_board else None


def _ratio(first: Attempt | None, second: Attempt | None, number: int) -> Ratio | None:
    if first and second and first.cases[number].latency and second.cases[number].latency:
        return ratios.ratio_of(first.samples[number], second.samples[number])
    return None


def _case(name: str, measured: CaseMeasurement) -> BenchCase:
    case = BenchCase(
        name=name,
        **{n: getattr(measured, n) for n in ("outcome", "precision", "counterexample", "notes")},
        reason=None if measured.outcome == "passed" else measured.reason,
    )
    if (latency := measured.latency) and latency.median:
        interval = latency.confidence95 or [latency.median]
        case.median_ns, case.confidence95 = latency.median, (min(interval), max(interval))
        case.bytes_per_second = measured.bytes_moved and measured.bytes_moved * 1e9 / latency.median
    if measured.implausible:
        case.notes = [*case.notes, "It is faster than the hardware could move its bytes."]
    return case
