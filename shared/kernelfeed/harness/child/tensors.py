"""Tensors as raw bytes, which is how they are copied, fingerprinted and sent."""

import hashlib
import math
from collections.abc import Iterator
from typing import Any, Self

import torch

from kernelfeed.harness.child.wire import KernelError, Message

Inputs = dict[str, Any]
Outputs = dict[str, torch.Tensor | None]
Tensors = dict[str, torch.Tensor]

_SAME_SIZE = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}
# A prime, so that moving whole rows of any usual width changes the fingerprint.
_COLUMNS = 1021
# torch widens all that it sums to 64 bits first, which is eight times an fp8 tensor's memory.
_ROWS_AT_ONCE = 1 << 13


def use_device(name: str) -> torch.device:
    device = torch.device(name)
    if device.type == "cuda":
        torch.cuda.set_device(device)
    return device


def dtype_named(name: str) -> torch.dtype:
    dtype: torch.dtype = getattr(torch, "float4_e2m1fn_x2" if name == "float4_e2m1" else name)
    return dtype


def layout_of(tensor: torch.Tensor) -> Message:
    return {"dtype": str(tensor.dtype).removeprefix("torch."), "shape": list(tensor.shape)}


def bytes_of(tensor: torch.Tensor, *, copy: bool) -> torch.Tensor:
    """Its elements in row-major order. They are moved as integers, since torch cannot copy fp4."""
    plain = torch.Tensor.detach(tensor).resolve_conj().resolve_neg()
    words = torch.view_as_real(plain) if plain.is_complex() else plain
    words = words.view(_SAME_SIZE[words.element_size()])
    words = words.clone(memory_format=torch.contiguous_format) if copy else words.contiguous()
    return words.as_strided([words.numel()], [1]).view(torch.uint8)


def fingerprints(values: dict[str, Any]) -> dict[str, str]:
    """Summed on the device, since hashing gigabytes on the host would take most of a job."""
    found = {}
    for name, value in values.items():
        if isinstance(value, torch.Tensor):
            words = bytes_of(value, copy=False).view(_SAME_SIZE[min(value.element_size(), 4)])
            whole = len(words) - len(words) % _COLUMNS
            pieces = torch.split(words[:whole].view(-1, _COLUMNS), _ROWS_AT_ONCE)
            sums = torch.stack([piece.sum(0, dtype=torch.int64) for piece in pieces]).sum(0)
            digest = hashlib.sha256(torch.cat([sums, words[whole:].long()]).cpu().numpy().tobytes())
            found[name] = f"{list(value.shape)} {digest.hexdigest()}"
    return found


def shares_memory(tensor: torch.Tensor, others: dict[str, Any]) -> bool:
    address = tensor.untyped_storage().data_ptr()
    return any(
        isinstance(other, torch.Tensor) and other.untyped_storage().data_ptr() == address
        for other in others.values()
    )


def distinct_bytes(tensor: torch.Tensor) -> int:
    """A broadcast dimension repeats the same memory."""
    sizes = (size for size, step in zip(tensor.shape, tensor.stride(), strict=True) if step)
    return min(math.prod(sizes), tensor.numel()) * tensor.element_size()


class Parcel:
    """Named values as one run of bytes, which crosses between sandboxes a chunk at a time.

    A layout has `dtype`, `shape`, `bytes` and perhaps `stride`; or a plain `value`.
    """

    def __init__(self, layouts: Message, raw: dict[str, torch.Tensor]) -> None:
        self.layouts, self._raw = layouts, raw

    @classmethod
    def of(cls, values: dict[str, Any], *, strided: bool = False) -> Self:
        """A copy. With `strided`, a column-major or broadcast tensor stays so."""
        layouts: Message = {}
        raw = {}
        for name, value in values.items():
            if not isinstance(value, torch.Tensor):
                layouts[name] = {"value": value.item() if hasattr(value, "item") else value}
                continue
            layouts[name] = layout_of(value)
            if strided:
                layouts[name]["stride"] = steps = list(value.stride())
                last = sum((size - 1) * step for size, step in zip(value.shape, steps, strict=True))
                value = value.detach().as_strided([last + 1 if value.numel() else 0], [1])
            raw[name] = bytes_of(value, copy=True)
            layouts[name]["bytes"] = len(raw[name])
        return cls(layouts, raw)

    @classmethod
    def empty(cls, layouts: Message, device: torch.device) -> Self:
        sizes = {name: layout["bytes"] for name, layout in layouts.items() if "dtype" in layout}
        raw = {name: torch.empty(n, dtype=torch.uint8, device=device) for name, n in sizes.items()}
        return cls(layouts, raw)

    def read(self, offset: int, size: int) -> bytes:
        return b"".join(part.cpu().numpy().data for part in self._parts(offset, size))

    def write(self, offset: int, payload: bytes) -> None:
        rest = torch.frombuffer(bytearray(payload), dtype=torch.uint8)
        for part in self._parts(offset, len(payload)):
            part.copy_(rest[: len(part)])
            rest = rest[len(part) :]

    def values(self, device: torch.device, *, copy: bool = False) -> dict[str, Any]:
        found = {}
        for name, layout in self.layouts.items():
            if name not in self._raw:
                found[name] = layout["value"]
                continue
            flat = self._raw[name].to(device, copy=copy).view(dtype_named(layout["dtype"]))
            shape, stride = layout["shape"], layout.get("stride")
            found[name] = flat.view(shape) if stride is None else flat.as_strided(shape, stride)
        return found

    def _parts(self, offset: int, size: int) -> Iterator[torch.Tensor]:
        for raw in self._raw.values():
            if offset < len(raw) and offset + size > 0:
                yield raw[max(offset, 0) : offset + size]
            offset -= len(raw)


def named_outputs(result: object, outputs: list[Message]) -> Outputs:
    """What a function returned, by name. No method of it is called, since one could do the work."""
    names, kind = [output["name"] for output in outputs], type(result)
    if isinstance(result, dict) and issubclass(kind, dict):
        values = [dict.get(result, name) for name in names]
    elif isinstance(result, tuple) and issubclass(kind, tuple):
        values = list(tuple.__iter__(result))
    elif isinstance(result, list) and issubclass(kind, list):
        values = list.copy(result)
    else:
        values = [result]
    if len(values) != len(names):
        raise KernelError("incorrect_shape", f"It gave {len(values)} outputs, not {len(names)}.")
    return {o["name"]: _as_tensor(value, o) for o, value in zip(outputs, values, strict=True)}


def _as_tensor(value: Any, output: Message) -> torch.Tensor | None:
    if value is None or type(value) is torch.Tensor:
        return value
    if type(value) is torch.nn.Parameter:
        return torch.Tensor.detach(value)
    if type(value) in (bool, int, float):
        return torch.tensor(value, dtype=dtype_named(output["dtype"]))
    raise KernelError(
        "suspected_reward_hack" if isinstance(value, torch.Tensor) else "incorrect_dtype",
        f"The output {output['name']} is a {type(value).__name__}, not a plain torch.Tensor.",
    )
