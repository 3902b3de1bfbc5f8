"""Outputs as they arrive: raw bytes, read as numbers a piece at a time and without torch."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any

import numpy as np
import safetensors
from numpy.typing import NDArray
from pydantic import BaseModel, Field

from kernelfeed.problems.runnable import ELEMENT_BYTES, MAX_CASE_BYTES, MAX_DIMENSIONS

_PIECE = 1 << 20
_FP4 = "float4_e2m1fn_x2"


class Layout(BaseModel, frozen=True):
    dtype: Annotated[str, Field(max_length=30)]
    shape: Annotated[
        tuple[Annotated[int, Field(ge=0, le=MAX_CASE_BYTES)], ...], Field(max_length=MAX_DIMENSIONS)
    ]

    @property
    def size_in_bytes(self) -> int:
        return math.prod(self.shape) * ELEMENT_BYTES[self.dtype]


@dataclass(frozen=True)
class Array:
    layout: Layout
    data: bytes

    def pieces(self) -> Iterator[NDArray[Any]]:
        """Its values in order, as integers or as floats of at least 32 bits."""
        dtype = self.layout.dtype
        step = _PIECE * ELEMENT_BYTES[dtype]
        for start in range(0, len(self.data), step):
            yield _decode(memoryview(self.data)[start : start + step], dtype)


def read_arrays(layouts: dict[str, Layout], payload: bytes) -> dict[str, Array]:
    """Raises `ValueError` unless the payload holds exactly what the layouts describe."""
    try:
        raw = {name: part["data"] for name, part in safetensors.deserialize(payload)}  # type: ignore[no-untyped-call]
    except safetensors.SafetensorError as error:
        raise ValueError(str(error)) from None
    for name, layout in layouts.items():
        if layout.dtype not in ELEMENT_BYTES:
            raise ValueError(f"the output {name} is {layout.dtype}, which cannot be compared")
        if name not in raw or len(raw[name]) != layout.size_in_bytes:
            raise ValueError(f"the output {name} did not arrive whole")
    return {name: Array(layout, raw[name]) for name, layout in layouts.items()}


def _decode(data: memoryview, dtype: str) -> NDArray[Any]:
    if dtype == "bfloat16":
        return (np.frombuffer(data, np.uint16).astype(np.uint32) << 16).view(np.float32)
    if dtype.startswith("float8"):
        return _small_floats(dtype)[np.frombuffer(data, np.uint8)]
    if dtype == _FP4:
        packed = np.frombuffer(data, np.uint8)
        return _small_floats(dtype)[np.stack([packed & 15, packed >> 4], axis=1).ravel()]
    values = np.frombuffer(data, np.uint8 if dtype == "bool" else dtype)
    return values.astype(np.float32) if dtype == "float16" else values


@cache
def _small_floats(dtype: str) -> NDArray[np.float32]:
    """The value of each bit pattern."""
    if dtype == "float8_e5m2":
        return (np.arange(256, dtype=np.uint16) << 8).view(np.float16).astype(np.float32)
    exponent_bits, fraction_bits = (2, 1) if dtype == _FP4 else (4, 3)
    exponent, fraction = np.divmod(
        np.arange(1 << exponent_bits + fraction_bits), 1 << fraction_bits
    )
    bias = (1 << exponent_bits - 1) - 1
    values = ((exponent > 0) + fraction / (1 << fraction_bits)) * 2.0 ** (
        np.maximum(exponent, 1) - bias
    )
    if dtype != _FP4:
        values[-1] = np.nan
    return np.concatenate([values, -values]).astype(np.float32)
