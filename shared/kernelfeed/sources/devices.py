"""The environment of a source that records only the name that CUDA gives a device."""

from functools import cache

from kernelfeed.manifests import ExecutionEnvironment, Sealed, make, names, present

# Product, architecture and form factor, as KernelIndex has them. They feed digests.
DEVICES = {
    "NVIDIA A100-SXM4-80GB": ("NVIDIA A100", "sm_80", "SXM4-80GB"),
    "NVIDIA H100 80GB HBM3": ("NVIDIA H100", "sm_90", "80GB HBM3"),
    "NVIDIA H100 PCIe": ("NVIDIA H100", "sm_90", "PCIe"),
    "NVIDIA B200": ("NVIDIA B200", "sm_100", None),
    "NVIDIA GeForce RTX 3090": ("NVIDIA GeForce RTX 3090", "sm_86", None),
    "NVIDIA GeForce RTX 4090": ("NVIDIA GeForce RTX 4090", "sm_89", None),
}


@cache
def environment_of(device: str) -> Sealed[ExecutionEnvironment]:
    product, architecture, form = DEVICES[device]
    hardware = present(vendor="nvidia", product=product, architecture=architecture, formFactor=form)
    return make(
        ExecutionEnvironment,
        {"name": names.kebab(device), "title": f"{device}, with unrecorded software"},
        {"hardware": hardware, "software": {}},
    )
