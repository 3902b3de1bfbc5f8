"""Nested values as named tensors and a description in JSON. They never cross as pickle."""

import functools
import importlib
from collections import OrderedDict
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from kernelfeed.harness.child import tensors
from kernelfeed.harness.child.wire import KernelError, Message

_SEQUENCES: dict[str, Any] = {"tuple": tuple, "list": list, "set": set}


def flatten(value: object, name: str, *, trusted: bool) -> tuple[Message, Any]:
    """Its tensors by their paths, and the rest.

    What a kernel returns is not `trusted`: none of its methods is called, since one could do the
    work, and it may hold no objects.
    """
    leaves: Message = {}

    def describe(part: Any, path: str) -> Any:
        kind = type(part)
        if part is None or kind in (bool, int, float, str):
            return part
        if issubclass(kind, torch.Tensor):
            return _describe_tensor(part, path, leaves)
        if issubclass(kind, dict):
            items = [(describe(k, path), describe(v, f"{path}[{k!r}]")) for k, v in _items(part)]
            return {"ordered" if kind is OrderedDict else "dict": items}
        if base := next((b for b in _SEQUENCES.values() if issubclass(kind, b)), None):
            parts = [describe(item, f"{path}[{i}]") for i, item in enumerate(base.__iter__(part))]
            is_named = trusted and hasattr(kind, "_fields")
            return {base.__name__: parts} | ({"class": _class_name(kind)} if is_named else {})
        if issubclass(kind, np.generic):
            return np.generic.item(part)
        if not trusted:
            reason = f"The output {path} is a {kind.__name__}, not a plain torch.Tensor."
            raise KernelError("incorrect_dtype", reason)
        return _describe_object(part, path, describe)

    return leaves, describe(value, name)


def _describe_object(part: Any, path: str, describe: Callable[[Any, str], Any]) -> Message:
    if isinstance(part, torch.dtype | torch.device):
        return {type(part).__name__: str(part).removeprefix("torch.")}
    if isinstance(part, np.ndarray):
        return {"array": describe(torch.from_numpy(part), path)}
    if (callable(part) and not isinstance(part, torch.nn.Module)) or not hasattr(part, "__dict__"):
        reason = f"Its input {path} is a {type(part).__name__}, which cannot leave its sandbox."
        raise KernelError("incomplete_evidence", reason)
    state = {key: describe(each, f"{path}.{key}") for key, each in vars(part).items()}
    return {"class": _class_name(type(part)), "state": state}


def unflatten(description: Any, leaves: Message, *, trusted: bool) -> Any:
    """Only a description that is `trusted` may name a class."""
    inner = functools.partial(unflatten, leaves=leaves, trusted=trusted)
    match description:
        case {"tensor": str(name)}:
            return _tensor(leaves[name], description, trusted=trusted)
        case {"class": str(name), "state": dict(state)} if trusted:
            made = object.__new__(_class_named(name))
            vars(made).update({key: inner(part) for key, part in state.items()})
            return made
        case {"class": str(name), "tuple": list(parts)} if trusted:
            return _class_named(name)(*map(inner, parts))
        case {"dict": items} | {"ordered": items}:
            pairs = ((inner(key), inner(part)) for key, part in items)
            return dict(pairs) if "dict" in description else OrderedDict(pairs)
        case {"tuple": parts} | {"list": parts} | {"set": parts}:
            return _SEQUENCES[next(iter(description))](map(inner, parts))
        case {"dtype": str(name)} if trusted:
            return getattr(torch, name)
        case {"device": str(name)} if trusted:
            return torch.device(name)
        case {"array": part} if trusted:
            return inner(part).numpy()
    return description


def _items(mapping: dict[Any, Any]) -> list[tuple[Any, Any]]:
    """A key is put into a path, so it must be one whose `repr` is Python's own."""
    items = list(dict.items(mapping))
    if any(type(key) not in (bool, int, float, str) for key, _ in items):
        raise KernelError("incomplete_evidence", "A dict has keys that are not words or numbers.")
    return items


def _describe_tensor(tensor: torch.Tensor, path: str, leaves: Message) -> Message:
    is_parameter = type(tensor) is torch.nn.Parameter
    leaves |= tensors.named_outputs([tensor], [{"name": path}])
    plain = leaves[path]
    return {
        "tensor": path,
        "on_host": plain.device.type == "cpu",
        "order": sorted(range(plain.dim()), key=lambda axis: -plain.stride(axis)),
        "parameter": is_parameter,
        "requires_grad": torch.Tensor.requires_grad.__get__(tensor),  # type: ignore[attr-defined]
    }


def _tensor(tensor: torch.Tensor, description: Message, *, trusted: bool) -> torch.Tensor:
    if not trusted:
        # Outputs cross in row-major order. A checker may care how the kernel laid them out.
        order = description["order"]
        words = tensor.view(torch.uint8) if tensor.element_size() == 1 else tensor
        back = [order.index(axis) for axis in range(len(order))]
        return words.permute(order).contiguous().permute(back).view(tensor.dtype)
    tensor = tensor.cpu() if description["on_host"] else tensor
    if description["parameter"]:
        return torch.nn.Parameter(tensor, description["requires_grad"])
    return tensor.detach().requires_grad_() if description["requires_grad"] else tensor


def _class_name(kind: type) -> str:
    return f"{kind.__module__}:{kind.__qualname__}"


def _class_named(name: str) -> Any:
    module, _, qualified = name.partition(":")
    return functools.reduce(getattr, qualified.split("."), importlib.import_module(module))
