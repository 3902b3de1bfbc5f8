from contextlib import ExitStack
from uuid import uuid4

import pytest

from kernelfeed.catalog.gpus import hardware_slug, same_product
from kernelfeed.errors import ConflictError
from kernelfeed.reruns.routing import Machine, route_to, serves
from kernelfeed_worker.app import reserved


@pytest.mark.parametrize(
    ("asked", "product", "served"),
    [
        ("b200", "NVIDIA B200", True),
        ("NVIDIA_B200", "NVIDIA B200", True),
        ("B200", "NVIDIA GB200", False),
        ("H100", "NVIDIA H100 80GB HBM3", True),
        ("H100", "NVIDIA H100 PCIe", False),
        ("L4", "NVIDIA L4", True),
        ("L4", "NVIDIA L40", False),
        ("A4000", "NVIDIA RTX A4000", True),
        ("4000", "NVIDIA RTX A4000", False),
        ("gpu", "NVIDIA L4", True),
        ("gpu", "AMD EPYC", False),
        ("CPU", "AMD EPYC", True),
        ("cpu", "NVIDIA L4", False),
        (None, "AMD EPYC", True),
    ],
)
def test_a_rerun_goes_only_to_the_hardware_that_it_names(asked, product, served):
    machine = Machine(hardware_slug(product), gpu="NVIDIA" in product)
    assert serves(machine, route_to(asked)) is served


def test_a_claim_that_names_a_variant_needs_that_variant():
    assert same_product("NVIDIA A100", "NVIDIA A100-SXM4-80GB")
    assert same_product("NVIDIA A100-SXM4-80GB", "NVIDIA A100-SXM4-80GB")
    assert not same_product("NVIDIA A100-SXM4-40GB", "NVIDIA A100-SXM4-80GB")
    assert not same_product("NVIDIA H100", "NVIDIA H100 PCIe")


def test_a_gpu_has_one_worker_and_a_cpu_any_number():
    first, second = f"GPU-{uuid4()}", f"GPU-{uuid4()}"
    with ExitStack() as held:
        for gpu in (first, second, None, None):
            held.enter_context(reserved(gpu))
        with pytest.raises(ConflictError, match=second), reserved(second):
            pass
    with reserved(second):
        pass
