"""The process that holds the kernel. Every call looks the same from here, checked or not."""

import ctypes
import gc
import sys
import traceback
from pathlib import Path
from typing import Any

import torch

from kernelfeed.harness.child import blame, build, languages, tensors
from kernelfeed.harness.child.adapters import adapter_for
from kernelfeed.harness.child.build_archive import BuildArchive
from kernelfeed.harness.child.integrity import Integrity
from kernelfeed.harness.child.noise import Layout, RunQueue
from kernelfeed.harness.child.tensors import Parcel
from kernelfeed.harness.child.timers import TIMERS
from kernelfeed.harness.child.wire import UPDATED, KernelError, Message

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
        self._rehearsed: list[tuple[object, ...]] = []
        self._fingerprints: dict[str, str] = {}
        # Custom inputs on their way in, and the last call's outputs on their way out.
        self._custom, self._parcel = Parcel({}, {}), Parcel({}, {})
        self._untouched: Parcel | None = None
        self._overwrites = False
        self._builds, self._layout, self._run_queue = BuildArchive(), Layout(), RunQueue()

    def restore_builds(self, payload: bytes) -> None:
        self._builds.restore(payload)

    def pack_builds(self, most_bytes: int) -> Message:
        return self._builds.pack(most_bytes)

    def compile(self, solution: Message, uses: list[str], architecture: str) -> None:
        """Without a GPU, this is all that can be done with CUDA."""
        languages.prepare(uses, architecture, on_cpu=True)
        folder = _write_sources(solution)
        extension = build.Extension.of(folder, solution["spec"])
        build.build(extension, folder.parent / "build", architecture, runs=False)

    def load(
        self, problem: Message, solution: Message, uses: list[str], timer: str, architecture: str
    ) -> None:
        spec, folder = solution["spec"], _write_sources(solution)
        path, _, function = spec["entry_point"].partition("::")
        on_cpu = self._device.type == "cpu"
        self._passes_destinations = spec["destination_passing_style"]
        languages.prepare(uses, architecture, on_cpu=on_cpu)
        self._adapter = adapter_for(problem, self._device)
        self._timer = TIMERS[timer](self._device)
        self._integrity = Integrity(self._device)
        try:
            if path.endswith(".py"):
                module = _import(folder, Path(path), self._adapter.namespace())
            else:
                module = build.build_and_load(folder, spec, architecture)
            self._adapter.load_kernel(module, function)
        except (KernelError, MemoryError, torch.OutOfMemoryError):
            raise
        except Exception as error:
            traceback.print_exception(error)
            reason = f"It could not be loaded: {type(error).__name__}: {error}"
            own = KernelError("compile_error", reason)
            raise blame.of_exception(error, on_cpu=on_cpu) or own from None
        self._integrity.check()
        gc.freeze()

    def store(self, **stored: Any) -> None:
        self._adapter.store(**stored)

    def begin(self, case: Message) -> Message:
        self._case, self._inputs, self._destinations, self._rehearsed = case, {}, [], []
        self._parcel, self._untouched, self._overwrites = Parcel({}, {}), None, False
        self._timer.follow(flushes=case["flushes"], waits=case["waits"])
        return self._adapter.begin_kernel(case)

    def receive(self, layouts: Message) -> None:
        """Make room for custom inputs, which `write` then fills."""
        self._parcel = Parcel({}, {})
        self._custom = Parcel.empty(layouts, self._device)

    def write(self, offset: int, payload: bytes) -> None:
        self._custom.write(offset, payload)

    def prepare(self, seed: int, probe: Message | None, rehearsals: int, watch: bool) -> None:
        """With `watch`, the next `export` says which inputs the call wrote to."""
        custom, self._custom = self._custom.values(self._device), Parcel({}, {})
        self._parcel, self._rehearsed = Parcel({}, {}), []
        if rehearsals and self._inputs and (self._untouched or not self._overwrites):
            self._rehearsed = [self._last_arguments() for _ in range(rehearsals)]
        if rehearsals:
            self._layout.shuffle()
        if self._case["is_large"]:
            self._inputs, self._destinations = {}, []
        self._trim()
        # Otherwise the last call's arguments are still held, so no address is used twice running.
        self._inputs = self._adapter.make_inputs(seed, probe, custom)
        if self._passes_destinations:
            self._destinations = [self._destination(output) for output in self._case["outputs"]]
        self._fingerprints = tensors.fingerprints(self._inputs) if watch else {}
        keeps = self._overwrites and rehearsals
        self._untouched = Parcel.of(self._inputs, strided=True) if keeps else None
        self._trim()
        if rehearsals:
            self._layout.shuffle()
        self._timer.prepare()

    def call(self) -> Message:
        kernel, arguments = self._adapter.function(), self._arguments(self._inputs)
        gc.disable()
        try:
            for rehearsed in self._rehearsed:
                kernel(*rehearsed)
            before = self._integrity.other_threads_ns()
            waited = self._run_queue.waited_ns()
            nanoseconds, result = self._timer.time(kernel, arguments)
            waited = self._run_queue.waited_ns() - waited
            stopped = self._integrity.other_threads_ns()
        except TypeError as error:
            if not self._passes_destinations or "positional argument" not in str(error):
                raise
            traceback.print_exception(error)
            hint = 'It is given its outputs too, unless "destination_passing_style" is false.'
            raise KernelError("runtime_error", f"It raised TypeError: {error}. {hint}") from None
        finally:
            gc.enable()
        returned = self._destinations if self._passes_destinations else result
        outputs, nesting = self._adapter.outputs(returned)
        updated = tensors.named_outputs(
            [self._inputs[name] for name in self._case["updated"]],
            [{"name": UPDATED + name} for name in self._case["updated"]],
        )
        # Copied at once, so that work which ends after the timer has stopped is of no use.
        self._parcel = Parcel.of(outputs | updated)
        copied = self._integrity.other_threads_ns()
        return {
            "ns": nanoseconds,
            "waited_ns": waited,
            "beside_ns": max(stopped - before, 0),
            "late_ns": max(copied - stopped, 0),
            "rehearsals": len(self._rehearsed),
            "outputs": {n: v if "dtype" in v else None for n, v in self._parcel.layouts.items()},
            "nesting": nesting,
            "written_bytes": {
                name: 0 if tensors.shares_memory(o, self._inputs) else tensors.distinct_bytes(o)
                for name, o in outputs.items()
                if o is not None
            },
        }

    def export(self) -> Message:
        self._integrity.check()
        before = self._fingerprints
        after = tensors.fingerprints(self._inputs) if before else {}
        overwritten = [name for name in before if after[name] != before[name]]
        self._overwrites = self._overwrites or bool(overwritten)
        return {"overwritten": overwritten, "launched": self._timer.launched()}

    def read(self, offset: int, size: int) -> Message:
        return {"payload": self._parcel.read(offset, size)}

    def _trim(self) -> None:
        """Freed memory is otherwise kept, and its holes would count against the kernel."""
        if self._case["is_large"]:
            ctypes.CDLL(None).malloc_trim(0)

    def _last_arguments(self) -> tuple[object, ...]:
        """As they were before the call: what a kernel leaves in its inputs may not be legal."""
        if self._untouched is not None:
            return self._arguments(self._untouched.values(self._device, copy=True))
        return self._arguments(self._inputs)

    def _arguments(self, inputs: dict[str, Any]) -> tuple[object, ...]:
        return (*self._adapter.arguments(inputs), *self._destinations)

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


def _import(folder: Path, entry: Path, namespace: Message) -> object:
    """As part of a package, with its folders on the path: solutions use both kinds of import."""
    sys.path[:0] = [str(folder.parent), str(folder), str(folder / entry.parent)]
    parts = (part.replace(".", "_") for part in entry.with_suffix("").parts)
    return build.load_module(".".join((_PACKAGE, *parts)), folder / entry, namespace)
