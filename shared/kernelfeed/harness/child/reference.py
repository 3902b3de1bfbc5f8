"""The process that holds the definition's code, and with it the right answers.

A kernel's outputs are brought here to be compared, since it has torch and the device.
"""

import ctypes
from typing import Any

import torch

from kernelfeed.harness.child import tensors
from kernelfeed.harness.child.adapters import adapter_for
from kernelfeed.harness.child.answers import Answers
from kernelfeed.harness.child.judge import Judge
from kernelfeed.harness.child.output import Question
from kernelfeed.harness.child.tensors import Inputs, Outputs, Parcel, Tensors
from kernelfeed.harness.child.wire import Message

_M_MMAP_THRESHOLD, _M_MMAP_MAX = -3, -4


class Reference:
    """TF32 is left as torch has it, as it is for the kernel and at every source."""

    def __init__(self, device: str) -> None:
        self._device = tensors.use_device(device)
        # Nothing here is timed, so large tensors can go back to the system as they are freed.
        for setting, value in ((_M_MMAP_MAX, 1 << 16), (_M_MMAP_THRESHOLD, 32 << 20)):
            ctypes.CDLL(None).mallopt(setting, value)
        # The custom inputs that were last made, and what from.
        self._custom, self._made_from = Parcel({}, {}), ""
        # Of the call that is being checked: the right answers, the kernel's, and what they showed.
        self._expected: Tensors = {}
        self._received = Parcel({}, {})
        self._judge: Judge | None = None

    def load(self, problem: Message) -> None:
        self._adapter = adapter_for(problem, self._device)
        self._adapter.load_reference()

    def store(self, **stored: Any) -> None:
        self._adapter.store(**stored)

    def begin(self, case: Message, seed: int, memory_bytes: int) -> Message:
        """Tries the case once, and says what that showed."""
        self._forget_call()
        self._custom, self._made_from = Parcel({}, {}), ""
        self._adapter.begin_reference(case, seed)
        self._answers = Answers(self._inputs, self._outputs, self._device)
        facts = self._answers.survey(seed, memory_bytes)
        return facts | self._adapter.facts() | {"probes": self._adapter.probes(seed)}

    def custom(self, seed: int, probe: Message | None = None) -> Message:
        """Make the inputs that only the problem's own code can, for `read` to send."""
        if self._made_from != (made_from := f"{seed} {probe}"):
            self._custom, self._made_from = Parcel({}, {}), ""
            self._custom = Parcel.of(self._adapter.custom(seed, probe), strided=True)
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

    def check(self, seed: int, probe: Message | None, **question: Any) -> Message:
        """Judge the kernel's outputs in the format's own way."""
        outputs = self._received.values(self._device)
        return self._adapter.check(lambda: self._inputs(seed, probe), outputs, **question)

    def explain(self, output: str, kind: str) -> Message:
        assert self._judge is not None
        return self._judge.outputs[output].explain(kind)

    def _forget_call(self) -> None:
        self._expected, self._received, self._judge = {}, Parcel({}, {}), None

    def _inputs(self, seed: int, probe: Message | None) -> Inputs:
        self.custom(seed, probe)
        custom = self._custom.values(self._device, copy=True)
        return self._adapter.make_inputs(seed, probe, custom)

    def _outputs(self, inputs: Inputs) -> Outputs:
        adapter = self._adapter
        return adapter.outputs(adapter.function()(*adapter.arguments(inputs)))[0]
