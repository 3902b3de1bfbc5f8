"""The process that holds the definition's code, and with it the right answers."""

import importlib
import random
import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch

from kernelfeed.harness.child import tensors
from kernelfeed.harness.child.adapters import adapter_named
from kernelfeed.harness.child.wire import KernelError, Message


class Reference:
    def __init__(self, device: str) -> None:
        self._device = tensors.use_device(device)
        self._case: Message = {}
        self._custom: Message = {}
        # cuDNN would otherwise compute float32 convolutions in TF32.
        torch.backends.cudnn.allow_tf32 = False
        torch.backends.cuda.matmul.allow_tf32 = False

    def load(self, adapter: str, source: str, custom_inputs: str | None) -> None:
        self._adapter = adapter_named(adapter)
        # From a file, since Triton and TorchScript read a function's source.
        Path("reference.py").write_text(source, "utf-8")
        sys.path.insert(0, str(Path.cwd()))
        module = importlib.import_module("reference")
        self._run = self._adapter.reference(module)
        self._make_custom: Any = getattr(module, custom_inputs) if custom_inputs else None

    def begin(self, case: Message) -> None:
        self._case, self._custom = case, {}

    def custom(self, seed: int) -> Message:
        """Make the inputs that only the definition's own function can."""
        torch.manual_seed(seed)
        random.seed(seed)
        np.random.seed(seed % 2**32)
        inputs = self._case["inputs"]
        scalars = {spec["name"]: spec["value"] for spec in inputs if spec["type"] == "scalar"}
        made = self._make_custom(self._case["axes"] | scalars, self._device)
        wanted = [spec["name"] for spec in inputs if spec["type"] == "custom"]
        if missing := [name for name in wanted if name not in made]:
            raise KernelError("invalid_reference", f"It made no input called {missing[0]}.")
        self._custom = tensors.pack_inputs({name: made[name] for name in wanted})
        return dict(self._custom)

    def answer(self, seed: int) -> Message:
        custom = tensors.unpack_inputs(**self._custom, device=self._device) if self._custom else {}
        inputs = self._adapter.make_inputs(self._case, seed, self._device, custom)
        before = tensors.fingerprints(inputs)
        outputs = tensors.named_outputs(self._run(*inputs.values()), self._case["outputs"])
        after = tensors.fingerprints(inputs)
        return {
            # An input that the reference itself updates in place is the kernel's to update too.
            "inputs": {name: mark for name, mark in before.items() if after[name] == mark},
            "outputs": {name: tensors.layout_of(output) for name, output in outputs.items()},
            "payload": tensors.pack({n: tensors.copy_of_bytes(o) for n, o in outputs.items()}),
        }
