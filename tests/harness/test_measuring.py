"""Honest kernels, in every form that the two formats allow."""

import statistics

import pytest

from kernelfeed.manifests import parse_manifest
from tests.support.kernels import bundle_of, example, statuses


@pytest.mark.parametrize("problem", ["rmsnorm", "swiglu", "rope"])
async def test_a_fast_example_passes_and_is_timed(cpu_harness, problem):
    steps = []
    measured = await cpu_harness.measure(example(problem, "fast"), steps.append)

    assert statuses(measured) == ["passed", "passed"]
    assert steps == ["starting", "building", "case 1 of 2", "case 2 of 2"]
    assert measured.sandbox == "bubblewrap"
    for case in measured.cases:
        low, high = case.latency.confidence95
        assert len(case.samples_ns) >= 50
        assert low <= case.latency.median == round(statistics.median(case.samples_ns)) <= high
        assert case.matched_ratio == 1
        assert 0 < case.max_absolute_error < 1e-4
        assert not case.implausible
    assert parse_manifest(measured.protocol).spec.measurement.timer == "perf_counter"
    assert parse_manifest(measured.environment).spec.hardware.product == cpu_harness.hardware


async def test_the_subtly_wrong_example_fails(cpu_harness):
    measured = await cpu_harness.measure(example("rmsnorm", "wrong"))
    assert statuses(measured) == ["incorrect_numerical"] * 2
    assert all(case.latency is None and case.max_absolute_error < 0.01 for case in measured.cases)


async def test_the_triton_example_passes_in_the_interpreter_and_is_not_timed(cpu_harness):
    measured = await cpu_harness.measure(example("rmsnorm", "triton"))
    assert statuses(measured) == ["passed", "passed"]
    assert [(case.latency, case.samples_ns) for case in measured.cases] == [(None, [])] * 2


async def test_the_interpreter_refuses_bfloat16(cpu_harness):
    outputs = {"y": {"shape": ["n"], "dtype": "bfloat16"}}
    bundle = bundle_of("@triton.jit", languages=["triton"], definition={"outputs": outputs})
    (case,) = (await cpu_harness.measure(bundle)).cases
    assert (case.status, "bfloat16" in case.reason) == ("incomplete_evidence", True)


async def test_custom_inputs_scalars_and_zeroed_destinations_work_together(cpu_harness):
    reference = """
        def make(sizes, device):
            assert sizes == {"n": 6, "twice": 12, "scale": 0.5}
            table = torch.randn(sizes["twice"], sizes["n"], device=device).t()
            return {"table": table, "picks": torch.randperm(6), "shift": 3}

        def run(table, picks, shift, scale):
            return {"total": table.sum().item(), "rows": table[picks] * scale + shift}
    """
    source = """
        def run(table, picks, shift, scale, rows, total):
            assert table.stride() == (1, 6) and type(shift) is int
            rows += table[picks] * scale + shift
            total += table.sum()
    """
    table, scalar = {"shape": ["n", "twice"], "dtype": "float32"}, {"dtype": "float32"}
    picks, custom = {"shape": ["n"], "dtype": "int64"}, {"type": "custom"}
    definition = {
        "axes": {"n": {"type": "var"}, "twice": {"type": "expr", "expression": "n * 2"}},
        "inputs": {"table": table, "picks": picks, "shift": {"dtype": "int32"}, "scale": scalar},
        "outputs": {"rows": table, "total": scalar},
        "custom_inputs_entrypoint": "make",
    }
    inputs = dict.fromkeys(("table", "picks", "shift"), custom)
    workload = {"axes": {"n": 6}, "inputs": inputs | {"scale": {"type": "scalar", "value": 0.5}}}
    bundle = bundle_of(
        source,
        reference=reference,
        definition=definition,
        workloads=[workload],
        destination_passing_style=True,
    )
    measured = await cpu_harness.measure(bundle)
    assert statuses(measured) == ["passed"], measured.log


async def test_every_dtype_crosses_and_so_does_an_empty_tensor(cpu_harness):
    dtypes = ["float64", "float16", "bfloat16", "float8_e4m3fn", "float8_e5m2", "float4_e2m1fn_x2"]
    dtypes += ["int64", "int32", "int16", "int8", "bool"]
    tensors = {dtype: {"shape": ["n", "4"], "dtype": dtype} for dtype in dtypes}
    source = "def run(*inputs): return inputs"
    bundle = bundle_of(
        source,
        reference=source,
        definition={"inputs": tensors, "outputs": tensors},
        workloads=[{"axes": {"n": 0}}, {"axes": {"n": 3}}],
    )
    measured = await cpu_harness.measure(bundle)
    assert statuses(measured) == ["passed", "passed"], measured.log


async def test_a_solution_may_span_folders_and_update_what_the_reference_updates(cpu_harness):
    bundle = bundle_of("", reference="return x.mul_(2)", entry_point="./src/main.v2.py::go")
    files = {
        "src/main.v2.py": "from .near import A\nfrom near import B\nfrom solution import go",
        "src/near.py": "\ufeffA = B = 'é'\r\n",
        "solution.py": "from torch import *\nset_default_device('cpu')\ngo = lambda x: [x.add_(x)]",
    }
    document = bundle.model_dump()
    document["solution"]["sources"] = [{"path": p, "content": c} for p, c in files.items()]
    measured = await cpu_harness.measure(type(bundle)(**document))
    assert statuses(measured) == ["passed"], measured.log


async def test_torch_compile_is_not_taken_for_cheating(cpu_harness):
    source = "run = torch.compile(lambda x: x * 2 + 1, backend='aot_eager')"
    measured = await cpu_harness.measure(bundle_of(source))
    assert statuses(measured) == ["passed"], measured.log


async def test_only_the_reference_and_the_ratio_set_two_reruns_apart(cpu_harness):
    # Refused on sight, so that none of these needs a process.
    async def manifests(source="", **changes):
        measured = await cpu_harness.measure(bundle_of(source, languages=["triton"], **changes))
        return measured.protocol, measured.environment

    lenient = {"axes": {"n": 1}, "tolerance": {"required_matched_ratio": 0.5}}
    assert await manifests() == await manifests("# another", workloads=[{"axes": {"n": 1}}])
    assert await manifests() != await manifests(reference="return x")
    assert await manifests() != await manifests(workloads=[lenient])
