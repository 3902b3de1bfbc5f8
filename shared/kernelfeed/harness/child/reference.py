"""The process that holds the definition's code, and with it the right answers.

A kernel's outputs are brought here to be compared, since it has torch and the device.
"""

import ctypes
import importlib
import sys
from pathlib import Path
from typing import Any

import torch

from kernelfeed.harness.child import draws, tensors
from kernelfeed.harness.child.adapters import adapter_named
from kernelfeed.harness.child.answers import Answers
from kernelfeed.harness.child.judge import DEFAULT_P, Judge, Question, Tensors
from kernelfeed.harness.child.tensors import Parcel
from kernelfeed.harness.child.wire import KernelError, Message

_M_MMAP_THRESHOLD, _M_MMAP_MAX = -3, -4


class Reference:
    """TF32 is left as torch has it, as it is for the kernel and at every source."""

    def __init__(self, device: str) -> None:
        self._device = tensors.use_device(device)
        # Nothing here is timed, so large tensors can go back to the system as they are freed.
        for setting, value in ((_M_MMAP_MAX, 1 << 16), (_M_MMAP_THRESHOLD, 32 << 20)):
            ctypes.CDLL(None).mallopt(setting, value)
        self._case: Message = {}
        # The custom inputs that were last made, and what from.
        self._custom, self._made_from = Parcel({}, {}), ""
        self._origins: dict[str, draws.Origin] = {}
        # Of the call that is being checked: the right answers, the kernel's, and what they showed.
        self._expected: Tensors = {}
        self._received = Parcel({}, {})
        self._judge: Judge | None = None

    def load(self, adapter: str, source: str, custom_inputs: str | None) -> None:
        self._adapter = adapter_named(adapter)
        # From a file, since Triton and TorchScript read a function's source.
        Path("reference.py").write_text(source, "utf-8")
        sys.path.insert(0, str(Path.cwd()))
        module = importlib.import_module("reference")
        self._run = self._adapter.reference(module)
        self._make_custom: Any = getattr(module, custom_inputs) if custom_inputs else None

    def begin(self, case: Message, seed: int, memory_bytes: int) -> Message:
        """Tries the case once, and says what that showed."""
        self._forget_call()
        self._case, self._origins, self._made_from = case, {}, ""
        self._answers = Answers(self._inputs, self._outputs, self._device)
        facts = self._answers.survey(seed, memory_bytes)
        return facts | {"probes": self._probes(seed) + self._adapter.probes(case)}

    def custom(self, seed: int, probe: Message | None = None) -> Message:
        """Make the inputs that only the definition's own function can, for `read` to send."""
        wanted = [spec["name"] for spec in self._case["inputs"] if spec["type"] == "custom"]
        if self._made_from != (made_from := f"{seed} {probe}"):
            self._custom, self._made_from = Parcel({}, {}), ""
            if wanted:
                self._custom = Parcel.of(self._draw(wanted, seed, probe), strided=True)
            self._made_from = made_from
        return {"layouts": self._custom.layouts}

    def read(self, offset: int, size: int) -> Message:
        return {"payload": self._custom.read(offset, size)}

    def expect(self, seed: int, probe: Message | None = None) -> Message:
        """Work out the right answers, and say how they are laid out."""
        self._forget_call()
        outputs = self._answers.expect(seed, probe)
        self._expected = {name: value for name, value in outputs.items() if value is not None}
        layouts = {n: None if o is None else tensors.layout_of(o) for n, o in outputs.items()}
        return {"layouts": layouts}

    def receive(self, layouts: Message) -> None:
        """Make room for the kernel's outputs, which `write` then fills."""
        self._received = Parcel.empty(layouts, self._device)

    def write(self, offset: int, payload: bytes) -> None:
        self._received.write(offset, payload)

    def judge(self, **question: Any) -> Message:
        got = self._received.values(self._device)
        want = {
            name: value.to(self._device) for name, value in self._expected.items() if name in got
        }
        self._judge = Judge(got, want, Question(**question), self._answers)
        reports = self._judge.reports()
        if self._device.type == "cuda":
            # What the truths took would otherwise be lost to the kernel's process.
            torch.cuda.empty_cache()
        return {"outputs": reports}

    def explain(self, output: str, kind: str) -> Message:
        assert self._judge is not None
        return self._judge.outputs[output].explain(kind)

    def _forget_call(self) -> None:
        self._expected, self._received, self._judge = {}, Parcel({}, {}), None

    def _inputs(self, seed: int, probe: Message | None) -> dict[str, Any]:
        self.custom(seed, probe)
        custom = self._custom.values(self._device, copy=True)
        return self._adapter.make_inputs(self._case, seed, self._device, custom, probe)

    def _outputs(self, inputs: dict[str, Any]) -> dict[str, torch.Tensor | None]:
        return tensors.named_outputs(self._run(*inputs.values()), self._case["outputs"])

    def _draw(self, wanted: list[str], seed: int, probe: Message | None) -> dict[str, Any]:
        inputs, changes = self._case["inputs"], probe["changes"] if probe else {}
        scalars = {spec["name"]: spec["value"] for spec in inputs if spec["type"] == "scalar"}
        origins = self._origins
        mode = draws.Draws(seed, {origins[n].number: c for n, c in changes.items() if n in origins})
        made = mode.run(lambda: self._make_custom(self._case["axes"] | scalars, self._device))
        if missing := [name for name in wanted if name not in made]:
            raise KernelError("invalid_reference", f"It made no input called {missing[0]}.")
        if not probe:
            self._origins = {name: found for name in wanted if (found := mode.origin(made[name]))}
        for name in changes.keys() & (set(wanted) - origins.keys()):
            generator = torch.Generator().manual_seed(seed)
            made[name] = draws.changed(made[name].clone(), changes[name], generator)
        return {name: made[name] for name in wanted}

    def _probes(self, seed: int) -> list[Message]:
        kinds = self._adapter.kinds(self._case) | {n: o.kind for n, o in self._origins.items()}
        specs = {spec["name"]: spec for spec in self._case["inputs"]}
        shapes = {name: spec["shape"] or [] for name, spec in specs.items()}
        probes = draws.probes_for({name: kinds[name] for name in specs if name in kinds}, shapes)
        custom = self._custom.values(self._device)
        floats = [n for n, v in custom.items() if getattr(v, "dtype", None) in DEFAULT_P]
        if len(floats) == 1 and floats[0] not in kinds and draws.is_free(floats[0]):
            # Nothing can have been derived from it. If it never changes, a replay would pass.
            (name,) = floats
            self.custom(seed ^ 1)
            if torch.equal(custom[name], self._custom.values(self._device)[name]):
                probes.append(draws.probe("halved", {name: "halved"}))
        return probes
