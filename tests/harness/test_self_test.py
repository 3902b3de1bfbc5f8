"""`doctor --self-test`, and the worker's own test of its timer."""

import pytest

from kernelfeed.errors import KernelfeedError
from kernelfeed.harness.harness import Harness
from kernelfeed.harness.self_test import SelfTest
from kernelfeed.harness.timer_test import Reading
from kernelfeed_worker import app
from kernelfeed_worker.key import ensure_key
from tests.support.commands import kernelfeed


async def test_this_machine_passes_and_one_surprise_would_fail_it(bubblewrap):
    diagnosis = (await kernelfeed("doctor", "--self-test", "--device", "cpu", "--json")).json()
    test = SelfTest.model_validate(diagnosis["selfTest"])
    assert (diagnosis["ready"], test.passed, len(test.timer)) == (True, True, 3)
    assert {kernel.outcome for kernel in test.kernels} == {"passed", "wrong"}
    test.kernels[1].outcome = "passed"
    assert not test.passed


@pytest.mark.parametrize(
    ("timer", "ours", "torchs", "agrees"),
    [
        ("cupti", 51_000, 52_000, True),
        ("cupti", 25_000, 52_000, False),
        ("cupti", 75_000, 52_000, False),
        ("cuda_events", 75_000, 52_000, True),
        ("perf_counter", 100_000, 100_000, False),
        ("perf_counter", 50_000, 100_000, False),
    ],
)
def test_a_reading_must_agree_with_torch_and_with_the_known_length(timer, ours, torchs, agrees):
    reading = Reading(timer=timer, kernel="a spin", known_ns=50_000, ours_ns=ours, torch_ns=torchs)
    assert reading.agrees == agrees


async def test_a_worker_whose_timer_runs_slow_does_not_start(bubblewrap, monkeypatch, tmp_path):
    read = Harness.read_timer

    async def halved(harness):
        return [r.model_copy(update={"ours_ns": r.ours_ns // 2}) for r in await read(harness)]

    monkeypatch.setattr(Harness, "read_timer", halved)
    monkeypatch.setattr(app, "serve", lambda *_: pytest.fail("it went on to take jobs"))
    ensure_key(tmp_path / "runner.key")
    monkeypatch.setenv("KERNELFEED_RUNNER_KEY_FILE", str(tmp_path / "runner.key"))
    monkeypatch.setenv("KERNELFEED_REDIS_URL", f"unix://{tmp_path}/never-used")
    with pytest.raises(KernelfeedError, match="The timer cannot be trusted here"):
        await app.run()
