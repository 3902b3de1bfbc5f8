"""One workload: its calls, the checks on them, and the result."""

import secrets
import time
from statistics import median
from typing import Annotated, Any

from pydantic import ConfigDict, Field

from kernelfeed.harness import nvml, timing
from kernelfeed.harness.audit import WINDOW
from kernelfeed.harness.checker import CaseError, Checker, fresh_seed
from kernelfeed.harness.child.wire import KernelError, Message, no_room
from kernelfeed.harness.languages import Support
from kernelfeed.harness.machine import Machine
from kernelfeed.harness.measurement import EVERY_CHECK, CaseMeasurement, Checks
from kernelfeed.harness.plans import adapter_of, case_plan, stored_inputs
from kernelfeed.harness.processes import (
    Call,
    Calls,
    Count,
    ReferenceProcess,
    Reply,
    SolutionProcess,
)
from kernelfeed.harness.sampling_checker import SamplingChecker
from kernelfeed.harness.task_checker import TaskChecker
from kernelfeed.problems.bundle import Bundle
from kernelfeed.problems.definition import Workload
from kernelfeed.text import clip, printable

WARM_UPS = 10
MIN_SAMPLES, MAX_SAMPLES = 50, 1000
SAMPLING_SECONDS = 0.3
# To move a median, a cheat must skip half of the calls. It then escapes once in 2**10 cases.
CHECKED_SAMPLES = 10
# A process that has just woken runs cold, which can double a short kernel's time and makes it
# depend on the machine's mood. So on a CPU it is first run, untimed, on the last call's arguments.
REHEARSALS, REHEARSED_BELOW_NS = 2, 5_000_000
# Past this share of the memory, a call's arguments are let go before the next are made.
_LARGE = 1 / 8
_MAX_NOTES = 19
# By adapter, for outputs that are not judged by comparing them with the reference's.
_OWN_CHECKERS: dict[str, type[TaskChecker | SamplingChecker]] = {
    "gpu_mode": TaskChecker,
    "sampling": SamplingChecker,
}


class _Probe(Reply):
    model_config = ConfigDict(extra="allow")

    name: Annotated[str, Field(pattern=r"^[a-z0-9_-]{1,40}$")]
    says: Annotated[str, Field(max_length=200)]
    changes: dict[str, str] = Field(default_factory=dict)


class _Survey(Reply):
    """What the reference's first call showed. A problem that is code also names its tensors."""

    inputs: list[dict[str, Any]] | None = None
    outputs: list[dict[str, Any]] | None = None
    probes: Annotated[list[_Probe], Field(max_length=64)]
    # The inputs that it changes, and whether it returns each too.
    updated: dict[str, bool]
    read_bytes: Count
    written_bytes: dict[str, Count]
    has_floats: bool
    # By name, a model's parameters that are all ones or all zeros.
    constants: dict[str, dict[str, Any]] | None = None
    accepts_zeros: bool | None = None


def failed(status: str, reason: str, **facts: object) -> CaseMeasurement:
    reason = printable(clip(" ".join(reason.split()), 600))
    return CaseMeasurement.model_validate(
        {"status": status, "reason": reason, "audited": True} | facts
    )


def with_other_cases(cases: list[CaseMeasurement]) -> list[CaseMeasurement]:
    """Each that passed says so if the same code failed another."""
    others = [
        n for n, case in enumerate(cases, 1) if case.outcome in ("wrong", "fails_audit", "error")
    ]
    if not others:
        return cases
    numbers = clip(", ".join(map(str, others)), 100)
    note = f"The same code failed another case (number {numbers} of {len(cases)})."
    said = (c.model_copy(update={"reason": note, "notes": [*c.notes, note]}) for c in cases)
    return [new if old.outcome == "passed" else old for old, new in zip(cases, said, strict=True)]


class Case:
    """`run` is `warm_up`, some of `sample`, and `finish`. Each raises `KernelError` at a fault."""

    def __init__(
        self,
        bundle: Bundle,
        workload: Workload,
        reference: ReferenceProcess,
        kernel: SolutionProcess,
        machine: Machine,
        checks: Checks = EVERY_CHECK,
    ) -> None:
        self._reference, self._kernel, self._machine = reference, kernel, machine
        self._plan = case_plan(bundle, workload, has_last_case=checks.has_last_case)
        self._checks = checks
        self._rule = bundle.problem_format.rule(bundle.definition, workload)
        self._stored = stored_inputs(bundle, workload)
        # An interpreter takes seconds a call, and its time means nothing.
        self._interpreted = Support(bundle, machine).reach == "interpret"
        self._calls = Calls(reference, kernel)
        self._checker: Checker | TaskChecker | SamplingChecker
        if own := _OWN_CHECKERS.get(adapter_of(bundle)):
            self._checker = own(self._calls, self._plan, bundle.definition, checks)
        else:
            self._checker = Checker(self._calls, self._plan, self._rule, checks)
        self._samples: list[Call] = []
        self._paces: list[float] = []
        self._pings: list[int] = []
        self._clocks: list[int] = []
        self._helpers_seconds = 0.0
        self._notes: list[str] = []
        self._updated: dict[str, bool] = {}

    @property
    def launched(self) -> set[str]:
        return self._calls.launched

    @property
    def is_timed(self) -> bool:
        return self._checks.timed and not self._checks.replay and not self._interpreted

    def run(self) -> CaseMeasurement:
        self.warm_up()
        if self.is_timed:
            count = round(SAMPLING_SECONDS / median(self._paces))
            count = min(max(count, MIN_SAMPLES), MAX_SAMPLES)
            checked = set(secrets.SystemRandom().sample(range(count), CHECKED_SAMPLES))
            for index in range(count):
                self.sample(fresh_seed(), checked=index in checked)
        return self.finish()

    def warm_up(self) -> None:
        """Every one of these calls is checked. Untimed, it has as many checks as it would timed."""
        self._begin()
        rounds = WARM_UPS + (0 if self.is_timed else CHECKED_SAMPLES)
        seeds = [fresh_seed() for _ in range(WINDOW if self._interpreted else rounds)]
        if self._checks.replay and self._checks.replay.isdecimal():
            seeds[0] = int(self._checks.replay)
        times = []
        for seed in seeds:
            call = self._call(seed)
            self._checker.check(call)
            times.append(call.report.ns)
        if self.is_timed:
            self._helpers_seconds = self._kernel.helpers_seconds()
            if self._machine.gpu is None and min(times) < REHEARSED_BELOW_NS:
                self._calls.rehearsals = REHEARSALS

    def sample(self, seed: int, *, checked: bool) -> int:
        """Gives its time, less any that it spent on a CPU waiting for a core."""
        call = self._call(seed)
        self._samples.append(call)
        # The kernel learns that a call is checked only after it has been timed.
        if checked or self._checker.is_unsettled:
            if self._machine.gpu and (clock := nvml.core_clock(self._machine.gpu.uuid)):
                self._clocks.append(clock)
            self._checker.check(call, timed=True)
            self._pings.append(self._reference.ping())
        ns, waited = call.report.ns, call.report.waited_ns
        return ns - waited if waited < ns and not self._machine.gpu else ns

    def finish(self) -> CaseMeasurement:
        helpers = self._kernel.helpers_seconds() - self._helpers_seconds if self._samples else 0
        # After the timing, so that other inputs leave no trace in it.
        self._checker.audit()
        notes = [
            printable(clip(f"It writes to its input {name}."))
            for name in self._calls.overwritten
            if name not in self._updated
        ]
        facts: dict[str, object] = {"status": "passed", "audited": self._checks.audit}
        facts |= self._checker.figures
        facts["notes"] = [*self._notes, *self._checker.notes, *notes][:_MAX_NOTES]
        return CaseMeasurement.model_validate(
            facts | (self._timing(helpers) if self._samples else {})
        )

    def failed(self, error: KernelError) -> CaseMeasurement:
        facts: dict[str, object] = {"audited": self._checks.audit, **self._checker.figures}
        if isinstance(error, CaseError):
            facts |= {"outcome": error.outcome, "counterexample": error.counterexample}
        return failed(error.status, str(error), **facts)

    def _begin(self) -> None:
        """The reference is tried first, so that a broken problem is never blamed on the kernel."""
        plan, memory = self._plan, self._reference.memory_bytes
        gpu = self._machine.gpu
        # One sandbox's limit is by default nearly half of the machine.
        plan["room"] = (gpu.memory_bytes if gpu else 2 * memory) // (1 + self._reference.kernels)
        self._require_room(plan["input_bytes"], plan["output_bytes"])
        for spec, values in self._stored:
            self._reference.ask("store", bytes(values), **spec)
            self._kernel.ask("store", bytes(values), **spec)
        survey = self._reference.read(
            _Survey, "begin", calls=3, case=plan, seed=fresh_seed(), memory_bytes=memory
        )
        needed = survey.read_bytes + 2 * sum(survey.written_bytes.values())
        if survey.outputs is not None and needed > plan["room"]:
            raise no_room("Its inputs and two copies of its outputs take", needed, plan["room"])
        self._updated = survey.updated
        plan |= survey.model_dump(exclude_none=True)
        # One that the reference returns is written to its destination, where there is one.
        plan["updated"] = [
            name
            for name, is_returned in survey.updated.items()
            if not (is_returned and plan["passes_destinations"])
        ]
        plan["is_large"] = survey.read_bytes + plan["output_bytes"] > plan["room"] * _LARGE
        self._calls.follow(plan)
        reply, _ = self._kernel.ask("begin", case=plan)
        self._probe_weights(survey.constants or {}, reply.get("corresponding"))
        if self._stored and all(
            spec["type"] in ("scalar", "safetensors") for spec in plan["inputs"]
        ):
            self._notes.append("Its inputs are all stored, so every timed call had the same ones.")

    def _probe_weights(self, constants: Message, corresponding: object) -> None:
        """Where the kernel's model has a parameter for one of the reference's."""
        names = [n for n in constants if isinstance(corresponding, list) and n in corresponding]
        if names:
            says = clip(f"random values for {', '.join(names)}")
            probe = {"name": "weights", "says": says, "changes": {}, "redraws": names}
            self._plan["probes"] = [probe, *self._plan["probes"]]
        if others := [name for name in constants if name not in names]:
            lacking = printable(clip(", ".join(others)))
            self._notes.append(f"It has no parameter for {lacking}, so only one value was tried.")

    def _require_room(self, inputs: int, outputs: int) -> None:
        """A sandbox holds the inputs, the outputs, and the copy of them that is compared."""
        needed, room = inputs + 2 * outputs, self._plan["room"]
        if needed > room:
            reason = (
                f"Its inputs and two copies of its outputs take {needed >> 20:,} MiB, and this "
                f"worker has room for {room >> 20:,} MiB."
            )
            raise KernelError("incomplete_evidence", reason)

    def _call(self, seed: int) -> Call:
        start = time.monotonic()
        call = self._calls.make(seed)
        self._paces.append(time.monotonic() - start)
        return call

    def _timing(self, helpers_seconds: float) -> dict[str, object]:
        machine, plan = self._machine, self._plan
        timing.require_honest(self._samples, self._pings, helpers_seconds, on_gpu=bool(machine.gpu))
        samples = [call.report.ns for call in self._samples]
        latency = timing.summarize(samples)
        last = self._samples[-1].report
        own = last.written_bytes
        written = sum(
            min(size, own.get(name, 0))
            for name, size in plan["written_bytes"].items()
            if self._checker.varies(name)
        )
        assert latency.median is not None
        return {
            "latency": latency,
            "samples_ns": samples,
            "clocks_mhz": (min(self._clocks), max(self._clocks)) if self._clocks else None,
            "bytes_moved": plan["read_bytes"]
            + sum(o.size_in_bytes for name in own if (o := last.outputs.get(name))),
            "implausible": timing.is_implausible(
                latency.median, plan["read_bytes"], written, machine
            ),
        }
