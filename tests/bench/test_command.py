"""`kernelfeed bench` with real kernels in real sandboxes, and no server."""

import shlex
from pathlib import Path

import pytest

import kernelfeed as package
from kernelfeed.benchmarking import running
from tests.support.commands import kernelfeed
from tests.support.reruns import WRONG, bundle_json
from tests.support.waiting import until

pytestmark = pytest.mark.usefixtures("bubblewrap")
LAST_IS_ZERO = "y = x * 2 + 1; y[-1] = 0; return y"


async def test_a_solution_that_does_far_more_work_fails_the_gate(problem):
    problem("v1.py")
    problem("v2.py", "return [x * 2 + 1 for _ in range(20)][-1]")
    options = ("--baseline", "v1", "--case", "n=4096", "--fail-if-slower", "50", "--json")
    report = (await kernelfeed("bench", "affine", *options, expect=1)).json()
    slow, baseline = report["solutions"]
    assert [(s["name"], s["outcome"]) for s in (slow, baseline)] == [
        ("v2", "passed"),
        ("v1", "passed"),
    ]
    (case,) = slow["cases"]
    low, high = case["vsBaseline"]["confidence95"]
    assert 1.5 < low < case["vsBaseline"]["ratio"] < high
    assert (case["name"], case["tooSlow"], report["passed"]) == ("n=4096", True, False)
    assert case["speedup"] < 1
    assert case["precision"] < 1e-6
    assert case["bytesPerSecond"] == pytest.approx(2 * 4 * 4096 * 1e9 / case["medianNs"])
    assert baseline["cases"][0]["vsBaseline"] is None


async def test_each_failure_is_shown_as_its_user_would_see_it_and_spoils_no_other(problem):
    problem("raises.py", "return helper(x)", before="def helper(x):\n    return x.no_such_method()")
    problem("unparsed.py", "return (x")
    problem("wrong.py", LAST_IS_ZERO)
    problem("crashes.py", "import os; os.abort()")
    problem("right.py")
    out = (await kernelfeed("bench", "affine", "--check-only", expect=1)).out
    rows = [line.split()[1:3] for line in out.splitlines() if line.startswith("n=64")]
    assert dict(rows) == {
        **dict.fromkeys(("crashes", "raises", "unparsed"), "error"),
        "right": "passed",
        "wrong": "wrong",
    }
    assert out.count('File "affine/raises.py", line 2, in helper') == 1
    assert 'File "affine/unparsed.py", line 3' in out
    assert "kernelfeed/harness" not in out

    def element(text):
        return next(line for line in text.splitlines() if "y[63]: expected" in line)

    replay = next(line for line in out.splitlines() if "Replay:" in line)
    again = await kernelfeed(*shlex.split(replay)[2:], expect=1)
    assert element(again.out) == element(out)


async def test_from_python_each_solution_has_a_sandbox_that_no_other_has_used(problem, monkeypatch):
    monkeypatch.setattr(running, "_AT_ONCE", 2)
    once = "import os\nos.mkdir('/tmp/was-here')"
    for name in ("a.py", "b.py", "c.py"):
        problem(name, before=once)
    report = package.bench("affine", cases="n=64", check_only=True)
    assert report, report
    assert [(s.name, s.outcome) for s in report.solutions] == [(n, "passed") for n in "abc"]
    assert report["c"].cases[0].median_ns is None


async def test_watch_runs_again_at_each_save_and_outlives_a_broken_file(problem, spawn):
    problem("v1.py", LAST_IS_ZERO)
    process = spawn("bench", "affine", "--watch", "--check-only", "--case", "n=64")
    workloads = Path("affine/workload.jsonl")
    whole = workloads.read_text()

    async def shows(text):
        await until(lambda: text in process.log_file.read_text(), 200)

    await shows("1 of 1 did not pass.")
    workloads.write_text(whole[:-1])
    await shows("workload.jsonl, line 2")
    problem("v1.py")
    workloads.write_text(whole)
    await shows("Every case passed.")


async def test_a_rerun_is_fetched_with_its_senders_key_and_run_here(reruns, monkeypatch):
    asked = await reruns.ask(bundle=bundle_json(WRONG))
    command = ("bench", f"rerun:{asked['id']}", "--check-only", "--json")
    assert (await kernelfeed(*command, expect=1)).json()["solutions"][0]["outcome"] == "wrong"
    monkeypatch.delenv("KERNELFEED_API_KEY")
    assert "that you may read" in (await kernelfeed(*command, expect=1)).err
