"""Inputs whose values are in safetensors files, which travel with a bundle by digest."""

import json
import math
from collections.abc import Mapping

from kernelfeed.text import clip

# For one bundle on this machine, and for one sent to a server, where each file is a row.
MAX_STORED_BYTES = 512 << 20
MAX_SENT_BYTES, MAX_SENT_FILE_BYTES = 32 << 20, 16 << 20

LFS_POINTER = b"version https://git-lfs"
_MAX_HEADER_BYTES = 1 << 20
# safetensors' name for each dtype, and its size in bits.
_DTYPES = {
    "float64": ("F64", 64),
    "float32": ("F32", 32),
    "float16": ("F16", 16),
    "bfloat16": ("BF16", 16),
    "float8_e4m3fn": ("F8_E4M3", 8),
    "float8_e5m2": ("F8_E5M2", 8),
    "float4_e2m1": ("F4", 4),
    "float4_e2m1fn_x2": ("F4", 4),
    "int64": ("I64", 64),
    "int32": ("I32", 32),
    "int16": ("I16", 16),
    "int8": ("I8", 8),
    "uint8": ("U8", 8),
    "bool": ("BOOL", 8),
}


def tensor_bytes(file: bytes, key: str, shape: list[int], dtype: str) -> memoryview:
    """The values of the tensor under `key`. Raises `ValueError` with a clause about the file.

    The header is read here because the servers, which have no numpy, must refuse a bad file too.
    """
    if file.startswith(LFS_POINTER):
        raise ValueError("is a Git LFS pointer, not the file itself. Run `git lfs pull`")
    start = 8 + int.from_bytes(file[:8], "little")
    try:
        header = json.loads(file[8:start]) if start <= _MAX_HEADER_BYTES else None
    except (ValueError, RecursionError):
        header = None
    if not isinstance(header, Mapping):
        raise ValueError("is not a safetensors file")
    if key not in header:
        keys = clip(", ".join(name for name in header if name != "__metadata__"), 100)
        raise ValueError(f"has no tensor called {clip(key, 80)!r}, only {keys or 'none'}")
    wanted, bits = _DTYPES[dtype]
    match header[key]:
        case {"dtype": found, "shape": sizes} if (found, sizes) != (wanted, shape):
            has = clip(f"{found} {sizes}", 100)
            raise ValueError(f"holds {has}, where the definition says {wanted} {shape}")
        case {"dtype": _, "shape": _, "data_offsets": [int(first), int(last)]} if first >= 0:
            values = memoryview(file)[start + first : start + last]
            if len(values) * 8 == math.prod(shape) * bits:
                return values
    raise ValueError("is cut off or damaged")
