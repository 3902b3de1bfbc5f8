"""All of the CUDA path that needs no device. tests/harness/test_gpu.py has the rest."""

import os

import pytest

from kernelfeed.errors import KernelfeedError
from kernelfeed.harness.child.wire import KernelError
from kernelfeed.harness.doctor import findings_of
from kernelfeed.harness.sandbox import driver, mounts
from kernelfeed.manifests import parse_manifest
from kernelfeed.problems.bundle import Bundle
from tests.support.kernels import bundle_of, example, statuses
from tests.support.programs import run_program

pytest.importorskip("torch")

from kernelfeed.harness import manifests, nvml, timing
from kernelfeed.harness.child import build
from kernelfeed.harness.child.timers import Activity, span
from kernelfeed.harness.machine import Gpu, check_shareable

needs_nvcc = pytest.mark.skipif(mounts.cuda_home() is None, reason="needs nvcc")


@pytest.fixture
def h100(cpu_harness):
    """Facts of the kind that the probe and NVML give."""
    gpu = Gpu(
        name="NVIDIA H100",
        uuid="GPU-1",
        architecture="sm_90",
        memory_bytes=80 << 30,
        l2_bytes=50 << 20,
    )
    facts = nvml.DriverFacts(
        version="580.65", ecc_enabled=True, power_limit_watts=700, bytes_per_ns=3352
    )
    changes = {"device": "cuda:0", "timer": "cupti", "gpu": gpu, "driver": facts}
    return cpu_harness.machine.model_copy(update=changes)


@needs_nvcc
async def test_the_cuda_example_compiles_and_is_not_called_a_scrape(cpu_harness):
    measured = await cpu_harness.measure(example("rmsnorm", "cuda"))
    assert statuses(measured) == ["incomplete_evidence"] * 2
    assert "compiles for sm_90" in measured.cases[0].reason


@needs_nvcc
async def test_cuda_that_does_not_build_names_the_line(cpu_harness):
    document = example("rmsnorm", "cuda").model_dump()
    document["solution"]["spec"]["target_hardware"] = ["B200"]
    document["solution"]["sources"][-1]["content"] = "__global__ void broken() { undeclared(); }"
    measured = await cpu_harness.measure(Bundle(**document))
    assert statuses(measured) == ["compile_error"] * 2
    assert "rmsnorm.cu(1): error" in measured.cases[0].reason
    assert "code=sm_100a" in measured.log


@needs_nvcc
@pytest.mark.slow
def test_a_torch_binding_is_built_linked_and_loaded(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{mounts.cuda_home()}/bin:{os.environ['PATH']}")
    folder = tmp_path / "solution"
    folder.mkdir()
    (folder / "kernel.cu").write_text("__global__ void idle() {}\nint answer() { return DEVICE; }")
    (folder / "main.cpp").write_text(
        "#include <pybind11/pybind11.h>\n#include <c10/core/Device.h>\nint answer();\n"
        "PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {\n"
        '  m.def("run", [] { return answer() + HOST + c10::Device("cuda:1").index(); });\n}'
    )
    options = {"cuda_cflags": ["-DDEVICE=40 -lineinfo"], "cflags": ["-DHOST=1", "-O0"]}
    spec = {"compile_options": options | {"ld_flags": ["-lm", "-Wl,--as-needed"]}}
    monkeypatch.chdir(tmp_path)
    assert build.build_and_load(folder, spec, "sm_80").run() == 42


def test_a_call_lasts_from_its_first_start_to_its_last_end_on_any_stream():
    main, side, lost = Activity("a", 100, 150), Activity("b", 120, 900), Activity("c", 0, 0)
    assert span([side, main, lost]) == 800
    with pytest.raises(KernelError, match="no work on the GPU"):
        span([lost])


def test_a_gpus_manifests_are_valid_and_name_no_single_card(h100):
    environment = manifests.environment(h100)
    spec = parse_manifest(environment).spec
    assert (spec.hardware.architecture, spec.software.driver) == ("sm_90", "580.65")
    assert spec.settings.power_limit_watts == 700
    assert "GPU-1" not in str(environment)

    events = h100.model_copy(update={"timer": "cuda_events"})
    specs = [
        parse_manifest(manifests.protocol(m, example("rope", "fast"))).spec for m in (h100, events)
    ]
    assert [spec.measurement.timer for spec in specs] == ["cupti", "cuda_events"]


def test_what_nvml_will_not_say_is_absent():
    assert nvml.driver_facts("GPU-none-such") == nvml.DriverFacts()
    assert nvml.core_clock("GPU-none-such") is None


def test_a_gpu_time_is_impossible_below_what_its_bus_allows(h100):
    gigabyte = 10**9
    assert timing.is_implausible(500_000, gigabyte, gigabyte, h100)
    assert not timing.is_implausible(600_000, gigabyte, gigabyte, h100)
    assert not timing.is_implausible(2_000, 60 * gigabyte, 4096, h100), "a gather"


def test_doctor_says_how_to_get_cupti(h100):
    machine = h100.model_copy(update={"timer": "cuda_events", "no_cupti": "ModuleNotFoundError"})
    (timer,) = (f for f in findings_of(machine, has_gpu=True) if f.subject == "timer")
    assert (timer.state, "cupti-python" in timer.remedy) == ("limited", True)


def test_a_gpu_that_admits_one_process_is_refused_with_the_remedy(h100):
    check_shareable(h100)
    exclusive = h100.model_copy(update={"driver": nvml.DriverFacts(exclusive=True)})
    with pytest.raises(KernelfeedError, match="compute-mode=DEFAULT"):
        check_shareable(exclusive)


def test_the_driver_is_started_outside_and_mounted_wherever_it_is(tmp_path, monkeypatch):
    source = (
        f'#include <fcntl.h>\nint cuInit(int flags) {{ return creat("{tmp_path}/uvm", 0600); }}'
    )
    run_program(
        "gcc", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "libcuda.so.1", input=source
    )
    with monkeypatch.context() as patch:
        patch.setenv("LD_LIBRARY_PATH", str(tmp_path))
        found = driver.start.__wrapped__()
    assert (tmp_path / "uvm").exists()
    monkeypatch.setattr(driver, "start", lambda: found)
    assert tmp_path in mounts.readable(gpu=True)
    assert tmp_path not in mounts.readable(gpu=False)


async def test_cases_after_one_that_broke_the_device_are_not_called_failures(cpu_harness):
    source = """
        def fault(*_):
            raise RuntimeError("an illegal memory access was encountered")
        def run(x):
            torch.cuda.is_initialized, torch.cuda.synchronize = lambda: True, fault
            fault()
    """
    measured = await cpu_harness.measure(
        bundle_of(source, workloads=[{"axes": {"n": n}} for n in (8, 16)])
    )
    assert statuses(measured) == ["runtime_error", "incomplete_evidence"]
    assert "illegal memory access" in measured.cases[0].reason
