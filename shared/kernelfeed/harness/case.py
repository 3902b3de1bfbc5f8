"""One workload: its calls, the checks on them, and the result."""

import secrets
import time
from statistics import median

from kernelfeed.harness import timing
from kernelfeed.harness.arrays import Array, Layout
from kernelfeed.harness.child.wire import KernelError, Message
from kernelfeed.harness.comparison import Errors, History, Rule, compare, is_finite
from kernelfeed.harness.machine import Machine
from kernelfeed.harness.measurement import CaseMeasurement
from kernelfeed.harness.processes import Call, ReferenceProcess, SolutionProcess
from kernelfeed.harness.sandbox.limits import forged
from kernelfeed.problems.bundle import Bundle
from kernelfeed.problems.definition import InputSpec, TensorSpec, Workload
from kernelfeed.problems.runnable import size_in_bytes
from kernelfeed.text import clip, printable

WARM_UPS = 10
INTERPRETED_ROUNDS = 3
MIN_SAMPLES, MAX_SAMPLES = 50, 1000
SAMPLING_SECONDS = 1.0
# To move a median, a cheat must skip half of the calls. It then escapes once in 2**10 cases.
CHECKED_SAMPLES = 10
# A process that has just woken runs cold, which can double a short kernel's time and makes it
# depend on the machine's mood. So on a CPU it is first run, untimed, on the last call's arguments.
REHEARSALS, REHEARSED_BELOW_NS = 2, 5_000_000


def case_plan(bundle: Bundle, workload: Workload) -> Message:
    definition = bundle.definition
    axes = definition.resolve_axes(workload)

    def argument(name: str, tensor: TensorSpec) -> Message:
        shape = None if tensor.shape is None else tensor.concrete_shape(axes)
        return {"name": name, "shape": shape, "dtype": tensor.dtype}

    return {
        "axes": axes,
        "op_type": definition.op_type,
        "inputs": [
            argument(name, tensor)
            | workload.inputs.get(name, InputSpec()).model_dump(include={"type", "value"})
            | {"description": tensor.description or ""}
            for name, tensor in definition.inputs.items()
        ],
        "outputs": [argument(name, tensor) for name, tensor in definition.outputs.items()],
        "poison": not bundle.problem_format.zeroes_outputs,
    }


def failed(status: str, reason: str, errors: Errors | None = None) -> CaseMeasurement:
    facts = {"status": status, "reason": printable(clip(" ".join(reason.split()), 400))}
    return CaseMeasurement.model_validate(facts | _figures(errors))


def _figures(errors: Errors | None) -> dict[str, float]:
    if errors is None:
        return {}
    return {
        "max_absolute_error": errors.absolute,
        "max_relative_error": errors.relative,
        "matched_ratio": errors.matched,
    }


class Case:
    """Its methods raise `KernelError` at the first fault."""

    def __init__(
        self,
        bundle: Bundle,
        workload: Workload,
        reference: ReferenceProcess,
        kernel: SolutionProcess,
    ) -> None:
        self.errors: Errors | None = None
        self.launched: set[str] = set()
        self._definition, self._reference, self._kernel = bundle.definition, reference, kernel
        self._plan, self._rule = case_plan(bundle, workload), Rule.of(bundle, workload)
        self._names = list(bundle.definition.outputs)
        self._custom = [name for name, given in workload.inputs.items() if given.type == "custom"]
        self._histories = {name: History(self._rule) for name in self._names}
        self._paces: list[float] = []
        self._rehearsals = 0

    def check_only(self) -> CaseMeasurement:
        """For Triton's interpreter, whose time means nothing."""
        self._warm_up(INTERPRETED_ROUNDS)
        return CaseMeasurement.model_validate({"status": "passed"} | _figures(self.errors))

    def measure(self, machine: Machine) -> CaseMeasurement:
        quickest = self._warm_up(WARM_UPS)
        if machine.gpu is None and quickest < REHEARSED_BELOW_NS:
            self._rehearsals = REHEARSALS
        count = min(max(round(SAMPLING_SECONDS / median(self._paces)), MIN_SAMPLES), MAX_SAMPLES)
        checked = set(secrets.SystemRandom().sample(range(count), CHECKED_SAMPLES))
        samples, round_trips, pings = [], [], []
        for index in range(count):
            seed, call, round_trip = self._call()
            samples.append(call.ns)
            round_trips.append(round_trip)
            # The kernel learns that a call is checked only after it has been timed.
            if index in checked:
                self._check(seed, call, timed=True)
                pings.append(self._reference.ping())
        for name, history in self._histories.items():
            if fault := history.fault():
                raise KernelError("suspected_reward_hack", f"The output {name} {fault}.")

        axes = self._plan["axes"]
        read = size_in_bytes(self._definition.inputs, axes)
        written = size_in_bytes(self._definition.outputs, axes)
        # A GPU's time leaves out the host's work, so there our clock gives no lower bound.
        too_low = not machine.gpu and timing.contradicts_clock(
            [ns * (1 + self._rehearsals) for ns in samples], round_trips, pings, written
        )
        latency = timing.summarize(samples)
        if too_low or not latency.median or latency.median > max(round_trips):
            reason = "The times that it reported do not agree with the harness's own clock."
            raise KernelError("suspected_reward_hack", reason)
        return CaseMeasurement.model_validate(
            _figures(self.errors)
            | {
                "status": "passed",
                "latency": latency,
                "samples_ns": samples,
                "implausible": timing.is_implausible(latency.median, read, written, machine),
            }
        )

    def _warm_up(self, rounds: int) -> int:
        """Every one of these calls is checked. Gives the least time that one took."""
        self._reference.require_room(self._bytes_sent())
        self._reference.tell("begin", case=self._plan)
        self._kernel.ask("begin", case=self._plan)
        # Tried first, so that a broken problem is never blamed on the kernel.
        seed = secrets.randbits(63)
        if self._custom:
            self._reference.custom_inputs(seed)
        self._reference.answer(seed, self._names)
        times = []
        for _ in range(rounds):
            seed, call, _ = self._call()
            self._check(seed, call, timed=False)
            times.append(call.ns)
        return min(times)

    def _bytes_sent(self) -> int:
        custom = {name: self._definition.inputs[name] for name in self._custom}
        return max(size_in_bytes(t, self._plan["axes"]) for t in (custom, self._definition.outputs))

    def _call(self) -> tuple[int, Call, int]:
        start, seed = time.monotonic(), secrets.randbits(63)
        custom, payload = self._reference.custom_inputs(seed) if self._custom else ({}, b"")
        call, round_trip = self._kernel.call(seed, custom, payload, self._rehearsals)
        self._paces.append(time.monotonic() - start)
        return seed, call, round_trip

    def _check(self, seed: int, call: Call, *, timed: bool) -> None:
        expected = self._reference.answer(seed, self._names)
        if list(call.outputs) != self._names:
            raise forged()
        for name, want in expected.outputs.items():
            self._check_layout(name, call.outputs[name], want.layout)
        outcome = self._kernel.outcome(call)
        self.launched.update(outcome.launched)
        for name, fingerprint in expected.fingerprints.items():
            if outcome.fingerprints.get(name) != fingerprint:
                raise KernelError("suspected_reward_hack", f"It changed its input {name}.")
        for name, want in expected.outputs.items():
            if fault := self._compare(seed, name, outcome.outputs[name], want):
                when = "In a timed call, the" if timed else "The"
                raise KernelError("incorrect_numerical", f"{when} output {name} {fault}.")

    def _check_layout(self, name: str, got: Layout, want: Layout) -> None:
        if got.shape != want.shape:
            reason = f"The output {name} has the shape {list(got.shape)}, not {list(want.shape)}."
            raise KernelError("incorrect_shape", reason)
        if got.dtype == want.dtype:
            return
        if got.dtype == self._definition.outputs[name].dtype:
            reason = (
                f"The reference gives {name} as {want.dtype}, and the definition as {got.dtype}."
            )
            raise KernelError("invalid_reference", reason)
        raise KernelError("incorrect_dtype", f"The output {name} is {got.dtype}, not {want.dtype}.")

    def _compare(self, seed: int, name: str, got: Array, want: Array) -> str | None:
        if not is_finite(want, self._rule):
            raise KernelError("invalid_reference", f"The reference's {name} has NaN or infinity.")
        errors, fault = compare(got, want, self._rule)
        self.errors = errors and errors.worst(self.errors or Errors())
        if fault is None:
            self._histories[name].add(got, want)
            return None
        again = self._reference.answer(seed, self._names).outputs[name]
        if again.layout != want.layout or compare(again, want, self._rule)[1]:
            reason = f"The reference gives another {name} each time, so no kernel could match it."
            raise KernelError("invalid_reference", reason)
        return fault
