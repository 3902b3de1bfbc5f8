"""The process that holds the kernel. Every call looks the same from here, checked or not."""

import gc
import sys
import traceback
from pathlib import Path
from typing import Any

import torch

from kernelfeed.harness.child import build, tensors
from kernelfeed.harness.child.adapters import adapter_named
from kernelfeed.harness.child.integrity import Integrity
from kernelfeed.harness.child.timers import TIMERS
from kernelfeed.harness.child.wire import KernelError, Message

# All ones is NaN in every float format that has one, and -1 in every signed integer.
_POISON = 0xFF
# A source file of the same name would be imported in the package's place.
_PACKAGE = "kernelfeed_solution"


class Solution:
    def __init__(self, device: str) -> None:
        self._device = tensors.use_device(device)
        self._case: Message = {}
        self._inputs: dict[str, Any] = {}
        self._destinations: list[torch.Tensor] = []
        self._last_arguments: tuple[object, ...] = ()
        self._snapshot: dict[str, torch.Tensor] = {}

    def compile(self, solution: Message, architecture: str) -> None:
        """Without a GPU, this is all that can be done with CUDA."""
        build.compile_device_code(_write_sources(solution), solution["spec"], architecture)

    def load(self, adapter: str, solution: Message, timer: str, architecture: str) -> None:
        spec, folder = solution["spec"], _write_sources(solution)
        path, _, function = spec["entry_point"].partition("::")
        self._passes_destinations = spec["destination_passing_style"]
        self._adapter = adapter_named(adapter)
        self._timer = TIMERS[timer](self._device)
        self._integrity = Integrity(self._device)
        try:
            if path.endswith(".py"):
                module = _import(folder, Path(path))
            else:
                module = build.build_and_load(folder, spec, architecture)
            self._kernel = self._adapter.kernel(module, function)
        except (KernelError, MemoryError, torch.OutOfMemoryError):
            raise
        except Exception as error:
            traceback.print_exception(error)
            reason = f"It could not be loaded: {type(error).__name__}: {error}"
            raise KernelError("compile_error", reason) from None
        self._integrity.check()
        gc.freeze()

    def begin(self, case: Message) -> None:
        self._case, self._inputs, self._last_arguments = case, {}, ()

    def prepare(self, seed: int, custom: Message | None = None, payload: bytes = b"") -> None:
        self._snapshot = {}
        made = tensors.unpack_inputs(custom, payload, self._device) if custom else {}
        # The last call's arguments are still held, so no address is used twice running.
        self._inputs = self._adapter.make_inputs(self._case, seed, self._device, made)
        if self._passes_destinations:
            self._destinations = [self._destination(output) for output in self._case["outputs"]]
        self._timer.prepare()

    def call(self, rehearsals: int) -> Message:
        arguments = (*self._inputs.values(), *self._destinations)
        gc.disable()
        try:
            for _ in range(rehearsals):
                self._kernel(*self._last_arguments)
            nanoseconds, result = self._timer.time(self._kernel, arguments)
        except TypeError as error:
            if not self._passes_destinations or "positional argument" not in str(error):
                raise
            traceback.print_exception(error)
            hint = 'It is given its outputs too, unless "destination_passing_style" is false.'
            raise KernelError("runtime_error", f"It raised TypeError: {error}. {hint}") from None
        finally:
            gc.enable()
        self._integrity.check_threads()
        returned = self._destinations if self._passes_destinations else result
        outputs = tensors.named_outputs(returned, self._case["outputs"])
        # Copied at once, so that work which ends after the timer has stopped is of no use.
        self._snapshot = {name: tensors.copy_of_bytes(output) for name, output in outputs.items()}
        self._last_arguments = arguments
        layouts = {name: tensors.layout_of(output) for name, output in outputs.items()}
        return {"ns": nanoseconds, "outputs": layouts}

    def export(self) -> Message:
        self._integrity.check()
        return {
            "inputs": tensors.fingerprints(self._inputs),
            "launched": self._timer.launched(),
            "payload": tensors.pack(self._snapshot),
        }

    def _destination(self, output: Message) -> torch.Tensor:
        dtype = tensors.dtype_named(output["dtype"])
        tensor = torch.empty(output["shape"] or [], dtype=dtype, device=self._device)
        poisoned = self._case["poison"] and dtype != torch.bool
        tensor.view(-1).view(torch.uint8).fill_(_POISON if poisoned else 0)
        return tensor


def _write_sources(solution: Message) -> Path:
    folder = Path.cwd() / _PACKAGE
    for source in solution["sources"]:
        file = folder / source["path"]
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(source["content"], "utf-8")
    return folder


def _import(folder: Path, entry: Path) -> object:
    """As part of a package, with its folders on the path: solutions use both kinds of import."""
    sys.path[:0] = [str(folder.parent), str(folder), str(folder / entry.parent)]
    parts = (part.replace(".", "_") for part in entry.with_suffix("").parts)
    return build.load_module(".".join((_PACKAGE, *parts)), folder / entry)
