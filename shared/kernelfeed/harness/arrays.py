"""Outputs as they arrive: raw bytes, read as numbers a piece at a time and without torch."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Any

import ml_dtypes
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
    values: NDArray[Any]
    if dtype == _FP4:
        packed = np.frombuffer(data, np.uint8)
        values = np.stack([packed & 15, packed >> 4], axis=1).ravel().view(ml_dtypes.float4_e2m1fn)
    else:
        values = np.frombuffer(
            data, np.uint8 if dtype == "bool" else getattr(ml_dtypes, dtype, dtype)
        )
    return values.astype(np.float32) if "float" in dtype and values.itemsize < 4 else values
