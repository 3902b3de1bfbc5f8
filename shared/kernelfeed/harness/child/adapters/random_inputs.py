"""Random inputs by name and dtype, with the distributions that SOL-ExecBench gives them."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass

import torch

from kernelfeed.harness.child.precision import DEFAULT_P
from kernelfeed.harness.child.tensors import dtype_named
from kernelfeed.harness.child.wire import Message

_MASKS = ("x_mask", "text_mask", "aspect_ratio_mask", "drop_mask", "attention_mask")
_SAYS_BINARY = ("binary", "{0, 1}", "0 or 1", "1.0 for valid", "0.0 for masked")
_DECAYS = {"A": (-1.0, -0.001), "A_log": (-5.0, -1.0), "g": (-5.0, 0.0)}
# Halfway between neighbouring magnitudes of fp4: 0, 0.5, 1, 1.5, 2, 3, 4 and 6.
_FP4_EDGES = (0.25, 0.75, 1.25, 1.75, 2.5, 3.5, 5.0)


@dataclass(frozen=True)
class _Draw:
    shape: list[int]
    dtype: torch.dtype
    generator: torch.Generator

    @property
    def device(self) -> torch.device:
        return self.generator.device

    def normal(self) -> torch.Tensor:
        return self.constant(0).normal_(generator=self.generator)

    def uniform(self, low: float, high: float) -> torch.Tensor:
        return self.constant(0).uniform_(low, high, generator=self.generator)

    def integers(self, low: int, high: int) -> torch.Tensor:
        return torch.randint(low, high, self.shape, generator=self.generator, device=self.device)

    def ones(self) -> torch.Tensor:
        return self.constant(1)

    def zeros(self) -> torch.Tensor:
        return self.constant(0)

    def constant(self, value: float) -> torch.Tensor:
        return torch.full(self.shape, value, dtype=torch.float32, device=self.device)


def draw(spec: Message, generator: torch.Generator, op_type: str | None) -> torch.Tensor:
    made = _Draw(spec["shape"] or [], dtype_named(spec["dtype"]), generator)
    return _random(made, spec["name"], spec["description"].lower(), op_type)


def kind(spec: Message) -> str | None:
    """`normal`, `ones` or `zeros`, if it is drawn so, and may therefore be probed."""
    if not spec["shape"] or (dtype := dtype_named(spec["dtype"])) not in DEFAULT_P:
        return None
    made = _Draw(spec["shape"], dtype, torch.Generator())
    make = _by_name(made, spec["name"], spec["description"].lower())
    return {made.normal: "normal", made.ones: "ones", made.zeros: "zeros"}.get(make)


def _random(draw: _Draw, name: str, description: str, op_type: str | None) -> torch.Tensor:
    dtype = draw.dtype
    if dtype == torch.bool:
        return draw.integers(0, 2).to(dtype)
    if not dtype.is_floating_point:
        span = torch.iinfo(dtype)
        return draw.integers(max(span.min, -1024), min(span.max + 1, 1024)).to(dtype)
    if dtype == torch.float4_e2m1fn_x2:
        return _packed_fp4(draw.normal())
    if dtype.itemsize == 1:
        return draw.normal().clamp_(-2, 2).to(dtype)
    if op_type == "sampling" and name == "probs":
        return draw.normal().softmax(-1).to(dtype)
    return _by_name(draw, name, description)().to(dtype)


def _by_name(draw: _Draw, name: str, description: str) -> Callable[[], torch.Tensor]:
    """The first rule that fits."""
    shape = draw.shape
    square = len(shape) > 1 and shape[-1] == shape[-2]
    says_causal = "attention mask" in description and "causal" in description
    says_binary = any(words in description for words in _SAYS_BINARY)
    says_softmax = "softmax" in description and "output" in description
    rules: list[tuple[object, Callable[[], torch.Tensor]]] = [
        (re.search(r"norm\d*_weight$", name), draw.ones),
        (re.search(r"norm\d*_bias$", name), draw.zeros),
        (
            square and (name in ("attention_mask", "causal_mask") or says_causal),
            lambda: draw.constant(
                max(torch.finfo(draw.dtype).min, torch.finfo(torch.float32).min)
            ).triu_(1),
        ),
        (name in _MASKS or (name.endswith("_mask") and says_binary), lambda: draw.integers(0, 2)),
        (name in ("cos", "cos_cached", "rope_cos"), lambda: _angles(draw).cos_()),
        (name in ("sin", "sin_cached", "rope_sin"), lambda: _angles(draw).sin_()),
        (re.search(r"(^|_)(r?std|var|variance)\d*$", name), lambda: draw.normal().abs_().add_(0.1)),
        (name in _DECAYS, lambda: draw.uniform(*_DECAYS[name])),
        # Summed as integers, since a GPU sums floats in no fixed order.
        (name == "A_cumsum", lambda: draw.integers(0, 10**6).cumsum(-1).float().mul_(-1e-7)),
        (
            name in ("attn_weights", "attention_weights", "routing_weights") or says_softmax,
            lambda: draw.normal().softmax(-1),
        ),
        (
            len(shape) > 1 and re.search(r"(^weight|_weights?|_projs?|_weight_matrix)\d*$", name),
            lambda: draw.normal().div_(math.sqrt(shape[-1])),
        ),
    ]
    return next((make for fits, make in rules if fits), draw.normal)


def _angles(draw: _Draw) -> torch.Tensor:
    return draw.normal().clamp_(-math.pi, math.pi)


def _packed_fp4(values: torch.Tensor) -> torch.Tensor:
    """Two to a byte, so the last dimension is halved."""
    edges = torch.tensor(_FP4_EDGES, dtype=values.dtype, device=values.device)
    codes = (torch.bucketize(values.abs(), edges) + 8 * (values < 0)).to(torch.uint8)
    return (codes[..., 0::2] | codes[..., 1::2] << 4).view(torch.float4_e2m1fn_x2)
