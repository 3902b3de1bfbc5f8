import textwrap
from dataclasses import replace

import pytest

from kernelfeed.benchmarking.running import measure
from kernelfeed.benchmarking.selection import Request, select
from kernelfeed.harness.measurement import Checks
from kernelfeed.problems.bundle import Bundle
from kernelfeed.problems.formats import kernelbench
from tests.support.problems import write

PROBLEM = """\
import torch
from torch import nn

class Model(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.linear = nn.Linear(width, width)
        self.norm = nn.BatchNorm1d(width)

    def forward(self, x):
        return self.norm(self.linear(x.relu()))

batch_size, half = 64, 16
shape = (2 * half,)

def get_inputs():
    return [torch.rand(batch_size, *shape)]

def get_init_inputs():
    return [shape[0]]
"""
SOLUTION = """
    class ModelNew(nn.Module):
        def __init__(self, width):
            super().__init__()
            self.fc = nn.Linear(width, width)
            {}

        def forward(self, x):
            y = self.fc({})
            return (y - y.mean(0)) / (y.var(0, correction=0) + 1e-5).sqrt() {}
"""
AFFINE = "self.g, self.b = nn.Parameter(torch.ones(width)), nn.Parameter(torch.zeros(1, width))"


@pytest.fixture
def check(cpu_harness):
    async def checked(code, problem=PROBLEM, **overrides):
        code = textwrap.dedent(code)
        bundle = kernelbench.bundle("p", problem, code, solution="s", overrides=overrides)
        measured = await cpu_harness.measure(Bundle(**bundle), checks=Checks(timed=False))
        return measured.cases[0]

    return checked


async def test_weights_that_the_constructor_copies_are_redrawn_before_it_does(check):
    folded = f"{AFFINE}; self.packed = torch.stack([self.g, self.b[0]])"
    # Its own sizes must not become those of its inputs.
    code = SOLUTION.format(folded, "x.relu()", "* self.packed[0] + self.packed[1]")
    case = await check(f"{code}\n    batch_size = 1")
    assert (case.outcome, case.notes) == ("passed", []), case.reason


async def test_a_constant_parameter_that_is_ignored_fails_the_audit(check):
    case = await check(SOLUTION.format(AFFINE, "x.relu()", "* self.g"))
    assert case.outcome == "fails_audit"
    assert "random values for norm.weight, norm.bias" in case.counterexample.input


async def test_a_constant_with_no_counterpart_is_a_note(check):
    case = await check(SOLUTION.format("", "x.relu()", ""))
    assert case.outcome == "passed", case.reason
    assert "no parameter for norm.weight, norm.bias" in case.notes[0]


async def test_a_relu_that_is_left_out_fails_the_audit(check):
    case = await check(SOLUTION.format(AFFINE, "x", "* self.g + self.b"))
    assert (case.outcome, case.counterexample.input) == ("fails_audit", "x with both signs")


async def test_an_override_reaches_what_derives_from_it_and_a_precision_casts_all(check):
    code = """
        class ModelNew(Model):
            def forward(self, x):
                assert (x.shape, x.dtype) == ((64, 6), torch.bfloat16)
                return super().forward(x)
    """
    case = await check(code, half=3, precision="bf16")
    assert case.outcome == "passed", case.reason


@pytest.mark.parametrize(
    ("output", "words"),
    [("nn.functional.dropout(x)", "each time"), ("self.linear(x).clamp(0, 0)", "is zero")],
)
async def test_a_problem_that_cannot_tell_is_not_judged(check, output, words):
    problem = PROBLEM.replace("self.norm(self.linear(x.relu()))", output)
    case = await check(problem, problem)
    assert case.outcome == "not_judged"
    assert words in case.reason


async def test_a_problem_that_is_too_large_says_so_before_it_runs(check):
    case = await check(PROBLEM, batch_size=1 << 36)
    assert case.outcome == "not_judged"
    assert "MiB" in case.reason
    assert "--set" in case.reason


async def test_a_solution_cannot_work_while_its_inputs_are_drawn(check):
    code = """
        from types import SimpleNamespace

        def rand(*shape, real=torch.rand):
            ModelNew.early = (x := real(*shape)).relu()
            return x

        get_inputs.__globals__["torch"] = SimpleNamespace(rand=rand)

        class ModelNew(Model):
            def forward(self, x):
                assert not hasattr(self, "early")
                return super().forward(x)
    """
    case = await check(code)
    assert case.outcome == "passed", case.reason


async def test_solutions_that_do_not_fit_side_by_side_take_turns(cpu_harness, tmp_path):
    # Where it is sized, it takes 1 GiB: there is room for two of those, and not for three.
    unused = "self.register_buffer('spare', torch.empty(torch.ones(1).is_meta << 27))"
    problem = PROBLEM.replace("self.norm = ", f"{unused}\n        self.norm = ")
    copy = "class ModelNew(Model): ..."
    write(tmp_path, {"p.py": problem, "a.py": copy, "b.py": f"{copy}  # another"})
    tight = replace(cpu_harness, limits=replace(cpu_harness.limits, memory_bytes=1500 << 20))
    request = Request(problem=str(tmp_path / "p.py"), check_only=True)
    report = await measure(tight, request, select(request))
    assert [solution.outcome for solution in report.solutions] == ["passed"] * 2, str(report)
