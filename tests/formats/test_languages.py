"""How far each language gets without a GPU, and whose fault a failure is."""

import importlib.util
from dataclasses import replace
from pathlib import Path

import pytest

from kernelfeed.harness.measurement import Checks
from kernelfeed.harness.sandbox import mounts
from kernelfeed.problems.languages import PACKAGES
from kernelfeed.reruns.routing import Machine, with_needs
from tests.support.kernels import bundle_of
from tests.support.problems import write
from tests.support.reruns import HONEST, bundle_json
from tests.support.waiting import until

torch = pytest.importorskip("torch")

from kernelfeed.harness.child import blame  # noqa: E402

needs_nvcc = pytest.mark.skipif(mounts.cuda_home() is None, reason="needs nvcc")
AUTOTUNED = """
    import triton, triton.language as tl

    @triton.autotune([triton.Config({"BLOCK": size}) for size in (1024, 2048)], key=[])
    @triton.jit
    def affine(x, y, BLOCK: tl.constexpr):
        at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
        tl.store(y + at, tl.load(x + at) * 2 + 1)

    def run(x):
        y = torch.empty_like(x)
        affine[lambda meta: (len(x) // meta["BLOCK"],)](x, y)
        return y
"""
HELION = """
    import helion, helion.language as hl

    @helion.kernel()
    def run(x):
        y = torch.empty_like(x)
        for tile in hl.tile(x.size()):
            y[tile] = x[tile] * 2 + %d
        return y
"""
INLINE_CUDA = """
    from torch.utils.cpp_extension import load_inline
    load_inline("mine", "", "__global__ void k() { %s; }", no_implicit_headers=True,
                extra_cuda_cflags=["-O2", "-std=c++17"], extra_ldflags=["-lcuda"])
"""


async def check(harness, source, **spec):
    measured = await harness.measure(bundle_of(source, **spec), checks=Checks(timed=False))
    return measured.cases[0]


@pytest.mark.parametrize("name", [name for name, each in PACKAGES.items() if each.module])
async def test_a_missing_package_is_not_judged_and_comes_with_its_command(cpu_harness, name):
    bare = replace(cpu_harness, machine=cpu_harness.machine.model_copy(update={"installed": []}))
    case = await check(bare, f"import {PACKAGES[name].module}\n{HONEST}")
    assert case.outcome == "not_judged"
    assert f"`{PACKAGES[name].install}`" in case.reason


async def test_triton_that_is_declared_as_pytorch_is_interpreted_and_never_timed(cpu_harness):
    (case,) = (await cpu_harness.measure(bundle_of(AUTOTUNED))).cases
    assert (case.outcome, case.latency) == ("passed", None), case.reason


@pytest.mark.skipif(importlib.util.find_spec("helion") is None, reason="needs Helion")
@pytest.mark.parametrize(("added", "outcome"), [(1, "passed"), (2, "wrong")])
async def test_helion_is_checked_in_its_interpreter(cpu_harness, added, outcome):
    case = await check(cpu_harness, HELION % added)
    assert case.outcome == outcome, case.reason


@needs_nvcc
@pytest.mark.parametrize(
    ("body", "outcome", "words"),
    [
        ("", "not_judged", "compiles for sm_90 and links"),
        ("slip()", "error", '"slip" is undefined'),
    ],
)
async def test_inline_cuda_is_built_with_its_own_flags(cpu_harness, body, outcome, words):
    case = await check(cpu_harness, INLINE_CUDA % body)
    assert case.outcome == outcome, case.reason
    assert words in case.reason


@pytest.mark.parametrize(("name", "outcome"), [("newer_than_ours", "not_judged"), ("lod", "error")])
async def test_a_name_that_our_triton_lacks_is_told_from_a_slip(cpu_harness, name, outcome):
    case = await check(cpu_harness, AUTOTUNED.replace("tl.load", f"tl.{name}"))
    assert case.outcome == outcome, case.reason


async def test_a_solution_that_asks_for_a_gpu_is_not_in_error(cpu_harness):
    case = await check(cpu_harness, "def run(x):\n    assert x.is_cuda")
    assert case.outcome == "not_judged"
    assert "needs a GPU" in case.reason


@pytest.mark.parametrize(
    ("code", "is_ours"),
    [
        ("import no_such_package", True),
        ("from torch.nn.functional import newer_than_ours", True),
        ("torch.newer_than_ours()", True),
        ("torch.zeros(1).cuda()", not torch.cuda.is_available()),
        ("torch.sofmax()", False),
        ("torch.zeros(2) @ torch.zeros(3)", False),
        ("undefined", False),
        ("assert 1 == 2", False),
    ],
)
def test_whose_fault_an_exception_is(code, is_ours):
    try:
        exec(code, {"torch": torch})
    except Exception as error:
        assert bool(blame.of_exception(error, on_cpu=True)) == is_ours  # noqa: PT017
    else:
        assert not is_ours


def test_a_package_that_cannot_be_imported_is_not_the_solutions_fault(tmp_path, monkeypatch):
    write(tmp_path, {"site-packages/broken.py": "raise ValueError", "mine.py": "raise ValueError"})
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.syspath_prepend(tmp_path / "site-packages")
    blamed = {}
    for name in ("broken", "mine"):
        with pytest.raises(ValueError) as raised:  # noqa: PT011
            importlib.import_module(name)
        blamed[name] = blame.of_exception(raised.value, on_cpu=False)
    assert "broken cannot be imported" in str(blamed["broken"])
    assert blamed["mine"] is None


@pytest.mark.parametrize(
    ("said", "status", "words"),
    [
        ('k.cu(3): error: identifier "slip" is undefined', "compile_error", "k.cu(3)"),
        ("k.cpp:1:10: fatal error: mine.h: No such file", "compile_error", "mine.h"),
        ("k.cpp:1:10: fatal error: curand.h: No such file", "incomplete_evidence", "nvidia-curand"),
        ("ld: cannot find -lcudnn: No such file", "incomplete_evidence", "nvidia-cudnn-cu13"),
        ('k.cu(3): error: namespace "cub" has no member "Sum"', "incomplete_evidence", "may with"),
        ("nvcc fatal : Unsupported gpu architecture 'sm_70'", "incomplete_evidence", "may with"),
        (f"{Path(torch.__file__).parent}/include/a.h:5:2: error: x", "incomplete_evidence", "may"),
    ],
)
def test_whose_fault_a_failed_build_is(said, status, words):
    error = blame.of_build(f"In file included from here:\n{said}\n")
    assert error.status == status
    assert words in str(error)


def test_a_job_waits_for_the_best_worker_that_is_attached():
    bare, cpu = Machine("b200", gpu=True), Machine("epyc", gpu=False, installed=("helion",))
    full, needs = Machine("h100", gpu=True, installed=("helion",)), ["gpu", "helion"]
    assert with_needs("any", needs, [bare, cpu, full]) == "any+gpu+helion"
    assert with_needs("any", needs, [bare, cpu]) == "any+helion"
    assert with_needs("b200", needs, [bare, cpu, full]) == "b200"


async def test_a_job_goes_to_the_worker_that_has_its_packages(reruns, replaying):
    bare, full = replaying(), replaying(held=True)
    bare.installed, full.installed = [], ["helion"]
    for harness in (full, bare):
        await reruns.start_worker(harness)

    async def both_are_attached():
        return len((await reruns.system.get("/status"))["workers"]) == 2

    await until(both_are_attached)
    first, second = [
        await reruns.ask(bundle=bundle_json(f"import helion  # {n}\n{HONEST}")) for n in range(2)
    ]
    await reruns.until(first, progress="At the gate")
    await reruns.until(await reruns.ask(bundle=bundle_json()), state="finished")
    assert (await reruns.get(second))["state"] == "queued"
    full.gate.set()
    await reruns.until(second, state="finished")
    assert (len(bare.started), len(full.started)) == (1, 2)
