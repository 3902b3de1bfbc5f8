# ruff: noqa: E402
"""Inputs and statistics, without a sandbox."""

import json

import pytest

from tests.support.kernels import bundle_of

torch = pytest.importorskip("torch")


from kernelfeed.harness import timing
from kernelfeed.harness.child import tensors
from kernelfeed.harness.child.adapters.definition import Definition
from kernelfeed.harness.plans import case_plan

CPU = torch.device("cpu")


def make_inputs(case, seed, device, custom):
    adapter = Definition({"files": {}}, device)
    adapter.begin_kernel(case)
    return adapter.make_inputs(seed, None, custom)


def drawn(name, dtype="float32", description="", seed=1):
    spec = {"name": name, "type": "random", "shape": [64, 64], "dtype": dtype}
    case = {"inputs": [spec | {"description": description}], "op_type": "sampling"}
    return make_inputs(case, seed, CPU, {})[name]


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
