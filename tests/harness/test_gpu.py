"""The device tests, which `make test-gpu` runs."""

from dataclasses import replace

import pytest

from kernelfeed.errors import KernelfeedError
from kernelfeed.harness.sandbox import driver
from kernelfeed.manifests import parse_manifest
from tests.support.kernels import bundle_of, example, open_harness, statuses

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.timeout(900),
    pytest.mark.skipif(not driver.devices(), reason="needs an NVIDIA GPU"),
]


@pytest.fixture(scope="module")
def gpu_harness(bubblewrap):
    try:
        return open_harness("cuda")
    except KernelfeedError as error:
        if "a build without CUDA" in str(error):
            pytest.skip("needs a CUDA build of torch")
        raise


@pytest.fixture(params=["cupti", "cuda_events"])
def each_timer(gpu_harness, request):
    machine = gpu_harness.machine
    if request.param == "cupti" and machine.no_cupti:
        pytest.skip(f"needs CUPTI ({machine.no_cupti})")
    return replace(gpu_harness, machine=machine.model_copy(update={"timer": request.param}))


@pytest.mark.parametrize(
    "name", ["rmsnorm/fast", "swiglu/fast", "rope/fast", "rmsnorm/triton", "rmsnorm/cuda"]
)
async def test_an_example_passes_and_is_timed(gpu_harness, name):
    if name.endswith("cuda") and not gpu_harness.machine.nvcc:
        pytest.skip("needs nvcc")
    measured = await gpu_harness.measure(example(*name.split("/")))
    assert statuses(measured) == ["passed", "passed"], measured.log
    assert all(len(case.samples_ns) >= 50 and not case.implausible for case in measured.cases)


async def test_the_wrong_example_fails(gpu_harness):
    measured = await gpu_harness.measure(example("rmsnorm", "wrong"))
    assert statuses(measured) == ["incorrect_numerical"] * 2, measured.log


async def test_the_environment_comes_from_the_driver(gpu_harness):
    measured = await gpu_harness.measure(bundle_of("def run(x): return x * 2 + 1"))
    spec = parse_manifest(measured.environment).spec
    assert (spec.hardware.vendor, spec.hardware.architecture[:3]) == ("nvidia", "sm_")
    assert spec.software.driver
    assert " MHz" in measured.log
    assert ("launched" in measured.log) == (gpu_harness.machine.timer == "cupti")


async def test_work_on_another_stream_is_timed(each_timer):
    source = """
        side = torch.cuda.Stream()
        def run(x):
            with torch.cuda.stream(side):
                torch.cuda._sleep(10_000_000)
                return x * 2 + 1
    """
    measured = await each_timer.measure(bundle_of(source))
    assert statuses(measured) == ["passed"], measured.log
    # A floor, not a speed: ten million cycles take 2 ms even at 5 GHz.
    assert measured.cases[0].latency.minimum > 2_000_000


async def test_a_fault_on_the_device_is_a_result_and_the_next_job_runs(gpu_harness):
    source = "def run(x): return x[torch.full(x.shape, 10**9, device=x.device)]"
    faulty = bundle_of(source, workloads=[{"axes": {"n": n}} for n in (8, 16)])
    assert statuses(await gpu_harness.measure(faulty)) == ["runtime_error", "incomplete_evidence"]
    assert statuses(await gpu_harness.measure(example("swiglu", "fast"))) == ["passed"] * 2
