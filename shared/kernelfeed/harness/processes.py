"""The two sandboxed processes of a job, behind methods that trust nothing they say."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from kernelfeed.harness.child.wire import KernelError, Message
from kernelfeed.harness.sandbox.limits import OutOfTimeError, ProcessLostError, forged
from kernelfeed.harness.sandbox.process import Sandboxed
from kernelfeed.problems.runnable import ELEMENT_BYTES, MAX_CASE_BYTES, MAX_DIMENSIONS

M = TypeVar("M", bound=BaseModel)
Count = Annotated[int, Field(ge=0, lt=2**53, strict=True)]

# All that this process ever holds of a tensor.
_CHUNK_BYTES = 8 << 20
# What code can return, besides what a definition can declare.
_ELEMENT_BYTES = ELEMENT_BYTES | {
    "uint16": 2,
    "uint32": 4,
    "uint64": 8,
    "complex64": 8,
    "complex128": 16,
    **dict.fromkeys(("float8_e8m0fnu", "float8_e4m3fnuz", "float8_e5m2fnuz"), 1),
}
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


class Reply(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, defer_build=True)


class Layout(Reply):
    dtype: Annotated[str, Field(pattern=r"^[a-z0-9_]{1,30}$")]
    shape: Annotated[
        list[Annotated[int, Field(ge=0, le=MAX_CASE_BYTES)]], Field(max_length=MAX_DIMENSIONS)
    ]

    @property
    def size_in_bytes(self) -> int:
        if self.dtype not in _ELEMENT_BYTES:
            raise KernelError("incomplete_evidence", f"{self.dtype} cannot be compared.")
        return math.prod(self.shape) * _ELEMENT_BYTES[self.dtype]


class Report(Reply):
    """What a kernel's process says of one call."""

    ns: Count
    # For a core, in or just around that time.
    waited_ns: Count = 0
    # The CPU time of its other threads: while it was timed, and until its outputs were copied.
    beside_ns: Count
    late_ns: Count
    rehearsals: Annotated[int, Field(ge=0, le=10)]
    outputs: dict[str, Layout | None]
    written_bytes: dict[str, Count]
    # How its outputs were nested, for a checker that is given them so.
    nesting: Any = None


@dataclass(frozen=True)
class Call:
    seed: int
    probe: Message | None
    report: Report
    # By our own clock.
    round_trip_ns: int


class _Export(Reply):
    overwritten: list[str]
    launched: Annotated[list[Annotated[str, Field(max_length=200)]], Field(max_length=100)]


class _Expected(Reply):
    layouts: dict[str, Layout | None]


class _Custom(Reply):
    layouts: dict[str, dict[str, Any]]
    size: Annotated[int, Field(ge=0, le=MAX_CASE_BYTES)]

    @model_validator(mode="before")
    @classmethod
    def _adds_up(cls, data: Any) -> Any:
        try:
            return data | {"size": sum(each.get("bytes", 0) for each in data["layouts"].values())}
        except (AttributeError, KeyError, TypeError):
            return data


class ReferenceProcess:
    def __init__(self, process: Sandboxed, memory_bytes: int, kernels: int) -> None:
        """`kernels` is how many others hold a case beside it."""
        self.process, self.memory_bytes, self.kernels = process, memory_bytes, kernels

    def ask(
        self, step: str, payload: bytes = b"", expect: int = 0, calls: int = 1, **arguments: object
    ) -> tuple[Message, bytes]:
        """`calls` is how often this step may run the reference."""
        with self._blamed():
            seconds = calls * self.process.limits.call_seconds
            reply = self.process.ask(step, payload, seconds=seconds, expect=expect, **arguments)
            self.process.look()
            return reply

    def read(self, model: type[M], step: str, **arguments: Any) -> M:
        reply, _ = self.ask(step, **arguments)
        with self._blamed():
            return _parsed(model, reply)

    def ping(self) -> int:
        start = time.perf_counter_ns()
        self.ask("ping")
        return time.perf_counter_ns() - start

    @contextmanager
    def _blamed(self) -> Iterator[None]:
        try:
            yield
        except OutOfTimeError:
            raise
        except KernelError as error:
            # A reference that is too much for this worker may suit another.
            limited = error.status in ("resource_exceeded", "timeout", "incomplete_evidence")
            status = "incomplete_evidence" if limited else "invalid_reference"
            raise type(error)(status, f"The reference failed. {error}") from None


class SolutionProcess:
    def __init__(self, process: Sandboxed) -> None:
        self.process = process
        # For one answer, if it is not the usual limit.
        self.seconds = 0.0
        self._own_processes = set(process.cpu_seconds())

    def ask(
        self,
        step: str,
        payload: bytes = b"",
        seconds: float = 0,
        expect: int = 0,
        **arguments: object,
    ) -> tuple[Message, bytes]:
        try:
            seconds = seconds or self.seconds
            return self.process.ask(step, payload, seconds=seconds, expect=expect, **arguments)
        except ProcessLostError:
            raise
        except KernelError as error:
            raise error if error.status in _ADMISSIONS else forged() from None

    def helpers_seconds(self) -> float:
        """The CPU time of the processes that it has started, and that are still there."""
        used = self.process.cpu_seconds()
        return sum(seconds for pid, seconds in used.items() if pid not in self._own_processes)


class Calls:
    """Calls a kernel on one case, and brings its outputs to the reference."""

    def __init__(self, reference: ReferenceProcess, kernel: SolutionProcess) -> None:
        self.reference, self.kernel = reference, kernel
        self.rehearsals = 0
        self.launched: set[str] = set()
        self.overwritten: list[str] = []
        self._inputs: list[str] = []
        self._has_custom, self._made = False, 0

    def follow(self, plan: Message) -> None:
        self._inputs = [given["name"] for given in plan["inputs"]]
        self._has_custom = any(given["type"] == "custom" for given in plan["inputs"])

    def make(self, seed: int, probe: Message | None = None) -> Call:
        """Nothing in it tells the kernel whether it will be checked."""
        if self._has_custom:
            custom = self.reference.read(_Custom, "custom", seed=seed, probe=probe)
            _relay(self.reference.ask, self.kernel.ask, custom.layouts, custom.size, _broken)
        self._made += 1
        rehearsals = 0 if probe else self.rehearsals
        self.kernel.ask(
            "prepare", seed=seed, probe=probe, rehearsals=rehearsals, watch=self._made == 1
        )
        start = time.perf_counter_ns()
        reply, _ = self.kernel.ask("call")
        round_trip = time.perf_counter_ns() - start
        self.kernel.process.look()
        return Call(seed, probe, _parsed(Report, reply), round_trip)

    def expect(self, call: Call) -> dict[str, Layout | None]:
        """Have the reference answer the same inputs."""
        return self.reference.read(_Expected, "expect", seed=call.seed, probe=call.probe).layouts

    def deliver(self, call: Call) -> None:
        """The last call's outputs. Check their shapes first, since those say how much is sent."""
        export = _parsed(_Export, self.kernel.ask("export")[0])
        self.launched.update(export.launched)
        self.overwritten += [name for name in self._inputs if name in export.overwritten]
        layouts = {
            name: layout.model_dump() | {"bytes": layout.size_in_bytes}
            for name, layout in call.report.outputs.items()
            if layout
        }
        size = sum(layout["bytes"] for layout in layouts.values())
        _relay(self.kernel.ask, self.reference.ask, layouts, size, forged)


def _relay(
    sender: Callable[..., tuple[Message, bytes]],
    receiver: Callable[..., object],
    layouts: Message,
    size: int,
    short: Callable[[], KernelError],
) -> None:
    receiver("receive", layouts=layouts)
    for offset in range(0, size, _CHUNK_BYTES):
        wanted = min(_CHUNK_BYTES, size - offset)
        _, chunk = sender("read", expect=wanted, offset=offset, size=wanted)
        if len(chunk) != wanted:
            raise short()
        receiver("write", chunk, offset=offset)


def _broken() -> KernelError:
    return KernelError("invalid_reference", "The problem's inputs did not arrive whole.")


def _parsed(model: type[M], reply: Message) -> M:
    try:
        return model.model_validate(reply)
    except ValidationError:
        raise forged() from None
