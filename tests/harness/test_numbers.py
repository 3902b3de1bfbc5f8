# ruff: noqa: E402
"""Inputs, decoding, comparison and statistics, without a sandbox."""

import json
import math

import pytest

from kernelfeed.problems.definition import Tolerance
from tests.support.kernels import bundle_of

torch = pytest.importorskip("torch")

import numpy as np

from kernelfeed.harness import timing
from kernelfeed.harness.arrays import Array, Layout
from kernelfeed.harness.case import case_plan
from kernelfeed.harness.child import tensors
from kernelfeed.harness.child.adapters.definition import make_inputs
from kernelfeed.harness.comparison import History, Rule, compare, is_finite

CPU = torch.device("cpu")


def array(values, dtype=None):
    tensor = torch.as_tensor(values, dtype=dtype)
    data = tensors.copy_of_bytes(tensor).numpy().tobytes()
    return Array(Layout(**tensors.layout_of(tensor)), data)


def drawn(name, dtype="float32", description="", seed=1):
    spec = {"name": name, "type": "random", "shape": [64, 64], "dtype": dtype}
    case = {"inputs": [spec | {"description": description}], "op_type": "sampling"}
    return make_inputs(case, seed, CPU, {})[name]


@pytest.mark.parametrize("dtype", ["bfloat16", "float16", "float8_e4m3fn", "float8_e5m2"])
def test_every_bit_pattern_is_read_as_torch_reads_it(dtype):
    patterns = torch.arange(-(2**15), 2**15, dtype=torch.int16).view(getattr(torch, dtype))
    (values,) = array(patterns).pieces()
    np.testing.assert_array_equal(values, patterns.float().numpy())


def test_fp4_is_read_low_half_first():
    packed = torch.tensor([0x10, 0x32, 0x54, 0x76, 0xF9], dtype=torch.uint8)
    (values,) = array(packed.view(torch.float4_e2m1fn_x2)).pieces()
    assert values.tolist() == [0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.5, -6]


@pytest.mark.parametrize(
    ("name", "holds"),
    [
        ("input_layernorm_weight", lambda t: (t == 1).all()),
        ("norm2_bias", lambda t: (t == 0).all()),
        ("q_proj_weight", lambda t: 0.11 < t.std() < 0.14),
        ("attention_mask", lambda t: (t.tril() == 0).all() and t[0, 1] < -1e38),
        ("drop_mask", lambda t: t.unique().tolist() == [0, 1]),
        ("cos", lambda t: t.abs().max() <= 1 and t.mean() > 0.5),
        ("rope_sin", lambda t: t.abs().max() <= 1 and t.mean().abs() < 0.1),
        ("running_var", lambda t: t.min() >= 0.1),
        ("A_log", lambda t: t.min() >= -5 and t.max() <= -1),
        ("A_cumsum", lambda t: (t.diff() <= 0).all() and t.diff().min() >= -0.1001),
        ("routing_weights", lambda t: t.sum(-1).allclose(torch.ones(64))),
        ("probs", lambda t: t.sum(-1).allclose(torch.ones(64))),
        ("hidden_states", lambda t: 0.9 < t.std() < 1.1),
    ],
)
def test_a_name_chooses_the_distribution(name, holds):
    assert holds(drawn(name))


def test_a_dtype_bounds_the_values_and_a_seed_fixes_them():
    assert drawn("x", "float8_e4m3fn").float().abs().max() == 2
    assert 1000 < drawn("x", "int32").abs().max() <= 1024
    assert (drawn("x", "int8").min(), drawn("x", "int8").max()) == (-128, 127)
    assert drawn("x", "float4_e2m1").shape == (64, 32)
    assert drawn("x").equal(drawn("x"))
    assert not drawn("x").equal(drawn("x", seed=2))


def test_inputs_can_be_made_for_every_published_definition(reference):
    files = [*reference.glob("sol-execbench/api/kernels/*.json")]
    files += reference.glob("traces/flashinfer-bench/definitions/*/*.json")
    assert len(files) == 240
    for file in files:
        problem = json.loads(file.read_text())
        problem = problem.get("data", problem)
        small = {name: {"type": "const", "value": 4} for name in problem["axes"]}
        definition = {"axes": small, "inputs": problem["inputs"], "outputs": problem["outputs"]}
        bundle = bundle_of("", definition=definition, workloads=[{"axes": {}}])
        made = make_inputs(case_plan(bundle, bundle.workloads[0]), 1, CPU, {})
        assert list(made) == list(problem["inputs"])
        for name, spec in problem["inputs"].items():
            assert isinstance(made[name], torch.Tensor) == (spec["shape"] is not None)
        for name in tensors.fingerprints(made):
            assert made[name].dtype == getattr(torch, problem["inputs"][name]["dtype"])


@pytest.mark.parametrize("change", [torch.neg, torch.t, lambda t: t.flip(0), lambda t: t.roll(1)])
def test_a_fingerprint_sees_values_moved_or_negated(change):
    before = drawn("x")
    assert tensors.fingerprints({"x": before}) != tensors.fingerprints({"x": change(before)})


@pytest.mark.parametrize(
    ("got", "want", "tolerance", "fault"),
    [
        ([101.0], [100.0], {}, None),
        ([101.02], [100.0], {}, "0 of 1 element"),
        ([9.0] + [1.0] * 99, [1.0] * 100, {}, None),
        ([9.0] * 2 + [1.0] * 98, [1.0] * 100, {}, "98 of 100 elements, and needs 99%"),
        ([9.0] + [1.0] * 99, [1.0] * 100, {"max_error_cap": 1}, "above the cap"),
        ([math.nan] + [1.0] * 999, [1.0] * 1000, {}, "NaN"),
        ([-math.inf, 1], [-math.inf, 1], {"allow_negative_inf": True}, None),
        ([0.0, 1], [-math.inf, 1], {"allow_negative_inf": True}, "infinity"),
        ([0.0], [1e-6], {}, "all zeros"),
        ([1001], [1000], {}, "0 of 1 element"),
        ([2**60 + 1], [2**60], {}, "0 of 1 element"),
        ([1001], [1000], {"max_atol": 1}, None),
        ([True, False], [True, True], {}, "1 of 2 elements"),
    ],
)
def test_outputs_are_compared_by_the_workloads_rule(got, want, tolerance, fault):
    _, found = compare(array(got), array(want), Rule(Tolerance(**tolerance)))
    assert found is None if fault is None else fault in found


def test_only_a_workload_can_allow_negative_infinity():
    assert not is_finite(array([-math.inf]), Rule())
    assert is_finite(array([-math.inf]), Rule(Tolerance(allow_negative_inf=True)))
    assert not is_finite(array([math.inf]), Rule(Tolerance(allow_negative_inf=True)))


def test_honest_rounding_and_fixed_inputs_are_not_taken_for_skipped_work():
    rounding, fixed = History(Rule(Tolerance(max_atol=1e-3, max_rtol=1e-3))), History(Rule())
    for seed in range(20):
        answer = drawn("x", seed=seed)
        rounding.add(array(answer.to(torch.float8_e4m3fn).float()), array(answer))
        fixed.add(array([9.0, 1.0]), array([1.0, 1.0]))
    assert rounding.fault() is fixed.fault() is None


def test_a_summary_has_the_usual_figures():
    latency = timing.summarize(list(range(100, 201)))
    assert (latency.median, latency.mad, latency.p05, latency.p95) == (150, 25, 105, 195)


def test_an_interval_ignores_stray_samples_and_spans_slow_spells():
    strays = [9000 if index % 50 == 0 else 100 for index in range(1000)]
    assert timing.summarize(strays).confidence95 == [100, 100]
    assert timing.summarize([150] * 900 + [100] * 100).confidence95 == [100, 150]


def test_a_busy_machine_does_not_make_a_timer_look_false():
    samples, slow = [20_000] * 50, [8_000_000] * 50
    assert timing.contradicts_clock(samples, slow, [50_000], 0)
    assert not timing.contradicts_clock(samples, slow, [5_000_000], 0)
    assert not timing.contradicts_clock(samples, [*slow, 90_000], [50_000], 0)
