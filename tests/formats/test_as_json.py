"""A problem that is code, as a program writes it for the API."""

import json
import re
from pathlib import Path

import pytest

from kernelfeed.errors import InvalidError
from kernelfeed.problems.bundle import Bundle
from kernelfeed.problems.runnable import check_runnable
from tests.support.problems import CLOSENESS, MODEL, TASK_REFERENCE

PAGE = Path(__file__).parents[2] / "docs/formats.md"
TEXTS = {
    "PROBLEM.py": MODEL,
    "SOLUTION.py": "class ModelNew(Model): ...",
    "REFERENCE.py": TASK_REFERENCE.replace("closeness", "utils"),
    "UTILS.py": CLOSENESS,
    "SUBMISSION.py": "def custom_kernel(x):\n    return x.softmax(1)",
}


def from_the_manual(name):
    for block in re.findall(r"```json\n(.*?)```", PAGE.read_text(), re.DOTALL):
        bundle = json.loads(re.sub(r'"([A-Z]+\.py)"', lambda m: json.dumps(TEXTS[m[1]]), block))
        if bundle["format"] == name:
            return bundle
    raise LookupError(name)


@pytest.mark.parametrize("name", ["kernelbench", "gpu-mode"])
async def test_the_manuals_bundle_is_measured(cpu_harness, reruns, name):
    await reruns.start_worker(cpu_harness)
    rerun = await reruns.finish(bundle=from_the_manual(name))
    assert [case["status"] for case in rerun["cases"]] == ["passed"], rerun


def with_case(**case):
    return Bundle.model_validate(from_the_manual("kernelbench") | {"workloads": [case]})


def test_a_precision_brings_its_own_tolerance():
    bundle = with_case(axes={}, arguments={"precision": "bf16"})
    rule = bundle.problem_format.rule(bundle.definition, bundle.workloads[0])
    assert (rule.atol, rule.rtol) == (1e-2, 1e-2)


@pytest.mark.parametrize(
    ("case", "words"),
    [
        ({"axes": {"row": 4}}, "no row to set"),
        ({"axes": {}, "arguments": {"precision": "fp8"}}, "one of fp32"),
    ],
)
def test_a_case_that_would_run_as_another_is_refused(case, words):
    with pytest.raises(InvalidError, match=words):
        check_runnable(with_case(**case))
