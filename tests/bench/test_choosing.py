"""What `bench` makes of its arguments, before anything runs."""

import pytest

from kernelfeed.benchmarking.selection import Request, select
from tests.support.commands import kernelfeed


def names(**options):
    return [entry.name for entry in select(Request(problem="affine", **options)).entries]


def test_solutions_go_by_name_or_by_file_and_the_baseline_comes_once(problem):
    for name in ("v1.py", "v2.py", "old/v2.py"):
        problem(name)
    assert names() == ["v1", "v2"]
    assert names(solutions=["v2", "affine/v1.py"]) == ["v2", "v1"]
    assert names(baseline="v1") == ["v2", "v1"]
    assert names(solutions=["v1"], baseline="affine/v1.py") == ["v1", "v1 (baseline)"]
    assert names(solutions=["v2"], baseline="affine/old/v2.py") == ["v2", "affine/old/v2.py"]
    assert names(solutions=["v2"], baseline="reference") == ["v2", "reference"]


@pytest.mark.parametrize("wanted", ["n=64", " n = 64", "size-64"])
def test_a_case_goes_by_its_name_or_its_id(problem, wanted):
    problem("v1.py")
    (entry,) = select(Request(problem="affine", cases=[wanted])).entries
    assert [workload.name for workload in entry.bundle.workloads] == ["n=64"]


@pytest.mark.parametrize(
    ("arguments", "code", "says"),
    [
        ("nowhere", 1, "nowhere does not exist"),
        ("affine -s v9", 1, "v9 is not one of its solutions"),
        ("affine --case n=6", 2, "The cases are: n=64; n=4096"),
        ("affine --set m=2", 2, "no m to set"),
        ("affine --fail-if-slower 5", 2, "needs a --baseline"),
        ("affine -b v1 --fail-if-slower nan", 2, "takes a percentage"),
        ("affine -b v1 --fail-if-slower 5% --check-only", 2, "needs times"),
        ("affine --replay soon", 2, "A replay is SEED"),
        ("affine --json --markdown", 2, "not both"),
        ("affine --device tpu --sandbox none", 2, "A device is"),
    ],
)
async def test_a_mistake_gets_a_sentence(problem, arguments, code, says):
    problem("v1.py")
    assert says in (await kernelfeed("bench", *arguments.split(), expect=code)).err
