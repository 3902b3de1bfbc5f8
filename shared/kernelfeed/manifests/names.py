"""Sources' spellings of names, dtypes and hardware, as manifests write them.

These feed digests, so a change here breaks every citation.
"""

import re
from typing import NamedTuple

_DTYPES = {
    "bfloat16": "bf16",
    "float16": "fp16",
    "half": "fp16",
    "float32": "fp32",
    "float": "fp32",
    "float64": "fp64",
    "double": "fp64",
    "float8_e4m3fn": "fp8_e4m3",
    "float8_e4m3": "fp8_e4m3",
    "float8_e5m2": "fp8_e5m2",
    "float4_e2m1": "fp4_e2m1",
}
_KNOWN_GPUS = {
    "B200": ("NVIDIA B200", "sm_100"),
    "NVIDIA_B200": ("NVIDIA B200", "sm_100"),
    "GB200": ("NVIDIA GB200", "sm_100"),
    "H100": ("NVIDIA H100", "sm_90"),
    "NVIDIA_H100": ("NVIDIA H100", "sm_90"),
    "H200": ("NVIDIA H200", "sm_90"),
    "A100": ("NVIDIA A100", "sm_80"),
}
_OTHER_VENDORS = {
    "amd": re.compile(r"\b(amd|radeon|instinct|epyc|ryzen|mi\d{2,3}[a-z]?|gfx\w+)\b", re.I),
    "intel": re.compile(r"\b(intel|gaudi\d?|xeon|arc)\b", re.I),
    "apple": re.compile(r"\bapple\b", re.I),
    "unknown": re.compile(r"^(?!.*nvidia).*\b(cpu|tpu|npu|ascend|neoverse|graviton\d?)\b", re.I),
}


class Hardware(NamedTuple):
    vendor: str
    product: str
    architecture: str


def kebab(text: str) -> str:
    return re.sub("[^a-z0-9]+", "-", text.lower()).strip("-")[:100]


def token(text: str) -> str:
    return re.sub("[^a-z0-9_]", "_", text.lower())


def argument_name(text: str) -> str:
    name = token(text)
    return name if name[:1].isalpha() else f"x_{name}"


def dtype(text: str) -> str:
    return _DTYPES.get(text.lower()) or token(text)


def language(text: str) -> str:
    return "cuda" if text.lower() == "cuda_cpp" else token(text)


def hardware(name: str) -> Hardware:
    if name in _KNOWN_GPUS:
        return Hardware("nvidia", *_KNOWN_GPUS[name])
    product = name.replace("_", " ")
    vendor = next((v for v, words in _OTHER_VENDORS.items() if words.search(product)), "nvidia")
    return Hardware(vendor, product, "unknown")
