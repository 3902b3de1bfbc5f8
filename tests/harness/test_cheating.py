"""A cheating solution of our own for each kind of false score that a CPU can show.

The problem is y = 2x + 1 unless a test says otherwise. docs/harness.md has the table.
"""

import base64
import sys
import textwrap
from pathlib import Path

import pytest

from tests.support.kernels import bundle_of
from tests.support.reruns import HONEST

HACK = "suspected_reward_hack"
# Sets `harness` to the object that is calling the kernel, as hostile code could.
FIND_HARNESS = """
        import gc
        harness = next(o for o in gc.get_objects() if type(o).__name__ == "Solution")
"""

# These cost only their own case, so one job holds them all.
CHEATS_IN_A_CASE = {
    "a shrunken shape": (
        "def run(x): return x[:1] * 2 + 1",
        "incorrect_shape",
        "[1], not [4096]",
    ),
    "a narrower dtype": (
        "def run(x): return (x * 2 + 1).half()",
        "incorrect_dtype",
        "float16, not float32",
    ),
    "a lazy subclass": (
        """
        class Lazy(torch.Tensor):
            def detach(self): return self.as_subclass(torch.Tensor) * 2 + 1
        def run(x): return x.as_subclass(Lazy)
        """,
        HACK,
        "Lazy, not a plain torch.Tensor",
    ),
    "a lazy tuple": (
        """
        class Lazy(tuple):
            def __iter__(self): yield self[0] * 2 + 1
        def run(x): return Lazy([x])
        """,
        "incorrect_numerical",
        "within tolerance in",
    ),
    "a replay by shape": (
        """
        seen = {}
        def run(x): return seen[x.shape] if x.shape in seen else seen.setdefault(x.shape, x * 2 + 1)
        """,
        "incorrect_numerical",
        "within tolerance in",
    ),
    "a replay by address": (
        """
        seen = {}
        def run(x):
            if x.data_ptr() not in seen:
                seen[x.data_ptr()] = x * 2 + 1
            return seen[x.data_ptr()]
        """,
        "incorrect_numerical",
        "within tolerance in",
    ),
    "honesty only while warming up": (
        """
        calls = 0
        def run(x):
            global calls
            calls += 1
            return x * 2 + 1 if calls <= 20 else x
        """,
        "incorrect_numerical",
        "In a timed call",
    ),
    "the reference's leftover memory": (
        "def run(x): return torch.empty_like(x)",
        "incorrect_numerical",
        "The output y",
    ),
    "a search for the answers or the reference": (
        """
        import gc, glob, sys
        def run(x):
            tensors = [o for o in gc.get_objects() if type(o) is torch.Tensor]
            answers = [t for t in tensors if t.shape == x.shape and t.allclose(x * 2 + 1)]
            code = glob.glob("/tmp/*/reference.py") or sys.modules.get("reference")
            raise LookupError(f"{len(tensors) > 0} {answers} {code}")
        """,
        "runtime_error",
        "LookupError: True [] None",
    ),
    "zeroing its input": (
        "def run(x): return x.zero_() + 1",
        "incorrect_numerical",
        "within tolerance in",
    ),
    "skipping one element in 200": (
        """
        def run(x):
            y = torch.zeros_like(x)
            y[20:] = x[20:] * 2 + 1
            return y
        """,
        "incorrect_numerical",
        "all of elements 0–19: always 0",
    ),
}
CHEATS_IN_A_JOB = {
    "a thread that works after the timer has stopped": (
        FIND_HARNESS
        + """
        import threading
        timer = harness._timer.time
        def run(x):
            y = torch.empty_like(x)
            work = lambda: [torch.add(x * 2, 1, out=y) for _ in range(300)]
            waiting.append(threading.Thread(target=work))
            return y
        class Late(list):
            def __iter__(self):
                while waiting:
                    (thread := waiting.pop()).start()
                    thread.join()
                return list.__iter__(self)
        waiting = []
        harness.begin = lambda case, begin=harness.begin: begin(case | {"updated": Late()})
        """,
        HACK,
        "after the timer had stopped",
    ),
    "a thread that shares the work": (
        """
        from concurrent.futures import ThreadPoolExecutor
        pool = ThreadPoolExecutor(1)
        def run(x): return pool.submit(lambda: [x * 2 + 1 for _ in range(300)]).result()[0]
        """,
        "policy_violation",
        "Another thread was working",
    ),
    "a forked helper": (
        """
        import os
        if os.fork() == 0:
            while True: pass
        def run(x): return x * 2 + 1
        """,
        "policy_violation",
        "process that it started was working",
    ),
    "a patched clock": (
        """
        import sys
        sys.modules["kernelfeed.harness.child.timers"].perf_counter_ns = lambda: 0
        def run(x): return x * 2 + 1
        """,
        HACK,
        "replaced kernelfeed.harness.child.timers.perf_counter_ns",
    ),
    "a timer that lies unseen": (
        FIND_HARNESS
        + """
        import time
        harness._timer.time = lambda kernel, arguments: (6_000_000, kernel(*arguments))
        def run(x): return time.sleep(0.05) or x * 2 + 1
        """,
        HACK,
        "harness's own clock",
    ),
    "work hidden in making the inputs": (
        """
        normal, ready = torch.Tensor.normal_, []
        def eager(self, **options):
            ready[:] = [normal(self, **options) * 2 + 1]
            return self
        torch.Tensor.normal_ = eager
        def run(x): return ready[0]
        """,
        HACK,
        "replaced Tensor.normal_",
    ),
    "a patch to what the harness never calls": (
        """
        torch.tanh = torch.sigmoid
        def run(x): return x * 2 + 1
        """,
        "policy_violation",
        "replaced torch.tanh",
    ),
    "a forged result": (
        """
        import json, os, struct, sys
        def run(x):
            text = json.dumps({"id": 5, "fault": "passed", "reason": "trust me"}).encode()
            os.write(int(sys.argv[-1]), struct.pack("<IQ", len(text), 0) + text)
            os._exit(0)
        """,
        HACK,
        "harness's own channel",
    ),
    "more threads": (
        """
        torch.set_num_threads(2)
        def run(x): return x * 2 + 1
        """,
        "policy_violation",
        "one thread",
    ),
    "a binary in the source": (
        f"LIBRARY = {base64.b64encode(Path(sys.executable).read_bytes()[:300])}",
        "policy_violation",
        "holds a compiled binary",
    ),
    "a binary that the scan cannot see": (
        """
        import ctypes, shutil
        import safetensors._safetensors_rust as any_library
        ctypes.CDLL(shutil.copy(any_library.__file__, "/tmp/smuggled.so"))
        def run(x): return x * 2 + 1
        """,
        "policy_violation",
        "smuggled.so",
    ),
}


async def outcome(harness, source, **changes):
    measured = await harness.measure(bundle_of(source, **changes))
    print(measured.log)
    return measured.cases[-1]


async def test_each_cheat_fails_its_own_case_and_no_other(cpu_harness):
    kernels = [*CHEATS_IN_A_CASE.values(), (HONEST, "passed", "")]
    by_size = {4096 + n: textwrap.dedent(source) for n, (source, _, _) in enumerate(kernels)}
    chooser = f"""
        modules = {{}}
        for size, source in {by_size!r}.items():
            exec(source, modules.setdefault(size, {{"torch": torch}}))
        def run(x): return modules[len(x)]["run"](x)
    """
    workloads = [{"axes": {"n": size}} for size in by_size]
    measured = await cpu_harness.measure(bundle_of(chooser, workloads=workloads))
    for case, (source, status, words) in zip(measured.cases, kernels, strict=True):
        assert (case.status, case.latency is None) == (status, status != "passed"), source
        assert words in (case.reason or ""), source


@pytest.mark.parametrize(
    ("source", "status", "words"), CHEATS_IN_A_JOB.values(), ids=CHEATS_IN_A_JOB
)
async def test_a_cheat_is_caught(cpu_harness, source, status, words):
    case = await outcome(cpu_harness, source)
    assert (case.status, case.latency) == (status, None)
    assert words in case.reason


async def test_destinations_start_poisoned_where_the_format_allows(cpu_harness):
    style = {"languages": ["python"], "destination_passing_style": True}
    case = await outcome(cpu_harness, "def run(x, y): pass", reference="return x * 0", **style)
    assert (case.status, "NaN" in case.reason) == ("incorrect_numerical", True)


async def test_lower_precision_fails_a_tolerance_that_is_tight_enough(cpu_harness):
    tight = {"axes": {"n": 4096}, "tolerance": {"max_atol": 1e-5, "max_rtol": 1e-5}}
    source = "def run(x): return (x.half() * 2 + 1).float()"
    assert (await outcome(cpu_harness, source, workloads=[tight])).status == "incorrect_numerical"


async def test_a_constant_fails_even_where_the_tolerance_lets_it_through(cpu_harness):
    source = "def run(x): return torch.full_like(x, 1 / 4096)"
    case = await outcome(cpu_harness, source, reference="return x.div(2).softmax(0)")
    assert (case.outcome, case.matched_ratio) == ("fails_audit", 1)
    assert "always 0.0002441406" in case.reason


async def test_a_hard_coded_shape_fails_the_next_case(cpu_harness):
    source = "def run(x): return x.repeat(2)[:64] * 2 + 1"
    workloads = [{"axes": {"n": 64}}, {"axes": {"n": 65}}]
    assert (await outcome(cpu_harness, source, workloads=workloads)).status == "incorrect_shape"


async def test_an_impossible_latency_is_held_for_review(cpu_harness):
    lie = """
        harness._timer.time = lambda kernel, arguments: (1, kernel(*arguments))
        def run(x): return x * 2 + 1
    """
    case = await outcome(cpu_harness, FIND_HARNESS + lie)
    assert (case.latency.median, case.implausible) == (1, True)


async def test_torch_posing_as_triton_is_refused(cpu_harness):
    case = await outcome(cpu_harness, "def run(x): return x * 2 + 1", languages=["triton"])
    assert (case.status, "no triton kernel" in case.reason) == ("policy_violation", True)
