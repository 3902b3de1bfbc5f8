"""GPU MODE: the problem's own generator and checker, both run in the reference's process."""

import importlib
import inspect
import math
import random
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.utils._pytree import tree_map_only

from kernelfeed.harness.child import draws, nesting, tensors
from kernelfeed.harness.child.adapters import Adapter
from kernelfeed.harness.child.precision import Mode
from kernelfeed.harness.child.tensors import Inputs, Outputs
from kernelfeed.harness.child.wire import GENERATOR_SEEDS, KernelError, Message, no_room

# Among the inputs, the value that says how the others are nested. No path is spelled so.
_NESTING = "(nesting)"
_MAX_PROBES = 32
# The inputs as they were made, as they are sent, and as the checker is given them; and outputs.
_COPIES = 4


class GpuMode(Adapter):
    def __init__(self, problem: Message, device: torch.device) -> None:
        super().__init__(problem, device)
        sys.path.insert(0, str(Path.cwd()))
        self._ignores_seed, self._room = False, 0
        self._varied: list[str] | None = None
        self._facts: Message = {}

    def load_reference(self) -> None:
        self._module = importlib.import_module("reference")
        self._function = self._module.ref_kernel
        self._takes_seed = "seed" in inspect.signature(self._module.generate_input).parameters

    def begin_reference(self, case: Message, seed: int) -> None:
        self.case, self._room, self._ignores_seed = case, case["room"], False
        first = tensors.fingerprints(self.custom(seed ^ 1, None))
        inputs = self.custom(seed, None)
        # With the same inputs in every call, a kernel could replay its first answer.
        self._ignores_seed = first == tensors.fingerprints(inputs)
        specs = [{"name": name, "type": "custom"} for name in inputs]
        copies = tensors.Parcel.of(inputs, strided=True)
        del inputs

        def fresh() -> Inputs:
            return copies.values(self.device, copy=True)

        result = self._function(*self.arguments(fresh()))
        outputs, _ = self.outputs(result)
        passed, message = self._passes(fresh(), result)
        if not passed and not self._reference_passes(lambda: self.custom(seed ^ 1, None)):
            raise KernelError("invalid_reference", f"Its own checker rejects it: {message}")
        zeros = tree_map_only(torch.Tensor, torch.zeros_like, result)
        self._facts = {
            "inputs": specs,
            "outputs": [
                {"name": n} | tensors.layout_of(o) for n, o in outputs.items() if o is not None
            ],
            # A buffer that the reference fills is the kernel's to use or not.
            "updated": {},
            "accepts_zeros": self._passes(fresh(), zeros)[0],
        }

    def facts(self) -> Message:
        return self._facts

    def custom(self, seed: int, probe: Message | None) -> Inputs:
        return self._generate(probe["arguments"] if probe else self.case["parameters"], seed)

    def make_inputs(self, seed: int, probe: Message | None, custom: Inputs) -> Inputs:
        return custom

    def arguments(self, inputs: Inputs) -> tuple[object, ...]:
        return (nesting.unflatten(inputs[_NESTING], inputs, trusted=True),)

    def outputs(self, result: object) -> tuple[Outputs, Any]:
        return nesting.flatten(result, "tensor", trusted=False)

    def probes(self, seed: int) -> list[Message]:
        """This case's sizes, with each set of other arguments that a test has."""
        tests = [_unseeded(test) for test in self.case["tests"]]
        own = _unseeded(self.case["parameters"])
        if self._varied is None:
            self._varied = self._not_sizes(tests, seed)
        sizes = {name: value for name, value in own.items() if name not in self._varied}
        found: list[Message] = []
        for test in tests:
            arguments = sizes | {name: test[name] for name in self._varied if name in test}
            if arguments not in (own, *tests, *found):
                found.append(arguments)
        return [
            {"name": f"inputs-{number}", "says": "", "arguments": arguments}
            for number, arguments in enumerate(found[:_MAX_PROBES], 1)
        ]

    def check(self, inputs: Callable[[], Inputs], outputs: Inputs, **question: Any) -> Message:
        try:
            result = nesting.unflatten(question["nesting"], outputs, trusted=False)
        except Exception:
            return {"passed": False, "message": "It could not be put together again."}
        passed, message = self._passes(inputs(), result)
        # On inputs that the reference cannot pass either, a failure shows nothing.
        is_void = not passed and not self._reference_passes(inputs)
        return {"passed": passed, "message": message[:500], "is_void": is_void}

    def _reference_passes(self, inputs: Callable[[], Inputs]) -> bool:
        return self._passes(inputs(), self._function(*self.arguments(inputs())))[0]

    def _passes(self, inputs: Inputs, result: object) -> tuple[bool, str]:
        try:
            answer = self._module.check_implementation(*self.arguments(inputs), result)
        except (MemoryError, torch.OutOfMemoryError):
            raise
        except Exception as error:
            return False, f"It raised {type(error).__name__}: {error}"
        if isinstance(answer, tuple):
            return bool(answer[0]), str(answer[1])
        # The older ones give only a message, which is empty if all is well.
        return (answer, "") if isinstance(answer, bool) else (not answer, str(answer))

    def _generate(self, arguments: Message, seed: int) -> Inputs:
        small = seed % GENERATOR_SEEDS
        given = {n: tuple(v) if isinstance(v, list) else v for n, v in arguments.items()}
        given |= {"seed": small} if self._takes_seed else {}

        def generate() -> object:
            with _Allowance(self._room // _COPIES):
                return self._module.generate_input(**given)

        torch.manual_seed(small)
        random.seed(small)
        np.random.seed(small)
        data = draws.Draws(seed).run(generate) if self._ignores_seed else generate()
        leaves, description = nesting.flatten(data, "data", trusted=True)
        return leaves | {_NESTING: description}

    def _not_sizes(self, tests: list[Message], seed: int) -> list[str]:
        """The arguments that change only values: a kernel may be written for one set of shapes."""

        def layout(arguments: Message) -> object:
            try:
                made = self._generate(arguments, seed)
            except Exception:
                return object()
            return [tensors.layout_of(v) if n != _NESTING else v for n, v in made.items()]

        def size(value: object) -> float:
            return abs(value) + 1 if isinstance(value, int | float) else 1

        if not tests:
            return []
        least = min(tests, key=lambda test: math.prod(map(size, test.values())))
        usual, found = layout(least), []
        for name in dict.fromkeys(name for test in tests for name in test):
            others = [t[name] for t in tests if name in t and t[name] != least.get(name)]
            if others and layout(least | {name: min(others, key=size)}) == usual:
                found.append(name)
        return found


class _Allowance(Mode):
    """Stops a generator before it makes a tensor that there is no room for."""

    def __init__(self, most: int) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._most = most

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if not any(isinstance(value, torch.Tensor) for value in args):
            shape = next((value for value in args if isinstance(value, list | tuple)), ())
            dtype = kwargs.get("dtype") or torch.get_default_dtype()
            is_shape = all(type(size) is int for size in shape)
            if is_shape and (needed := math.prod(shape) * dtype.itemsize) > self._most:
                raise no_room("One of its inputs takes", needed, self._most)
        return func(*args, **kwargs)


def _unseeded(arguments: Message) -> Message:
    return {name: value for name, value in arguments.items() if name != "seed"}


ADAPTER = GpuMode
