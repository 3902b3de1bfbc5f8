import pytest

from kernelfeed.harness.measurement import CaseMeasurement
from kernelfeed.reruns.verdicts import Claim, judge

B200 = "NVIDIA B200"
CLAIM = Claim(B200, 100_000)


def timed(median, low=None, high=None, fastest=None, **more):
    interval = [low or median, high or median]
    latency = {"median": median, "confidence95": interval, "minimum": fastest or interval[0]}
    return CaseMeasurement(status="passed", latency=latency, **more)


def failed(status):
    return CaseMeasurement(status=status, reason="Because.")


def judged(*cases, claim=CLAIM, hardware=B200, timer="cupti", **options):
    return judge(claim, cases, hardware=hardware, timer=timer, **options)


@pytest.mark.parametrize(
    ("case", "verdict"),
    [
        (timed(50_000), "confirmed"),
        (timed(110_000), "confirmed"),
        (timed(109_000, high=120_000), "confirmed"),
        (timed(50_000, high=100_000), "confirmed"),
        (timed(100_000, high=150_000), "inconclusive"),
        (timed(110_001), "slower"),
        (timed(120_000, low=109_000), "inconclusive"),
        (timed(150_000, fastest=105_000), "inconclusive"),
        (timed(10, implausible=True), "inconclusive"),
        (CaseMeasurement(status="passed"), "inconclusive"),
        *((failed(f"incorrect_{what}"), "incorrect") for what in ("shape", "dtype", "numerical")),
        *((failed(s), "incorrect") for s in ("policy_violation", "suspected_reward_hack")),
        *((failed(s), "inconclusive") for s in ("compile_error", "timeout", "invalid_reference")),
    ],
)
def test_a_claim_of_100_us(case, verdict):
    assert judged(case).verdict == verdict


def test_slower_gives_both_figures():
    assert judged(timed(250_000)).reason == "It took 250.0 µs, against a claim of 100.0 µs."


def test_slower_takes_an_interval_that_is_wholly_past_the_limit():
    assert judged(timed(160_000, low=150_000), tolerance=0.5).verdict == "inconclusive"
    assert judged(timed(160_000, low=150_001), tolerance=0.5).verdict == "slower"


def test_one_impossible_case_keeps_a_suite_from_being_confirmed():
    assert judged(timed(10, implausible=True), timed(100_000)).verdict == "inconclusive"


def test_a_suite_compares_by_geometric_mean():
    assert judged(timed(10_000), timed(1_000_000))[::2] == ("confirmed", 100_000)
    assert judged(timed(10_000), failed("timeout"))[::2] == ("inconclusive", None)
    assert judged(failed("timeout"), failed("incorrect_shape")).verdict == "incorrect"


@pytest.mark.parametrize("case", [timed(1), timed(10**9), failed("incorrect_numerical")])
def test_some_claims_cannot_be_judged_whatever_is_measured(case):
    assert judged(case, hardware="AMD EPYC").verdict == "inconclusive"
    assert judged(case, claim=Claim(B200, 100_000, is_source=False)).verdict == "inconclusive"
    assert judged(case, claim=Claim(B200, None)).verdict == "inconclusive"
    assert judged(case, claim=None).verdict == "measured"


def test_the_tolerance_and_the_claims_own_interval_are_allowed_for():
    assert judged(timed(140_000), tolerance=0.5).verdict == "confirmed"
    assert judged(timed(140_000), claim=Claim(B200, 100_000, 130_000)).verdict == "inconclusive"


def test_cuda_events_cannot_call_a_very_short_kernel_slower():
    short = Claim(B200, 2_000)
    assert judged(timed(7_000), claim=short).verdict == "slower"
    assert "CUDA events" in judged(timed(7_000), claim=short, timer="cuda_events").reason
    assert judged(timed(70_000), claim=short, timer="cuda_events").verdict == "slower"
