"""How each problem format's code is called. A format names the module here that does it."""

import importlib
from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from kernelfeed.harness.child import tensors
from kernelfeed.harness.child.tensors import Inputs, Outputs
from kernelfeed.harness.child.wire import Message

Function = Callable[..., object]


class Adapter(ABC):
    """There is one in the reference's process, and one in the kernel's.

    The harness sees inputs and outputs as named tensors, whatever the code takes and returns.
    """

    def __init__(self, problem: Message, device: torch.device) -> None:
        self.problem, self.device = problem, device
        self.case: Message = {}
        self.stored: Inputs = {}
        self._function: Function
        # From files, since Triton and TorchScript read a function's source.
        for name, text in problem["files"].items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(text, "utf-8")

    @abstractmethod
    def load_reference(self) -> None: ...

    def namespace(self) -> Message:
        """The names that a solution's module starts with."""
        return {}

    def load_kernel(self, module: object, entry_point: str) -> None:
        self._function = getattr(module, entry_point)

    def store(self, name: str, dtype: str, shape: list[int], payload: bytes = b"") -> None:
        """Keep a stored input for the next case."""
        parcel = tensors.Parcel.empty({name: {"dtype": dtype, "bytes": len(payload)}}, self.device)
        if payload:
            parcel.write(0, payload)
        # Two values of fp4 share a byte.
        parcel.layouts[name]["shape"] = [*shape[:-1], -1] if "float4" in dtype else shape
        self.stored |= parcel.values(self.device)

    def begin_reference(self, case: Message, seed: int) -> None:
        self.case = case

    def facts(self) -> Message:
        """After the reference's first call: what the plan lacked, or had otherwise."""
        return {}

    def begin_kernel(self, case: Message) -> Message:
        self.case = case
        return {}

    def custom(self, seed: int, probe: Message | None) -> Inputs:
        """In the reference's process: the inputs that are sent to the kernel's."""
        return {}

    @abstractmethod
    def make_inputs(self, seed: int, probe: Message | None, custom: Inputs) -> Inputs:
        """The same for one seed in both processes."""

    @abstractmethod
    def probes(self, seed: int) -> list[Message]: ...

    def function(self) -> Function:
        """The reference or the kernel, for the inputs that were last made."""
        return self._function

    def arguments(self, inputs: Inputs) -> tuple[object, ...]:
        return tuple(inputs.values())

    def outputs(self, result: object) -> tuple[Outputs, Any]:
        """By name; and how they were nested, if that matters."""
        return tensors.named_outputs(result, self.case["outputs"]), None

    def check(self, inputs: Callable[[], Inputs], outputs: Inputs, **question: Any) -> Message:
        """For a format whose outputs are not judged by comparing them with the reference's."""
        raise NotImplementedError


def adapter_for(problem: Message, device: torch.device) -> Adapter:
    made: Adapter = importlib.import_module(f"{__name__}.{problem['adapter']}").ADAPTER(
        problem, device
    )
    return made
