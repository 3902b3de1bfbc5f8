"""The right answers of one case: as the reference gives them, and as they are without rounding."""

import math
import mmap
import re
import secrets
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch

from kernelfeed.harness.child import tensors
from kernelfeed.harness.child.comparison import Errors, as_rows, numbers
from kernelfeed.harness.child.precision import DEFAULT_P, InPrecision, Jitter, Survey, converted
from kernelfeed.harness.child.ranking import Choice
from kernelfeed.harness.child.tensors import Inputs, Outputs, Tensors
from kernelfeed.harness.child.wire import UPDATED, Message

_POOLED_CALLS = 4
# A kernel is given these exactly, and an angle made from one would move by many turns.
_NEVER_MOVED = re.compile(r"(^|_)pos(?!t)|freq|(?<!tri)angle|theta")


class Answers:
    """`make` gives the inputs for a seed and a probe. `run` gives the outputs for those."""

    def __init__(
        self,
        make: Callable[[int, Message | None], Inputs],
        run: Callable[[Inputs], Outputs],
        device: torch.device,
    ) -> None:
        self._make, self._run, self._device = make, run, device
        self._seed, self._probe = 0, Message()
        self._shapes: dict[str, torch.Size] = {}
        self._rms: dict[str, float] = {}
        self._pooled: dict[tuple[str, str], float] = {}
        self._has_room, self._takes_modes, self._repeats = True, True, False
        self.updated: list[str] = []
        # What was sorted in the answer that it last gave.
        self.choice: Choice | None = None
        self.p = DEFAULT_P[torch.float32]
        # Whether `truth` is in float64. If not, it is the reference on inputs moved by one ulp.
        self.is_exact = True
        # It rounds to fp8 or to whole numbers on the way.
        self.quantizes = False

    def survey(self, seed: int, memory_bytes: int) -> Message:
        """Try it, to learn what it changes, how exact it is and how much room it needs."""
        if self._device.type == "cuda":
            torch.cuda.empty_cache()
            room = torch.cuda.mem_get_info(self._device)[0] // 2
        else:
            room = memory_bytes - _resident_bytes()
        facts, marks = self._survey(seed, room)
        # There would be no room for a second answer beside the first and the kernel's.
        self._repeats = bool(marks) and marks == tensors.fingerprints(
            self._run(self._make(seed, None))
        )
        return facts

    def _survey(self, seed: int, room: int) -> tuple[Message, dict[str, str]]:
        inputs = self._make(seed, None)
        given = {name: value for name, value in inputs.items() if isinstance(value, torch.Tensor)}
        before, survey = tensors.fingerprints(given), Survey()
        try:
            with survey:
                outputs = self._run(inputs)
        except Exception:
            # Not all code can run under a dispatch mode. If it is broken, this raises again.
            self.is_exact = self._takes_modes = False
            inputs = self._make(seed, None)
            given = {name: inputs[name] for name in given}
            outputs = self._run(inputs)
        after = tensors.fingerprints(given)
        self.updated = [name for name in given if after[name] != before[name]]
        made = {name: output for name, output in outputs.items() if output is not None}
        every = [*given.values(), *made.values()]
        # A reference that works in float32 on bfloat16 inputs is still a bfloat16 problem.
        dtypes = survey.dtypes | {tensor.dtype for tensor in every}
        self.p = max((DEFAULT_P[d] for d in dtypes if d in DEFAULT_P), default=self.p)
        self.quantizes = survey.quantizes
        self._rms = {name: _rms(output) for name, output in made.items()}
        self._rms |= {UPDATED + name: _rms(value) for name, value in given.items()}
        # On a CPU, passing the limit ends the process, so it has to be foreseen. A variant holds
        # the inputs, some intermediate values, and the other answers that it is compared with.
        sizes = [[tensor.numel() for tensor in some.values()] for some in (given, made)]
        elements = 2 * sum(sizes[0]) + 5 * sum(sizes[1]) + 3 * max([survey.largest, *sizes[0]])
        self._has_room, self.is_exact = elements * 4 < room, self.is_exact and elements * 8 < room
        facts = {
            "updated": {name: tensors.shares_memory(given[name], made) for name in self.updated},
            "read_bytes": sum(map(tensors.distinct_bytes, given.values())),
            "written_bytes": {name: _written(output, given) for name, output in made.items()},
            "has_floats": any(value.dtype in DEFAULT_P for value in given.values()),
        }
        return facts, {} if self._has_room else tensors.fingerprints(made)

    def expect(self, seed: int, probe: Message | None) -> Outputs:
        """The other methods then answer for the same inputs."""
        self._seed, self._probe = seed, probe or {}
        outputs = self._outputs(self._inputs())
        self._shapes = {name: value.shape for name, value in outputs.items() if value is not None}
        return outputs

    def again(self) -> Tensors | None:
        """None if it is known to give the same answer every time."""
        return None if self._repeats else _present(self._outputs(self._inputs()))

    def truth(self) -> Tensors | None:
        if self.is_exact and (truth := self._variant(torch.float64)):
            return truth
        self.is_exact = False
        return self._variant(None, 2**-23 if self.p <= DEFAULT_P[torch.float32] else self.p / 4)

    def jittered(self, size: float, seed: int) -> Tensors | None:
        return self._variant(torch.float64 if self.is_exact else None, size, seed)

    def in_precision(self, dtype: torch.dtype | None) -> Tensors | None:
        return self._variant(dtype)

    def usual_rms(self, name: str) -> float:
        return self._rms.get(name, 0)

    def largest_rms(self) -> float:
        return max(self._rms.values(), default=0)

    def pooled_rms(self, name: str) -> float:
        probe = self._probe.get("name", "")
        if (probe, name) not in self._pooled:
            seeds = (secrets.randbits(63) for _ in range(_POOLED_CALLS))
            calls = (_present(self._outputs(self._make(seed, self._probe))) for seed in seeds)
            sizes = [{each: _rms(output) for each, output in call.items()} for call in calls]
            for each in self._shapes:
                squares = (found.get(each, 0) ** 2 / _POOLED_CALLS for found in sizes)
                self._pooled[probe, each] = math.sqrt(sum(squares))
        return self._pooled[probe, name]

    def _inputs(self) -> Inputs:
        return self._make(self._seed, self._probe or None)

    def _outputs(self, inputs: Inputs) -> Outputs:
        outputs = self._run(inputs)
        return outputs | {UPDATED + name: inputs[name] for name in self.updated}

    def _variant(self, dtype: torch.dtype | None, size: float = 0, seed: int = 0) -> Tensors | None:
        """None if there is no room for it, or the reference cannot be run so."""
        self.choice = None
        if not self._has_room:
            return None
        try:
            inputs, jitter = self._inputs(), None
            for name, value in inputs.items():
                inputs[name] = converted(value, dtype)
                if size and _may_move(name, value):
                    # A vector of constants stays as exact as its own dtype.
                    most = DEFAULT_P[value.dtype] / 4 if value.dim() < 2 else abs(size)
                    own = math.copysign(min(abs(size), most), size)
                    salt = hash((self._seed, seed, name))
                    inputs[name] = Jitter(own, salt, self._device)(inputs[name].detach())
                    inputs[name].requires_grad_(value.requires_grad)
            if size:
                jitter = Jitter(size, hash((self._seed, seed)), self._device)
            mode, run = InPrecision(dtype, jitter), partial(self._outputs, inputs)
            outputs = _present(mode.run(run) if self._takes_modes else run())
            # A score that is quantized on the way can jump.
            self.choice = None if self.quantizes else mode.choice
        except Exception:
            return None
        return outputs if {n: o.shape for n, o in outputs.items()} == self._shapes else None


def _resident_bytes() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE


def _present(outputs: Outputs) -> Tensors:
    return {name: output for name, output in outputs.items() if output is not None}


def _may_move(name: str, value: object) -> bool:
    """Whole numbers are counts, flags or masks, whatever their dtype."""
    if not isinstance(value, torch.Tensor) or value.dtype not in DEFAULT_P:
        return False
    return not _NEVER_MOVED.search(name.lower()) and not torch.equal(value, value.round())


def _rms(tensor: torch.Tensor) -> float:
    if not tensor.is_floating_point():
        return 0
    rows = as_rows(numbers(tensor))
    return Errors(rows, rows).rms


def _written(output: torch.Tensor, inputs: Tensors) -> int:
    """The least that any kernel must write: a destination may start as zeros."""
    if tensors.shares_memory(output, inputs):
        return 0
    nonzero = torch.count_nonzero(tensors.bytes_of(output, copy=False))
    return min(tensors.distinct_bytes(output), int(nonzero))
