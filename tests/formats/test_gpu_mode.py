import textwrap

import pytest

from kernelfeed.benchmarking.running import measure
from kernelfeed.benchmarking.selection import Request, select
from kernelfeed.harness.measurement import Checks
from kernelfeed.problems.bundle import Bundle
from kernelfeed.problems.formats import gpu_mode
from kernelfeed.reruns.redaction import redacted_case
from tests.support.problems import TASK, WRITERS, write

NESTED = """
    import dataclasses, torch

    @dataclasses.dataclass
    class Config:
        scale: float
        dtype: torch.dtype

    class Cache(torch.nn.Module):
        def __init__(self, n):
            super().__init__()
            self.register_buffer("rows", torch.randn(n))
            self.length = 3

    def generate_input(n, groups, seed):
        columns = torch.randn(n, n).T
        packed = [(torch.randn(size).to(torch.float8_e4m3fn), size) for size in groups]
        return columns, {"config": Config(2.0, torch.float64), 0: Cache(n)}, packed

    def ref_kernel(data):
        columns, rest, packed = data
        assert columns.stride() == (1, len(columns)) and type(packed[0]) is tuple
        rest[0].length += 1
        total = (columns * rest["config"].scale + rest[0].rows).to(rest["config"].dtype)
        return total, [values.float() for values, _ in packed], {"length": rest[0].length}

    def check_implementation(data, output):
        total, parts, rest = ref_kernel(data)
        assert type(output) is tuple and type(output[1]) is list and output[2] == {"length": 4}
        assert output[0].stride() == total.stride()
        return "" if output[0].equal(total) and all(map(torch.equal, output[1], parts)) else "no"
"""
# A square root of either sign is right.
ROOTS = """
    import torch

    def generate_input(n, seed, zeros=False):
        values = torch.rand(n, generator=torch.Generator().manual_seed({seed})) + 1
        return values * (not zeros)

    def ref_kernel(data):
        return data.sqrt()

    def check_implementation(data, output):
        return {test}, "a secret word"
"""
LOOSE = """
    import torch

    def generate_input(n, seed):
        return torch.randn(n), torch.empty(n)

    def ref_kernel(data):
        return torch.mul(data[0], 1e-3, out=data[1])

    def make_match_reference(reference):
        return lambda data, output: (output.allclose(reference(data), atol=0.1), "")

    check_implementation = make_match_reference(ref_kernel)
"""


def roots(seed="seed", test="output.square().allclose(data)"):
    return ROOTS.format(seed=seed, test=test)


def bundle_of(reference, body, cases=({"n": 64},), tests=(), evaluator=None):
    files = {"reference.py": textwrap.dedent(reference)}
    files |= {"eval.py": evaluator} if evaluator else {}
    task = {"files": [{"name": name, "source": name} for name in files], "tests": tests}
    code = f"import torch, reference\nkept = []\ndef custom_kernel(data):\n    {body}"
    made = gpu_mode.bundle("p", task | {"benchmarks": cases}, files.get, code, solution="s")
    return Bundle(**made)


@pytest.fixture
def check(cpu_harness):
    async def checked(*arguments, timed=False, **named):
        bundle = bundle_of(*arguments, **named)
        return (await cpu_harness.measure(bundle, checks=Checks(timed=timed))).cases

    return checked


async def test_nesting_strides_and_state_cross_both_ways(check):
    cases = [{"n": 8, "groups": [2, 5]}]
    (case,) = await check(NESTED, "return reference.ref_kernel(data)", cases, timed=True)
    assert case.outcome == "passed", case.reason


async def test_another_right_answer_passes_and_may_be_written_over_the_input(check):
    (case,) = await check(roots(), "return data.sqrt_().neg_()", timed=True)
    assert case.outcome == "passed", case.reason


async def test_a_failed_test_fails_every_case_and_the_checkers_words_stay_private(check):
    tests = [{"n": 2}, {"n": 2, "zeros": True}]
    cases = await check(roots(), "return data / data.sqrt()", [{"n": 8}, {"n": 9}], tests)
    assert [case.outcome for case in cases] == ["wrong", "wrong"]
    assert "its test n=2, zeros=True, seed=" in redacted_case(cases[0]).reason
    assert "a secret word" in cases[0].reason
    assert "a secret word" not in redacted_case(cases[0]).model_dump_json()


async def test_a_board_that_ranks_by_its_last_case_never_ran_the_others(check):
    cases = await check(roots(), "return data", [{"n": 8}, {"n": 9}])
    assert [case.outcome for case in cases] == ["fails_audit", "wrong"]


@pytest.mark.parametrize(("case", "outcome"), [("rows=16", "fails_audit"), ("rows=32", "wrong")])
async def test_choosing_a_case_does_not_make_it_the_last(cpu_harness, tmp_path, case, outcome):
    problem = WRITERS["gpu-mode"](tmp_path)
    task = TASK.replace('"geom"', '"last"') + '  - {"rows": 32, "seed": 4}'
    write(problem, {"task.yml": task, "off.py": "def custom_kernel(data): return data + 9"})
    request = Request(problem=str(problem), solutions=["off"], cases=[case], check_only=True)
    assert (await measure(cpu_harness, request, select(request)))["off"].outcome == outcome


async def test_a_nan_that_the_problems_checker_accepts_only_fails_the_audit(check):
    careless = LOOSE.replace("output.allclose(reference(data), atol=0.1)", "True")
    (case,) = await check(careless, "return data[0] * torch.nan")
    assert case.outcome == "fails_audit", case.reason


async def test_bench_gives_the_score_that_the_task_asks_for(cpu_harness, tmp_path):
    problem = WRITERS["gpu-mode"](tmp_path)
    write(problem, {"task.yml": TASK + '  - {"rows": 4096, "seed": 4}'})
    request = Request(problem=str(problem), solutions=["right"])
    report = await measure(cpu_harness, request, select(request))
    small, large = (case.median_ns for case in report["right"].cases)
    assert report["right"].score_ns == pytest.approx((small * large) ** 0.5, abs=1)
    assert "Score, as the geometric mean of 2 cases" in str(report)


async def test_a_kernel_for_one_size_is_audited_at_that_size_alone(check):
    body = "assert len(data) in (2, 3, 64); return data.sqrt()"
    (case,) = await check(roots(), body, tests=[{"n": 2}, {"n": 3, "zeros": True}])
    assert (case.outcome, case.notes) == ("passed", []), case.reason


async def test_a_generator_that_ignores_its_seed_allows_no_replay(check):
    (case,) = await check(roots(seed=7), "kept.append(data.sqrt()); return kept[0]")
    assert case.outcome == "wrong"


@pytest.mark.parametrize(("test", "words"), [("True", "zeros"), ("False", "rejects")])
async def test_a_checker_that_cannot_tell_judges_nobody(check, test, words):
    (case,) = await check(roots(test=test), "return data.sqrt()")
    assert case.outcome == "not_judged"
    assert words in case.reason


@pytest.mark.parametrize(("factor", "outcome"), [(1e-3, "passed"), (0, "fails_audit")])
async def test_a_loose_comparison_is_audited_as_any_other(check, factor, outcome):
    (case,) = await check(LOOSE, f"return data[0] * {factor}")
    assert case.outcome == outcome, case.reason


async def test_an_input_that_is_too_large_is_never_made(check):
    (case,) = await check(roots(), "return data", [{"n": 1 << 40}])
    assert case.outcome == "not_judged"
    assert "4,194,304 MiB" in case.reason


@pytest.mark.parametrize(
    ("evaluator", "timer", "flushes"),
    [
        ("start = time.perf_counter_ns()", "wall_clock", False),
        ("start = torch.cuda.Event()", "cuda_events", False),
        ("clear_l2_cache()\nstart = torch.cuda.Event()", "cuda_events", True),
        ("times = replay(graph, torch.cuda.Event(), clear_l2=True)", "cuda_events", True),
    ],
)
def test_timing_conditions_are_those_of_its_evaluator(evaluator, timer, flushes):
    bundle = bundle_of(roots(), "", evaluator=evaluator)
    conditions = bundle.problem_format.conditions(bundle.definition)
    assert (conditions.timer, conditions.flushes) == (timer, flushes)
