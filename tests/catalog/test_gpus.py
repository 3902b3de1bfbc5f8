"""One name means one set of GPUs: to routing, to lists, and to event filters."""

import pytest

from kernelfeed.catalog.gpus import hardware_slug, matches
from kernelfeed.reruns.routing import Machine, route_to, serves
from tests.support.imports import DEFINITION, SOLUTION, imported, save, trace

SXM, PCIE, A100 = "NVIDIA H100 80GB HBM3", "NVIDIA H100 PCIe", "NVIDIA A100-SXM4-40GB"
CPUS = ["AMD EPYC", "Intel(R) Xeon(R) CPU @ 2.20GHz", "aarch64 CPU 0xd4f"]
PRODUCTS = [SXM, PCIE, A100, "NVIDIA B200", "NVIDIA GB200", "AMD Instinct MI300X", *CPUS]
MEANINGS = {
    "H100": [SXM],
    "nvidia_h100": [SXM],
    SXM: [SXM],
    "h100 pcie": [PCIE],
    "A100": [A100],
    "b200": ["NVIDIA B200"],
    "MI300X": ["AMD Instinct MI300X"],
    "CPU": CPUS,
    "200": [],
    "%": [],
}


@pytest.mark.parametrize("name", MEANINGS)
def test_a_name_routes_to_the_products_that_it_matches(name):
    assert [product for product in PRODUCTS if matches(name, product)] == MEANINGS[name]
    machines = {p: Machine(hardware_slug(p), gpu=p not in CPUS) for p in PRODUCTS}
    serving = [p for p, machine in machines.items() if serves(machine, route_to(name))]
    assert serving == MEANINGS[name]


def test_a_processor_of_an_unknown_name_is_told_by_its_architecture():
    assert matches("cpu", "POWER9", "ppc64le")
    assert not matches("cpu", "NVIDIA H100 Tensor Core GPU", "sm_90")


def test_a_variant_counts_where_it_is_asked_for():
    assert matches("a100 40gb", A100)
    assert not matches("a100 80gb", A100)


async def test_lists_and_event_filters_find_the_same_products(system, tmp_path):
    traces = [trace(environment={"hardware": product}) for product in PRODUCTS]
    await imported(save(tmp_path / "all.jsonl", DEFINITION, SOLUTION, *traces))
    for name, expected in (MEANINGS | {"a100 80gb": [], "a100 40gb": [A100]}).items():
        events = await system.items("/events", type="run.published", gpu=name)
        assert sorted(event["data"]["run"]["gpu"] for event in events) == expected, name
        assert sorted(run["gpu"] for run in await system.runs(gpu=name)) == expected, name
