"""Running a reference in another precision, to learn how much of its answer is rounding."""

from collections.abc import Callable
from typing import Any, TypeVar

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map

from kernelfeed.harness.child.ranking import Choice

T = TypeVar("T")

# Casts to fp8 and to integers are part of what a problem computes, and stay.
ROUNDED = (torch.float32, torch.float16, torch.bfloat16)
# `p`: the error, relative to scale, that is allowed where a problem states no tolerance. TF32 and
# float16 err by about 3e-4, so neither passes for float32.
DEFAULT_P = {
    torch.float64: 2**-26,
    torch.float32: 2**-13,
    torch.float16: 2**-8,
    torch.bfloat16: 2**-5,
}
_ORDERING = {"topk", "sort", "argmax", "argmin", "max", "min", "kthvalue", "median"}


class Mode(TorchDispatchMode):  # type: ignore[no-untyped-call]
    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """Skipping it imports it, which takes longer than the whole audit of a small kernel."""
        return False


class Survey(Mode):
    """Notes the floats that a reference passes through, and its largest tensor."""

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.dtypes: set[torch.dtype] = set()
        self.largest, self.quantizes = 0, False

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **kwargs or {})
        for value in tree_leaves(result):
            if isinstance(value, torch.Tensor) and not func.is_view:
                self.dtypes.add(value.dtype)
                self.largest = max(self.largest, value.numel())
                self.quantizes |= _quantizes(func.overloadpacket.__name__, args, value)
        return result


def _quantizes(name: str, args: Any, result: torch.Tensor) -> bool:
    if name == "_to_copy":
        return args[0].dtype in ROUNDED and result.itemsize == 1 and result.dtype != torch.bool
    return name.rstrip("_") in ("round", "floor", "ceil", "trunc", "bucketize")


class Jitter:
    """Moves values at random by up to `size` of themselves.

    Two with one seed and opposite sizes break every tie in opposite ways.
    """

    def __init__(self, size: float, seed: int, device: torch.device) -> None:
        self._size, self._generator = size, torch.Generator(device).manual_seed(seed)

    def __call__(self, values: torch.Tensor) -> torch.Tensor:
        """Each new value is rounded to the old dtype."""
        wide = values.to(torch.promote_types(values.dtype, torch.float32))
        moved = wide * self._draw(wide).mul_(self._size).add_(1)
        # A mask's value is the dtype's limit, and must not become infinity.
        return moved.to(values.dtype).where(moved.abs() < torch.finfo(values.dtype).max, values)

    def keys(self, values: torch.Tensor) -> torch.Tensor:
        """For sorting by: zeros and whole numbers are moved apart too."""
        wide, sign = values.double(), 1 if self._size > 0 else -1
        if not values.is_floating_point():
            return wide + self._draw(wide) * sign / 4
        return wide + self._draw(wide) * self._size * (wide.abs().nan_to_num(posinf=0) + 1e-200)

    def _draw(self, like: torch.Tensor) -> torch.Tensor:
        drawn = torch.empty(like.shape, dtype=like.dtype, device=self._generator.device)
        return drawn.uniform_(-1, 1, generator=self._generator).to(like.device)


class InPrecision(Mode):
    """Every 16- and 32-bit float is `dtype` in here, unless that is None."""

    def __init__(self, dtype: torch.dtype | None, jitter: Jitter | None) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._dtype, self._jitter = dtype, jitter
        # The last sort, top-k or argmax, unless its scores may rest on an earlier one.
        self.choice: Choice | None = None
        self._has_chosen = False

    def run(self, function: Callable[[], T]) -> T:
        default = torch.get_default_dtype()
        torch.set_default_dtype(self._dtype or default)
        try:
            with self:
                return function()
        finally:
            torch.set_default_dtype(default)

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func is torch.ops.aten.view.dtype and args[0].dtype == self._dtype:
            raise NotImplementedError("The bits of a float mean nothing in another precision.")
        if self._dtype and not func.is_view:
            args, kwargs = tree_map(lambda value: converted(value, self._dtype), (args, kwargs))
        if not _breaks_ties(func, args, kwargs):
            return func(*args, **kwargs)
        # A reference may round its scores until they tie, which no change of its inputs undoes.
        scores = args[0]
        result = func(self._jitter.keys(scores) if self._jitter else scores, *args[1:], **kwargs)
        indices = result if isinstance(result, torch.Tensor) else result[1]
        is_first = not self._has_chosen and indices.numel()
        self.choice = Choice.of(scores, indices, _dim(func, args, kwargs)) if is_first else None
        # Those two are mostly called for their values.
        self._has_chosen |= func.overloadpacket.__name__ not in ("max", "min")
        if isinstance(result, torch.Tensor) or not self._jitter:
            return result
        values = result[0] if scores.is_floating_point() else result[0].round()
        return values.to(scores.dtype), indices


def _dim(func: Any, args: Any, kwargs: Any) -> Any:
    place, dim = next((n, a) for n, a in enumerate(func._schema.arguments) if a.name == "dim")
    return args[place] if place < len(args) else kwargs.get("dim", dim.default_value)


def _breaks_ties(func: Any, args: Any, kwargs: Any) -> bool:
    name, schema = func.overloadpacket.__name__, func._schema
    gives_indices = name.startswith("arg") or len(schema.returns) == 2
    # Among whole numbers, a stable sort and the first of the largest have one right answer.
    is_settled = kwargs.get("stable") or name not in ("topk", "sort")
    return (
        name in _ORDERING
        and gives_indices
        and not schema.is_mutable
        and (args[0].is_floating_point() or not is_settled)
    )


def converted(value: Any, dtype: torch.dtype | None) -> Any:
    """A tensor or a dtype in that precision. Anything else is left as it is."""
    was = value.dtype if isinstance(value, torch.Tensor) else value
    if dtype is None or not isinstance(was, torch.dtype):
        return value
    if was == torch.complex64 and dtype == torch.float64:
        dtype = torch.complex128
    elif was not in ROUNDED:
        return value
    return value.to(dtype) if isinstance(value, torch.Tensor) else dtype
