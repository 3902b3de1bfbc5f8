"""One bundle, from its source to a result for every case."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from kernelfeed.harness import scan
from kernelfeed.harness.build_cache import BuildCache, build_key
from kernelfeed.harness.case import Case, failed, with_other_cases
from kernelfeed.harness.child.wire import KernelError
from kernelfeed.harness.languages import Support
from kernelfeed.harness.machine import Machine
from kernelfeed.harness.measurement import CaseMeasurement, Checks
from kernelfeed.harness.plans import problem_plan
from kernelfeed.harness.processes import ReferenceProcess, SolutionProcess
from kernelfeed.harness.sandbox.limits import OutOfTimeError, ProcessLostError
from kernelfeed.harness.sandbox.process import Sandboxed
from kernelfeed.problems.bundle import Bundle
from kernelfeed.problems.definition import Workload
from kernelfeed.text import counted, format_measurement, printable

_START_SECONDS = 300
_BUILD_BYTES = 128 << 20


class Job:
    """`execute` takes it through its steps. Once it has all its results, they do nothing."""

    def __init__(
        self, bundle: Bundle, checks: Checks, machine: Machine, builds: BuildCache | None
    ) -> None:
        self.bundle, self.checks = bundle, checks
        # For each case that it has begun, those that were taken in alternation.
        self.samples: list[list[int]] = []
        self._machine, self._builds = machine, builds
        self._support = Support(bundle, machine)
        self._process: Sandboxed | None = None
        self._case: Case | None = None
        self._results: list[CaseMeasurement] = []
        self._lines: list[str] = []

    @property
    def results(self) -> list[CaseMeasurement]:
        return with_other_cases(self._results)

    @property
    def output(self) -> str:
        return str(self._process.output) if self._process else ""

    @property
    def is_running(self) -> bool:
        return self._support.reach != "build" and not self._has_ended

    @property
    def is_sampling(self) -> bool:
        return self._case is not None and self._case.is_timed

    def log(self, sandbox: str, reference_output: str) -> str:
        machine = self._machine
        first = (
            f"{machine.product} ({machine.device}), torch {machine.torch}, timer {machine.timer}, "
            f"sandbox {sandbox}"
        )
        lines = list(map(printable, [first, *self._lines]))
        for name, output in (("reference", reference_output), ("solution", self.output)):
            if output:
                lines += ["", f"--- printed by the {name}", output]
        return "\n".join(lines) + "\n"

    def start(self, take: Callable[[str], Sandboxed]) -> None:
        with self._ending_the_job():
            self._refuse_early()
            self._process = take("solution")

    def close(self) -> None:
        if self._process:
            self._process.close()

    def fail(self, error: KernelError) -> None:
        if not self._has_ended:
            result = failed(error.status, str(error))
            self._lines.append(f"every case: {result.status}. {result.reason}")
            self._results = [result] * len(self.bundle.workloads)
            self.close()

    def compile_only(self) -> None:
        """Without a GPU, this is all that can be done with CUDA."""
        if self._has_ended or self._support.reach != "build":
            return
        with self._ending_the_job():
            self._connect().ask("compile", **self._support.plan)
            self._keep_build()
            raise self._support.stop()

    def load(self) -> None:
        if not self.is_running:
            return
        with self._ending_the_job():
            problem, timer = problem_plan(self.bundle, for_kernel=True), self._machine.timer
            self._connect().ask("load", problem=problem, timer=timer, **self._support.plan)
            if self._support.reach == "import":
                raise self._support.stop()
            if self._support.language in ("cuda", "cpp"):
                # It is built, and compiles nothing more.
                self._kernel.seconds = 0

    def run_case(self, reference: ReferenceProcess) -> None:
        """The next case, by itself. In alternation it is begun, sampled and finished instead."""
        if case := self._next_case(reference):
            with self._ending_the_case(case):
                self._record(case, case.run())

    def begin_case(self, reference: ReferenceProcess) -> None:
        if case := self._next_case(reference):
            with self._ending_the_case(case):
                case.warm_up()

    def sample(self, seed: int, *, checked: bool) -> None:
        if case := self._case:
            with self._ending_the_case(case):
                self.samples[-1].append(case.sample(seed, checked=checked))

    def finish_case(self) -> None:
        if case := self._case:
            with self._ending_the_case(case):
                self._record(case, case.finish())

    @property
    def _has_ended(self) -> bool:
        return len(self._results) == len(self.bundle.workloads)

    def _refuse_early(self) -> None:
        if reason := scan.violation(self.bundle.solution, self._support.language):
            raise KernelError("policy_violation", reason)
        self._support.require()

    def _connect(self) -> SolutionProcess:
        assert self._process is not None
        await_start(self._process)
        self._kernel = SolutionProcess(self._process)
        if self._support.compiles:
            self._kernel.seconds = self._process.limits.build_seconds
        if self._builds and (build := self._builds.get(build_key(self.bundle, self._machine))):
            self._kernel.ask("restore_builds", build)
        return self._kernel

    def _keep_build(self) -> None:
        """Last, since Triton and torch.compile build at a case's first call."""
        if self._builds and self._builds.max_bytes:
            with suppress(KernelError):
                _, build = self._kernel.ask(
                    "pack_builds", expect=_BUILD_BYTES, most_bytes=_BUILD_BYTES
                )
                if build:
                    self._builds.put(build_key(self.bundle, self._machine), build)

    def _next_case(self, reference: ReferenceProcess) -> Case | None:
        if self.is_running:
            bundle, workload = self.bundle, self.bundle.workloads[len(self._results)]
            self._case = Case(bundle, workload, reference, self._kernel, self._machine, self.checks)
            self.samples.append([])
        return self._case

    def _record(self, case: Case, result: CaseMeasurement, *, lost: bool = False) -> None:
        workloads, number = self.bundle.workloads, len(self._results) + 1
        self._case = None
        self._results.append(result)
        self._note(number, workloads[number - 1], result, case.launched)
        if lost:
            skipped = failed("incomplete_evidence", f"Not run, since case {number} ended the job.")
            self._results += [skipped] * (len(workloads) - number)
            # It may still be running, beside others that are being timed.
            self.close()
        elif self._has_ended:
            self._keep_build()

    @contextmanager
    def _ending_the_job(self) -> Iterator[None]:
        try:
            yield
        except KernelError as error:
            self.fail(error)

    @contextmanager
    def _ending_the_case(self, case: Case) -> Iterator[None]:
        try:
            yield
        except KernelError as error:
            self._record(
                case,
                case.failed(self._support.excused(error)),
                lost=isinstance(error, ProcessLostError),
            )

    def _note(
        self, number: int, workload: Workload, result: CaseMeasurement, launched: set[str]
    ) -> None:
        untimed = "Checked in its language's interpreter, which is never timed."
        is_interpreted = self._support.reach == "interpret"
        detail = result.reason or (untimed if is_interpreted else "Checked, and not timed.")
        if result.latency and result.latency.median:
            median = format_measurement(result.latency.median, "ns")
            state = f"load average {os.getloadavg()[0]:.2f}"
            if result.clocks_mhz:
                state = "core clock {} to {} MHz".format(*result.clocks_mhz)
            detail = f"Median {median} of {counted(len(result.samples_ns), 'sample')}; {state}."
        self._lines.append(f"case {number} ({workload.name}): {result.outcome}. {detail}")
        self._lines += [f"  {note}" for note in result.notes]
        self._lines += [f"  launched {name}" for name in sorted(launched)[:20]]


def await_start(process: Sandboxed) -> None:
    """No one else's code has run yet, so a failure here is ours, and the job is tried again."""
    try:
        process.ask("ping", seconds=_START_SECONDS)
    except OutOfTimeError:
        raise
    except KernelError as error:
        raise RuntimeError(f"A sandbox did not start. {error}\n{process.output}") from None
