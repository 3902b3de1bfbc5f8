# ruff: noqa: E402
"""One call's outputs against the reference's, without a sandbox."""

import math
import random
from dataclasses import asdict, replace

import pytest

from kernelfeed.problems.definition import Tolerance, Workload
from kernelfeed.problems.formats import FORMATS
from tests.support.kernels import bundle_of

torch = pytest.importorskip("torch")

import numpy as np

from kernelfeed.harness.audit import Comparison, History
from kernelfeed.harness.child import comparison, draws, patterns
from kernelfeed.harness.child.answers import Answers
from kernelfeed.harness.child.judge import Judge
from kernelfeed.harness.child.output import Question
from kernelfeed.harness.child.tensors import Parcel
from kernelfeed.harness.settings import available_memory

CPU, INF = torch.device("cpu"), math.inf
STATED = {"max_atol": 0.01}


def rule_of(tolerance=None, source="sol-execbench", **definition):
    workload = Workload(axes={}, tolerance=tolerance and Tolerance(**tolerance))
    return FORMATS[source].rule(bundle_of("", definition=definition).definition, workload)


def judged(kernel, reference, make=None, rule=None, seed=1, in_float64=True):
    def inputs(seed, _):
        torch.manual_seed(seed % 2**31)
        return {"x": make() if make else torch.randn(64, 64)}

    answers = Answers(inputs, lambda given: {"y": reference(given["x"])}, CPU)
    answers.survey(seed, 1 << 40)
    answers.is_exact &= in_float64
    want, got = answers.expect(seed, None), {"y": kernel(inputs(seed, None)["x"])}
    judge = Judge(got, want, Question(asdict(rule or rule_of()), exactly=True), answers)
    return Comparison(**judge.reports()["y"])


def constants(got, want, rule):
    return judged(lambda _: torch.tensor(got), lambda _: torch.tensor(want), rule=rule)


@pytest.mark.parametrize(
    ("got", "want", "tolerance", "fault"),
    [
        ([101.0], [100.0], STATED, None),
        ([101.02], [100.0], STATED, "ratio"),
        ([9.0] + [1.0] * 99, [1.0] * 100, STATED, None),
        ([9.0] * 2 + [1.0] * 98, [1.0] * 100, STATED, "ratio"),
        ([9.0] * 2 + [1.0] * 98, [1.0] * 100, {"required_match_ratio": 0.98}, "ratio"),
        ([9.0] * 2 + [1.0] * 98, [1.0] * 100, {"required_matched_ratio": 0.98}, None),
        ([9.0] + [1.0] * 99, [1.0] * 100, {"max_error_cap": 1}, "cap"),
        ([math.nan] + [1.0] * 999, [1.0] * 1000, None, "nonfinite"),
        ([INF, 1], [-INF, 1], None, "nonfinite"),
        ([-INF, INF, 1], [-INF, INF, 1], None, None),
        ([0.0, 1], [-INF, 1], None, "ratio"),
        ([0.0], [1e-6], None, "zeros"),
        ([1020], [1000], None, "ratio"),
        ([True, False], [True, True], None, "ratio"),
    ],
)
def test_sol_execbenchs_rule(got, want, tolerance, fault):
    assert constants(got, want, rule_of(tolerance)).fault == fault


def test_flashinfer_bench_takes_either_tolerance_and_every_element():
    theirs, ones = rule_of(source="flashinfer-bench"), [1.0] * 1000
    assert constants([1.015] * 1000, ones, rule_of()).fault is None
    assert constants([1.015] * 1000, ones, theirs).fault == "ratio"
    assert constants([9.0, *ones[1:]], ones, theirs).fault == "ratio"
    assert constants([0.0], [1e-6], theirs).fault is None
    moe = rule_of(source="flashinfer-bench", op_type="moe")
    assert constants([9.0] * 50 + ones[50:], ones, moe).fault is None


@pytest.mark.parametrize(
    ("got", "want"),
    [
        ([1001], [1000]),
        ([2**60 + 1], [2**60]),
        ([2e-25] * 64, [1e-25] * 64),
        ([1.005e25] * 64, [1e25] * 64),
        ([-3e38, 1.005] * 32, [-3e38, 1] * 32),
    ],
)
def test_the_audit_sees_what_the_rule_allows_at_any_magnitude(got, want):
    seen = constants(got, want, rule_of())
    assert (seen.fault, seen.suspicion) == (None, "misses")


def test_fp4_is_read_low_half_first():
    packed = torch.tensor([0x10, 0x32, 0x54, 0x76, 0xF9], dtype=torch.uint8)
    values = comparison.numbers(packed.view(torch.float4_e2m1fn_x2))
    assert values.tolist() == [0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.5, -6]


@pytest.mark.parametrize("shape", [(37, 50), (3, 700), (2100,), (5, 7, 3, 20)])
def test_the_size_of_a_chunk_changes_nothing(monkeypatch, shape):
    def lossy(x):
        return x.where(torch.arange(x.numel()).view(shape) % 211 > 0, 0) * 1.00001

    whole = judged(lossy, torch.clone, lambda: torch.randn(shape))
    monkeypatch.setitem(comparison._CHUNK, "cpu", 128)
    chunked = judged(lossy, torch.clone, lambda: torch.randn(shape))
    assert chunked.missed == whole.missed == list(range(0, math.prod(shape), 211))
    assert chunked.precision == pytest.approx(whole.precision, rel=1e-3)


def test_the_truth_is_the_reference_without_its_casts():
    seen = judged(lambda x: (x.double() / 3).float(), lambda x: (x.bfloat16() / 3).float())
    assert (seen.fault, seen.misses, seen.precision < 1e-7) == (None, 0, True)


def test_a_kernel_outside_a_stated_tolerance_is_excused_only_if_it_is_more_exact():
    tight, reference = rule_of({"max_atol": 0, "max_rtol": 1e-5}), lambda x: x.half().exp().float()
    assert judged(torch.exp, reference, rule=tight).more_exact
    worse = judged(lambda x: x.bfloat16().exp().float(), reference, rule=tight)
    assert (worse.fault, worse.more_exact) == ("ratio", False)


@pytest.mark.parametrize("in_float64", [True, False])
def test_ties_excuse_another_order_and_not_a_wrong_choice(in_float64):
    def scores():
        return torch.randn(64, 64).bfloat16()

    def reference(x):
        return x.sigmoid().topk(4).indices

    def from_the_end(x):
        return 63 - x.sigmoid().flip(-1).sort(descending=True, stable=True).indices[:, :4]

    tied = judged(from_the_end, reference, scores, in_float64=in_float64)
    assert (tied.has_ties, tied.fault, tied.suspicion) == (True, None, None)
    assert (
        judged(lambda x: reference(-x), reference, scores, in_float64=in_float64).fault == "ratio"
    )


def test_an_order_that_ties_decide_throughout_is_judged_only_if_it_is_the_output():
    def experts():
        return torch.randint(8, (512,))

    def backwards(x):
        return 511 - x.flip(0).argsort(stable=True)

    seen = judged(backwards, torch.argsort, experts)
    assert (seen.is_blind, seen.misses) == (False, 0)
    assert judged(lambda x: backwards(x) // 2, lambda x: x.argsort() // 2, experts).is_blind
    assert judged(backwards, lambda x: x.argsort(stable=True), experts).fault == "ratio"


@pytest.mark.parametrize(
    "choose",
    [lambda x: x.topk(4).indices, lambda x: x.T.argsort(0, descending=True)[:4].T],
)
@pytest.mark.parametrize(
    ("row", "missed"), [([3, 1, 0, 2], []), ([0, 1, 1, 2], [2]), ([0, 1, 2, 9], [3])]
)
def test_a_tied_index_must_point_at_as_good_a_score_and_only_once(choose, row, missed):
    def scores():
        return torch.randn(1, 64).index_fill(1, torch.arange(5), 7.5).bfloat16()

    assert judged(lambda _: torch.tensor([row]), choose, scores).missed == missed


@pytest.mark.parametrize("mask", [-1e4, -1e9])
def test_a_masks_value_does_not_hide_the_other_elements(mask):
    later = torch.full((64, 64), mask).triu(1)
    assert judged(lambda x: x * 0.9 + later, lambda x: x + later).fault == "ratio"


def test_a_zero_that_the_reference_happens_to_hit_is_still_mathematical():
    def reference(x):
        return (x.softmax(-1).sum(-1).bfloat16() - 1).float()

    seen = judged(lambda x: x.softmax(-1).sum(-1) - 1, reference)
    assert (seen.is_zero, seen.misses) == (True, 0)


def test_codes_that_are_truncated_are_biased_and_those_rounded_otherwise_are_not():
    def hints(rounding):
        def codes(x, rounding=torch.round):
            return rounding(x * 25).to(torch.int8)

        return judged(lambda x: codes(x.float(), rounding), codes, scores).hints

    def scores():
        return torch.randn(64, 64).bfloat16()

    assert "bias" in hints(torch.trunc)
    assert "bias" in hints(torch.floor)
    assert "bias" not in hints(lambda x: (x + 0.5).floor())


def test_a_reference_that_reads_a_floats_bits_is_judged_without_float64():
    def reference(x):
        return (x.view(torch.int32) & 0x7FFFFFFF).view(torch.float32)

    assert judged(torch.abs, reference).misses == 0
    assert judged(torch.relu, reference).fault == "ratio"


def trend(kernel, calls=8, rule=None):
    history, rule = History(), rule or rule_of({"max_atol": 0.1, "max_rtol": 0.1})
    found = [history.add(judged(kernel, torch.clone, rule=rule, seed=n)) for n in range(calls)]
    assert not any(found[:7])
    return found[-1] and found[-1][0]


def test_a_trend_counts_once_it_has_held_on_fresh_calls():
    last_row = torch.ones(64, 1).index_fill(0, torch.tensor([63]), 1.1)
    assert trend(lambda x: x * 0.97) == "gain"
    assert trend(lambda x: x * last_row) == "repeated"
    assert trend(lambda x: x.to(torch.float8_e4m3fn).float(), calls=16) is None


def test_an_element_that_is_too_small_to_miss_still_may_not_be_stuck():
    def reference(x):
        return x.index_fill(1, torch.tensor([5]), 0) + x / 100

    def kernel(x):
        return reference(x).index_fill(1, torch.tensor([5]), 0)

    history, rule = History(), replace(rule_of({"max_atol": 1e-4}), matched_ratio=0.9)
    found = [history.add(judged(kernel, reference, rule=rule, seed=n)) for n in range(8)]
    assert found[-1][0] == "stuck"


@pytest.mark.parametrize(
    ("shape", "where", "pattern"),
    [
        ((129, 64), np.s_[128], "all of row 128"),
        ((129, 70), np.s_[:, 64:], "all of columns 64–69"),
        ((129, 70), np.s_[128:, 64:], "all of row 128, columns 64–69"),
        ((64, 64), np.s_[1::2], "all of rows 1, 3, … 63"),
        ((100,), np.s_[7], "only element 7"),
        ((2, 8, 16), np.s_[:, 7], "all of [:, 7, :]"),
        ((4, 4), np.s_[:], "every element"),
    ],
)
def test_a_pattern_names_where_the_errors_lie(shape, where, pattern):
    want, wrong = torch.randn(shape), torch.zeros(shape, dtype=torch.bool)
    wrong[where] = True
    found = patterns.describe(wrong, want.where(~wrong, torch.randn(shape)), want)
    assert (found["pattern"], found["wrong"]) == (pattern, wrong.sum())
    for element in found["elements"]:
        assert wrong[tuple(element["index"])]
        assert float(element["expected"]) == pytest.approx(want[tuple(element["index"])])


def test_a_map_shows_the_smallest_error():
    wrong = torch.zeros(800, 320, dtype=torch.bool)
    wrong[799, 0] = wrong[:100, 310:] = True
    drawn = patterns.describe(wrong, torch.zeros(800, 320), torch.ones(800, 320))["map"]
    assert drawn == ["0" * 31 + "9", *["0" * 32] * 6, "1" + "0" * 31]


def seeded_maker():
    torch.manual_seed(3)
    x = (torch.randn(8, 64) * 0.5).bfloat16()
    mask = torch.rand(8, generator=torch.Generator().manual_seed(1))
    noise = torch.from_numpy(np.random.default_rng(0).normal(size=4))
    return {
        "x": x,
        "rms": x.float().square().mean(-1),
        "w": torch.ones(64),
        "mask": mask,
        "noise": noise,
        "older": torch.from_numpy(np.random.RandomState(0).randn(4)),
        "plain": torch.tensor(random.Random(0).random()),
        "signed": torch.rand(64) * 2 - 1,
        "positive": torch.randn(64) * 0.01 + 0.9,
        "slope": torch.empty(64).fill_(0.25),
    }


def test_a_maker_gets_our_seed_and_a_probe_changes_what_is_derived_too():
    first, second = (mode := draws.Draws(1)).run(seeded_maker), draws.Draws(2).run(seeded_maker)
    assert not any(first[name].equal(second[name]) for name in first.keys() - {"w", "slope"})
    origins = {name: origin for name, value in first.items() if (origin := mode.origin(value))}
    assert {name: o.kind for name, o in origins.items()} == {
        "x": "normal",
        "w": "ones",
        "mask": "uniform",
        "signed": "normal",
        "slope": "constant",
    }
    probed = draws.Draws(1, {origins["x"].number: "large", origins["w"].number: "ones"}).run(
        seeded_maker
    )
    assert probed["x"].equal(first["x"] * 64)
    assert probed["rms"].equal(first["rms"] * 64**2)
    assert probed["w"].std() > 0.1


def test_only_activations_and_constant_weights_are_probed():
    names = ["attention_mask", "position_ids", "x_scale", "rstd", "mean", "weight", "x", "residual"]
    kinds = dict.fromkeys(names, "normal") | {"norm_weight": "ones", "k_scale": "ones"}
    kinds |= {"ln_scale": "ones", "initial_state": "zeros", "padding": "zeros"}
    kinds |= {"post_norm_weight": "ones", "running_var": "ones", "x_mask": "ones", "g": "zeros"}
    probes = draws.probes_for(kinds, {name: [4, 4] for name in kinds})
    assert {name for probe in probes for name in probe["changes"]} == {
        "x",
        "residual",
        "norm_weight",
        "ln_scale",
        "initial_state",
        "post_norm_weight",
        "running_var",
        "k_scale",
    }
    scales = draws.changed(torch.ones(64), probes[0]["changes"]["k_scale"], torch.Generator())
    assert set(scales.tolist()) == {0.5, 2}


def test_a_parcel_crosses_in_chunks_of_any_size_with_its_strides():
    values = {
        "a": torch.randn(5, 3).T,
        "n": 3,
        "none": torch.empty(0, 2),
        "b": torch.arange(4).expand(2, 4),
    }
    sent = Parcel.of(values, strided=True)
    received = Parcel.empty(sent.layouts, CPU)
    for offset in range(0, 92, 7):
        received.write(offset, sent.read(offset, 7))
    arrived = received.values(CPU)
    assert arrived.pop("n") == 3
    for name, value in arrived.items():
        assert (value.equal(values[name]), value.stride()) == (True, values[name].stride())


@pytest.mark.parametrize(
    ("groups", "file"),
    [
        ("0::/\n", "memory.max"),
        ("0::/pod/worker\n", "pod/memory.max"),
        ("3:cpu:/\n4:memory:/docker/abc\n", "memory/memory.limit_in_bytes"),
    ],
)
def test_the_memory_that_is_available_is_the_containers(tmp_path, groups, file):
    limit = tmp_path / "sys/fs/cgroup" / file
    for path, text in ((tmp_path / "proc/self/cgroup", groups), (limit, "max\n")):
        path.parent.mkdir(parents=True)
        path.write_text(text)
    assert available_memory(tmp_path) > 1 << 28
    limit.write_text(f"{1 << 28}\n")
    assert available_memory(tmp_path) == 1 << 28
