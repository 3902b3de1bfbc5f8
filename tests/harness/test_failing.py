"""Whatever a kernel or a reference does, the result is a measurement with a log."""

import time
from dataclasses import replace
from unittest.mock import Mock

import pytest

from tests.support.kernels import bundle_of, statuses

TWO_CASES = [{"axes": {"n": 8}}, {"axes": {"n": 16}}]
ENDINGS = {
    "crashes": ("ctypes.string_at(0)", "runtime_error", "SIGSEGV"),
    "exits early": ("os._exit(0)", "runtime_error", "exited early, with the code 0"),
    "floods": ("while True: print('x' * 999)", "resource_exceeded", "printed more than 8 MiB"),
    "eats memory": (
        "hoard = [torch.ones(1 << 24) for _ in range(24)]; time.sleep(600)",
        "resource_exceeded",
        "more than 1,024 MiB",
    ),
    "forks": (
        "os.system('for n in $(seq 200); do sleep 600 & done; wait')",
        "resource_exceeded",
        "more than 64 processes",
    ),
}


def within(harness, **limits):
    return replace(harness, limits=replace(harness.limits, **limits))


def kernel_that(does):
    return f"import ctypes, os, time\ndef run(x):\n    print('last words')\n    {does}"


@pytest.mark.parametrize(("does", "status", "words"), ENDINGS.values(), ids=ENDINGS)
async def test_a_kernel_that_ends_the_job_leaves_every_case_accounted_for(
    cpu_harness, does, status, words
):
    harness = cpu_harness if "hoard" not in does else within(cpu_harness, memory_bytes=1 << 30)
    measured = await harness.measure(bundle_of(kernel_that(does), workloads=TWO_CASES))
    assert statuses(measured) == [status, "incomplete_evidence"]
    assert words in measured.cases[0].reason
    assert "last words" in measured.log
    assert len(measured.log) < 100_000


async def test_a_kernel_that_hangs_times_out(cpu_harness):
    bundle = bundle_of(kernel_that("time.sleep(600)"))
    (case,) = (await within(cpu_harness, call_seconds=3).measure(bundle)).cases
    assert (case.status, case.reason) == ("timeout", "It gave no answer in 3 s.")


async def test_a_job_past_its_time_is_a_result(cpu_harness):
    bundle = bundle_of(kernel_that("time.sleep(600)"))
    (case,) = (await within(cpu_harness, job_seconds=0.2).measure(bundle)).cases
    assert (case.status, case.reason) == ("timeout", "The job took more than 0.2 s.")


async def test_a_case_too_large_for_this_worker_is_refused_before_it_is_made(cpu_harness):
    bundle = bundle_of("def run(x): return x", workloads=[{"axes": {"n": 1 << 32}}])
    (case,) = (await within(cpu_harness, memory_bytes=6 << 30).measure(bundle)).cases
    assert case.outcome == "not_judged"
    assert "take 49,152 MiB, and this worker has room for 6,144 MiB" in case.reason


async def test_a_kernel_that_does_not_load_fails_every_case(cpu_harness):
    measured = await cpu_harness.measure(bundle_of("def run(x) return", workloads=TWO_CASES))
    assert statuses(measured) == ["compile_error"] * 2
    assert "SyntaxError" in measured.cases[0].reason
    assert "def run(x) return" in measured.log


async def test_an_exception_fails_one_case_and_its_text_stays_text(cpu_harness):
    source = r"""
        def run(x):
            assert len(x) == 16, "\x1b[2J\0\ud800" + "long" * 9999
            return x * 2 + 1
    """
    measured = await cpu_harness.measure(bundle_of(source, workloads=TWO_CASES))
    assert statuses(measured) == ["runtime_error", "passed"]
    assert measured.cases[0].reason.isprintable()
    assert len(measured.cases[0].reason) <= 600
    assert all(line.isprintable() for line in measured.log.split("\n"))


async def test_a_faulty_reference_is_never_blamed_on_the_kernel(cpu_harness):
    reference = """
        import os
        def run(x):
            faults = [lambda: 1 / 0, lambda: x / 0, lambda: torch.rand(len(x)) + 9, x.double]
            return [*faults, lambda: os._exit(3)][len(x) - 10]()
    """
    workloads = [{"axes": {"n": n}} for n in range(10, 15)]
    bundle = bundle_of("def run(x): return x", reference=reference, workloads=workloads)
    measured = await cpu_harness.measure(bundle)
    assert statuses(measured) == ["invalid_reference"] * 5
    causes = ("ZeroDivisionError", "NaN or infinity", "each time", "float64", "the code 3")
    for case, cause in zip(measured.cases, causes, strict=True):
        assert cause in case.reason


async def test_a_worker_that_was_frozen_does_not_blame_the_kernel(cpu_harness, monkeypatch):
    frozen = 0

    def monotonic():
        """Three minutes pass between any two of the first looks at the clock."""
        nonlocal frozen
        frozen = min(frozen + 180, 1800)
        return time.monotonic() + frozen

    monkeypatch.setattr("kernelfeed.harness.sandbox.process.time", Mock(monotonic=monotonic))
    measured = await cpu_harness.measure(bundle_of("def run(x): raise ValueError"))
    assert statuses(measured) == ["runtime_error"]
