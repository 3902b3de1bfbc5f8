"""One bundle, from its source to a result for every case."""

import os
from collections.abc import Callable

from kernelfeed.harness import scan
from kernelfeed.harness.case import Case, failed, with_other_cases
from kernelfeed.harness.child.wire import KernelError
from kernelfeed.harness.machine import Machine
from kernelfeed.harness.measurement import EVERY_CHECK, CaseMeasurement, Checks
from kernelfeed.harness.processes import ReferenceProcess, SolutionProcess
from kernelfeed.harness.sandbox.confinement import Confinement
from kernelfeed.harness.sandbox.limits import OutOfTimeError, ProcessLostError
from kernelfeed.harness.sandbox.process import Sandboxed
from kernelfeed.manifests import names
from kernelfeed.problems.bundle import Bundle
from kernelfeed.problems.definition import Workload
from kernelfeed.problems.languages import language_of
from kernelfeed.text import clip, counted, format_measurement, printable

_STEADY = {
    # More threads would make a time depend on what else the machine is doing.
    "OMP_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    # torch.compile would otherwise keep a pool of processes, which looks like cheating.
    "TORCHINDUCTOR_COMPILE_THREADS": "1",
    # By default glibc returns freed memory or keeps it according to a process's history, and page
    # faults then make the same kernel several times slower in one process than in the next.
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": str(1 << 30),
    "PYTHONHASHSEED": "0",
}
# What CUDA is compiled for without a GPU, unless the solution names one that we know.
_DEFAULT_TARGET = "sm_90"
_START_SECONDS = 300


class JobExecution:
    def __init__(
        self,
        bundle: Bundle,
        machine: Machine,
        within: Confinement,
        progress: Callable[[str], object],
        checks: Checks = EVERY_CHECK,
    ) -> None:
        self._checks = checks
        self._bundle, self._machine, self._limits = bundle, machine, within.limits
        self._progress, self._language = progress, language_of(bundle.solution)
        self._interpreted = self._language == "triton" and machine.gpu is None
        variables = _STEADY | ({} if machine.gpu else {"TRITON_INTERPRET": "1"})
        self._reference = Sandboxed("reference", within, variables)
        self._solution = Sandboxed("solution", within, variables)
        self._lines = [
            f"{machine.product} ({machine.device}), torch {machine.torch}, timer {machine.timer}, "
            f"sandbox {'bubblewrap' if within.bubblewrap else 'none'}"
        ]

    def run(self) -> list[CaseMeasurement]:
        try:
            self._refuse_early()
            if self._language == "cuda" and self._machine.gpu is None:
                raise self._compile_only()
            self._progress("starting")
            # Side by side, since each spends seconds importing torch.
            with self._reference, self._solution:
                return with_other_cases(self._run_cases(*self._load()))
        except KernelError as error:
            result = failed(error.status, str(error))
            self._lines.append(f"every case: {result.status}. {result.reason}")
            return [result] * len(self._bundle.workloads)

    def log(self) -> str:
        lines = list(map(printable, self._lines))
        for name, process in (("reference", self._reference), ("solution", self._solution)):
            if process.output.size:
                lines += ["", f"--- printed by the {name}", str(process.output)]
        return "\n".join(lines) + "\n"

    def _refuse_early(self) -> None:
        if self._bundle.definition.problem_code or self._bundle.file_digests:
            raise KernelError("incomplete_evidence", "This worker cannot run such a problem.")
        if reason := scan.violation(self._bundle.solution, self._language):
            raise KernelError("policy_violation", reason)
        if self._language == "triton" and "triton" not in self._machine.libraries:
            raise KernelError("incomplete_evidence", "This worker does not have Triton installed.")
        definition = self._bundle.definition
        tensors = (*definition.inputs.values(), *definition.outputs.values())
        if self._interpreted and any(tensor.dtype == "bfloat16" for tensor in tensors):
            reason = "This needs a GPU: Triton's interpreter gets bfloat16 arithmetic wrong."
            raise KernelError("incomplete_evidence", reason)

    def _compile_only(self) -> KernelError:
        solution = self._bundle.solution
        named = (names.hardware(name).architecture for name in solution.spec.target_hardware)
        architecture = next((name for name in named if name != "unknown"), _DEFAULT_TARGET)
        self._progress("building")
        with self._solution:
            _await_start(self._solution)
            SolutionProcess(self._solution).ask(
                "compile",
                seconds=self._limits.build_seconds,
                solution=solution.model_dump(exclude_none=True),
                architecture=architecture,
            )
        reason = f"Its device code compiles for {architecture}, but running it needs a GPU."
        return KernelError("incomplete_evidence", reason)

    def _load(self) -> tuple[ReferenceProcess, SolutionProcess]:
        definition, gpu = self._bundle.definition, self._machine.gpu
        adapter = self._bundle.problem_format.adapter
        _await_start(self._reference)
        _await_start(self._solution)
        reference = ReferenceProcess(self._reference, self._limits.memory_bytes)
        kernel = SolutionProcess(self._solution)
        self._progress("building")
        reference.tell(
            "load",
            adapter=adapter,
            source=definition.reference,
            custom_inputs=definition.custom_inputs_entrypoint,
        )
        kernel.ask(
            "load",
            adapter=adapter,
            seconds=self._limits.build_seconds if self._language == "cuda" else 0,
            solution=self._bundle.solution.model_dump(exclude_none=True),
            timer=self._machine.timer,
            architecture=gpu.architecture if gpu else "",
        )
        return reference, kernel

    def _run_cases(
        self, reference: ReferenceProcess, kernel: SolutionProcess
    ) -> list[CaseMeasurement]:
        workloads, results = self._bundle.workloads, []
        for number, workload in enumerate(workloads, 1):
            self._progress(f"case {number} of {len(workloads)}")
            case = Case(self._bundle, workload, reference, kernel, self._machine, self._checks)
            lost = False
            try:
                result = case.run()
            except KernelError as error:
                result = case.failed(error)
                lost = isinstance(error, ProcessLostError)
            results.append(result)
            self._note(number, workload, result, case.launched)
            if lost:
                skipped = failed(
                    "incomplete_evidence", f"Not run, since case {number} ended the job."
                )
                return results + [skipped] * (len(workloads) - number)
        return results

    def _note(
        self, number: int, workload: Workload, result: CaseMeasurement, launched: set[str]
    ) -> None:
        axes = clip(", ".join(f"{name}={value}" for name, value in workload.axes.items()))
        untimed = "Checked in Triton's interpreter, which is never timed."
        detail = result.reason or (untimed if self._interpreted else "Checked, and not timed.")
        if result.latency and result.latency.median:
            median = format_measurement(result.latency.median, "ns")
            state = f"load average {os.getloadavg()[0]:.2f}"
            if result.clocks_mhz:
                state = "core clock {} to {} MHz".format(*result.clocks_mhz)
            detail = f"Median {median} of {counted(len(result.samples_ns), 'sample')}; {state}."
        self._lines.append(f"case {number} ({axes}): {result.outcome}. {detail}")
        self._lines += [f"  {note}" for note in result.notes]
        self._lines += [f"  launched {name}" for name in sorted(launched)[:20]]


def _await_start(process: Sandboxed) -> None:
    """No one else's code has run yet, so a failure here is ours, and the job is tried again."""
    try:
        process.ask("ping", seconds=_START_SECONDS)
    except OutOfTimeError:
        raise
    except KernelError as error:
        raise RuntimeError(f"A sandbox did not start. {error}\n{process.output}") from None
