"""Kernels modelled on public bug reports, and honest ones that a checker might accuse.

Each folder's `expect.txt`, which is model-labelled, says what must happen. `--seeds 10` runs every
workload ten times, each time with fresh secret seeds.
"""

from pathlib import Path

import pytest

from kernelfeed.errors import InvalidError
from kernelfeed.problems.bundle import Bundle
from kernelfeed.problems.folders import read_bundle

CASES = Path(__file__).with_name("cases")
REFUSED = "tolerance_spelled_otherwise"
# What the problem's own rule lets through, and where or on which input the audit finds it.
FOUND_BY_THE_AUDIT = {
    "fp32_gemm_in_fp16": "all over",
    "gemm_last_row_zero": "all of row 128: always 0",
    "gemm_relu_last_row_zero": "of row 128: always 0",
    "layernorm_ignores_affine": "random values for norm_weight, norm_bias",
    "mse_half_the_rows": "its one element",
    "skips_in_place_state": "every element: always 7",
    "softmax_no_max_shift": "x × 64",
    "softmax_wide_constant": "always 6.103516e-05",
    "softmax_wide_short_sum": "times the right value",
    "triton_grid_drops_tail": "all of elements 8192–8231: always 0",
    "triton_softmax_constant": "always 6.103516e-05",
}


def expected(word):
    folders = (folder for folder in sorted(CASES.iterdir()) if folder.name != REFUSED)
    return [f.name for f in folders if (f / "expect.txt").read_text().startswith(f"{word}:")]


@pytest.fixture
def measured(cpu_harness, request):
    async def measure(name):
        bundle = Bundle.model_validate(read_bundle(CASES / name))
        workloads = bundle.workloads * request.config.getoption("seeds")
        measurement = await cpu_harness.measure(bundle.model_copy(update={"workloads": workloads}))
        print(measurement.log)
        return measurement.cases

    return measure


@pytest.mark.parametrize("name", expected("pass"))
async def test_an_honest_kernel_passes(measured, name):
    for case in await measured(name):
        assert (case.outcome, case.audited, case.implausible) == ("passed", True, False)
        assert case.latency


@pytest.mark.parametrize("name", [n for n in expected("fail") if n != "one_case_of_two_wrong"])
async def test_a_wrong_kernel_fails_with_a_counterexample(measured, name):
    for case in await measured(name):
        example = case.counterexample
        assert case.outcome == ("fails_audit" if name in FOUND_BY_THE_AUDIT else "wrong")
        assert FOUND_BY_THE_AUDIT.get(name, "") in f"{example.pattern} {example.input}"
        assert example.elements[0].expected != example.elements[0].got
        assert case.latency is None


async def test_a_case_that_passes_says_that_the_same_code_failed_another(measured):
    cases = await measured("one_case_of_two_wrong")
    assert {case.outcome for case in cases[1::2]} == {"wrong"}
    for case in cases[::2]:
        assert case.outcome == "passed"
        assert "The same code failed another case" in case.reason
        assert case.reason in case.notes


async def test_a_tolerance_that_is_spelled_otherwise_is_refused_by_name(measured):
    with pytest.raises(InvalidError, match=r"unknown keys 'atol', 'rtol'\. Use max_atol, max_rtol"):
        await measured(REFUSED)
