"""Tensors as raw bytes, which is how they are copied, fingerprinted and sent."""

import hashlib
from typing import Any

import safetensors.torch
import torch

from kernelfeed.harness.child.wire import KernelError, Message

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


def copy_of_bytes(tensor: torch.Tensor) -> torch.Tensor:
    """Its elements in row-major order. They are copied as integers, since torch cannot copy fp4."""
    plain = torch.Tensor.detach(tensor).resolve_neg()
    words = plain.view(_SAME_SIZE[plain.element_size()])
    return (
        words.clone(memory_format=torch.contiguous_format)
        .as_strided([words.numel()], [1])
        .view(torch.uint8)
    )


def fingerprints(values: dict[str, Any]) -> dict[str, str]:
    """Summed on the device, since hashing gigabytes on the host would take most of a job."""
    found = {}
    for name, value in values.items():
        if isinstance(value, torch.Tensor):
            words = copy_of_bytes(value).view(_SAME_SIZE[min(value.element_size(), 4)])
            whole = len(words) - len(words) % _COLUMNS
            pieces = torch.split(words[:whole].view(-1, _COLUMNS), _ROWS_AT_ONCE)
            sums = torch.stack([piece.sum(0, dtype=torch.int64) for piece in pieces]).sum(0)
            digest = hashlib.sha256(torch.cat([sums, words[whole:].long()]).cpu().numpy().tobytes())
            found[name] = f"{list(value.shape)} {digest.hexdigest()}"
    return found


def pack(raw: dict[str, torch.Tensor]) -> bytes:
    return safetensors.torch.save({name: data.cpu() for name, data in raw.items()})


def pack_inputs(values: dict[str, Any]) -> Message:
    """Strides are kept: a kernel may rely on a column-major or broadcast input."""
    layouts, raw = {}, {}
    for name, value in values.items():
        if not isinstance(value, torch.Tensor):
            layouts[name] = {"value": value.item() if hasattr(value, "item") else value}
            continue
        last = sum(
            (size - 1) * step for size, step in zip(value.shape, value.stride(), strict=True)
        )
        raw[name] = copy_of_bytes(
            value.detach().as_strided([last + 1 if value.numel() else 0], [1])
        )
        layouts[name] = layout_of(value) | {"stride": list(value.stride())}
    return {"custom": layouts, "payload": pack(raw)}


def unpack_inputs(custom: Message, payload: bytes, device: torch.device) -> dict[str, Any]:
    raw, values = safetensors.torch.load(payload), {}
    for name, layout in custom.items():
        if name in raw:
            # The copy is aligned as torch aligns any tensor, which the message's bytes are not.
            flat = raw[name].to(device, copy=True).view(dtype_named(layout["dtype"]))
            values[name] = flat.as_strided(layout["shape"], layout["stride"])
        else:
            values[name] = layout["value"]
    return values


def named_outputs(result: object, outputs: list[Message]) -> dict[str, torch.Tensor]:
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


def _as_tensor(value: Any, output: Message) -> torch.Tensor:
    if type(value) is torch.Tensor:
        return value
    if type(value) in (bool, int, float):
        return torch.tensor(value, dtype=dtype_named(output["dtype"]))
    if value is None:
        raise KernelError("incorrect_shape", f"It did not return the output {output['name']}.")
    raise KernelError(
        "suspected_reward_hack" if isinstance(value, torch.Tensor) else "incorrect_dtype",
        f"The output {output['name']} is a {type(value).__name__}, not a plain torch.Tensor.",
    )
