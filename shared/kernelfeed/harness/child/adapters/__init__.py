"""How each problem format's code is called. A format names the module here that does it."""

import importlib
from collections.abc import Callable
from types import ModuleType
from typing import Any, Protocol

import torch

from kernelfeed.harness.child.wire import Message


class Adapter(Protocol):
    def reference(self, module: ModuleType) -> Callable[..., object]: ...

    def kernel(self, module: object, entry_point: str) -> Callable[..., object]: ...

    def make_inputs(
        self,
        case: Message,
        seed: int,
        device: torch.device,
        custom: dict[str, Any],
        probe: Message | None = None,
    ) -> dict[str, Any]:
        """The same for one seed in the reference's process and in the kernel's."""

    def kinds(self, case: Message) -> dict[str, str]:
        """Which of the inputs that it draws are `normal`, `ones` or `zeros`, and may be probed."""

    def probes(self, case: Message) -> list[Message]:
        """Any of the format's own, besides those of `draws.probes_for`."""


def adapter_named(name: str) -> Adapter:
    return importlib.import_module(f"{__name__}.{name}")
