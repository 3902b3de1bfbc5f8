"""The two sandboxed processes of a job, behind methods that trust nothing they say."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated, TypeVar

from pydantic import BaseModel, Field, ValidationError

from kernelfeed.harness.arrays import Array, Layout, read_arrays
from kernelfeed.harness.child.wire import KernelError, Message
from kernelfeed.harness.sandbox.limits import OutOfTimeError, ProcessLostError, forged
from kernelfeed.harness.sandbox.process import Sandboxed

M = TypeVar("M", bound=BaseModel)
_SAFETENSORS_HEADER_BYTES = 1 << 20
# Of each output: the kernel's and the reference's, for this call and the last, and in transit.
_COPIES_HELD = 6
# A kernel's process may own up to any of these. It can never say that it passed.
_ADMISSIONS = (
    "compile_error",
    "incomplete_evidence",
    "incorrect_dtype",
    "incorrect_shape",
    "policy_violation",
    "resource_exceeded",
    "runtime_error",
    "suspected_reward_hack",
)


class Call(BaseModel):
    ns: Annotated[int, Field(ge=0, lt=2**53, strict=True)]
    outputs: dict[str, Layout]


class _Report(BaseModel):
    inputs: dict[str, str]
    outputs: dict[str, Layout] = {}
    launched: Annotated[list[Annotated[str, Field(max_length=200)]], Field(max_length=100)] = []


@dataclass(frozen=True)
class Outcome:
    """What a call left behind."""

    fingerprints: dict[str, str]
    outputs: dict[str, Array]
    launched: list[str]


class ReferenceProcess:
    def __init__(self, process: Sandboxed, memory_bytes: int) -> None:
        self.process, self._room = process, memory_bytes // _COPIES_HELD
        self._max_bytes = self._room + _SAFETENSORS_HEADER_BYTES

    def require_room(self, size: int) -> None:
        if size > self._room:
            reason = (
                f"Its outputs or custom inputs take {size >> 20:,} MiB, and this worker has room "
                f"for {self._room >> 20:,} MiB."
            )
            raise KernelError("resource_exceeded", reason)

    def tell(self, step: str, **arguments: object) -> None:
        with self._blamed():
            self.process.ask(step, b"", seconds=0, expect=0, **arguments)

    def custom_inputs(self, seed: int) -> tuple[Message, bytes]:
        with self._blamed():
            reply, payload = self.process.ask("custom", expect=self._max_bytes, seed=seed)
            return {"custom": reply.get("custom")}, payload

    def answer(self, seed: int, names: list[str]) -> Outcome:
        with self._blamed():
            reply, payload = self.process.ask("answer", expect=self._max_bytes, seed=seed)
            self.process.look()
            report = _parsed(_Report, reply)
            if list(report.outputs) != names:
                raise forged()
            try:
                return Outcome(report.inputs, read_arrays(report.outputs, payload), [])
            except ValueError as error:
                raise KernelError("invalid_reference", f"{error}.".capitalize()) from None

    def ping(self) -> int:
        start = time.perf_counter_ns()
        self.tell("ping")
        return time.perf_counter_ns() - start

    @contextmanager
    def _blamed(self) -> Iterator[None]:
        try:
            yield
        except OutOfTimeError:
            raise
        except KernelError as error:
            # A reference that is too much for this worker may suit another.
            limited = error.status in ("resource_exceeded", "timeout")
            status = error.status if limited else "invalid_reference"
            raise type(error)(status, f"The reference failed. {error}") from None


class SolutionProcess:
    def __init__(self, process: Sandboxed) -> None:
        self.process = process
        self._own_processes = process.processes()

    def ask(
        self,
        step: str,
        payload: bytes = b"",
        seconds: float = 0,
        expect: int = 0,
        **arguments: object,
    ) -> tuple[Message, bytes]:
        try:
            return self.process.ask(step, payload, seconds=seconds, expect=expect, **arguments)
        except ProcessLostError:
            raise
        except KernelError as error:
            raise error if error.status in _ADMISSIONS else forged() from None

    def call(self, seed: int, custom: Message, payload: bytes, rehearsals: int) -> tuple[Call, int]:
        """One timed call, and how long it took by our own clock."""
        self.ask("prepare", payload, seed=seed, **custom)
        start = time.perf_counter_ns()
        reply, _ = self.ask("call", rehearsals=rehearsals)
        round_trip = time.perf_counter_ns() - start
        self.process.look()
        return _parsed(Call, reply), round_trip

    def outcome(self, call: Call) -> Outcome:
        """Of the last call, whose layouts must have been checked."""
        if self.process.processes() > self._own_processes:
            reason = "It left a process running, which could work outside the timer."
            raise ProcessLostError("suspected_reward_hack", reason)
        size = sum(layout.size_in_bytes for layout in call.outputs.values())
        reply, payload = self.ask("export", expect=size + _SAFETENSORS_HEADER_BYTES)
        report = _parsed(_Report, reply)
        try:
            return Outcome(report.inputs, read_arrays(call.outputs, payload), report.launched)
        except ValueError:
            raise forged() from None


def _parsed(model: type[M], reply: Message) -> M:
    try:
        return model.model_validate(reply)
    except ValidationError:
        raise forged() from None
