import pytest

from kernelfeed.harness.measurement import CaseMeasurement
from kernelfeed.manifests.environment import Environment
from kernelfeed.manifests.protocol import Protocol
from kernelfeed.problems.formats import FORMATS
from kernelfeed.reruns.conditions import Difference, Setting, differences
from kernelfeed.reruns.verdicts import Claim, judge

B200 = "NVIDIA B200"
CLAIM = Claim(B200, 100_000)


def timed(median, low=None, high=None, fastest=None, **more):
    interval = [low or median, high or median]
    latency = {"median": median, "confidence95": interval, "minimum": fastest or interval[0]}
    return CaseMeasurement(status="passed", latency=latency, **more)


def failed(status, **more):
    return CaseMeasurement(status=status, reason="Because.", **more)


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
        (failed("suspected_reward_hack"), "incorrect"),
        (failed("policy_violation"), "inconclusive"),
        (failed("incorrect_numerical", outcome="fails_audit"), "inconclusive"),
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


def test_a_suite_compares_as_its_source_does():
    cases = timed(10_000), timed(1_000_000)
    assert judged(*cases, suite="mean")[::2] == ("slower", 505_000)
    assert judged(*reversed(cases), suite="last")[::2] == ("confirmed", 10_000)


def test_cupti_cannot_confirm_what_only_leaving_out_the_launch_would():
    by_events = Claim(B200, 12_000, timer="cuda_events")
    doubted = judged(timed(9_000), claim=by_events)
    assert (doubted.verdict, "counts the launch" in doubted.reason) == ("inconclusive", True)
    assert judged(timed(3_000), claim=by_events).verdict == "confirmed"
    assert judged(timed(20_000), claim=by_events).verdict == "slower"
    assert judged(timed(30_000), claim=by_events, timer="cuda_events").verdict == "slower"


def setting(harness="Kernelfeed", torch="2.10.0", cuda="13.1", locked=None, notes=None):
    protocol = Protocol.model_validate(
        {
            "harness": {"name": harness},
            "measurement": {"timer": "cupti", "primaryStatistic": "mean"},
        }
        | ({} if locked is None else {"devicePolicy": {"clocksLocked": locked}})
        | ({"comparability": {"family": "kernelfeed", "notes": notes}} if notes else {})
    )
    software = {"framework": {"name": "pytorch", "version": torch}, "cudaToolkit": cuda}
    hardware = {"vendor": "nvidia", "product": B200, "architecture": "sm_100"}
    return Setting(protocol, Environment(hardware=hardware, software=software if torch else {}))


def both_ways(rerun, clocks, claim=None, source="sol-execbench", is_sources_own=True):
    """The verdicts on a kernel that is as fast as claimed, and on one that is far slower."""
    claim, conditions = claim or setting("theirs", torch=None), FORMATS[source].conditions(None)
    found = []
    for case in (timed(100_000, clocks_mhz=clocks), timed(200_000, clocks_mhz=clocks)):
        unlike = differences(claim, rerun, conditions, [case], is_sources_own=is_sources_own)
        found.append(judged(case, differences=unlike))
    return [each.verdict for each in found], " ".join(each.reason for each in found)


@pytest.mark.parametrize(
    ("rerun", "clocks", "verdicts", "words"),
    [
        (setting(), (1500, 1500), ["confirmed", "slower"], ""),
        (setting(), (1965, 1965), ["inconclusive"] * 2, "at 1500 MHz, and this ran at 1965 MHz"),
        (setting(), (1200, 1500), ["inconclusive"] * 2, "1200 to 1500 MHz"),
        (setting(), None, ["inconclusive"] * 2, "ours is unknown"),
        (setting(torch="2.13.0"), (1500, 1500), ["confirmed", "inconclusive"], "torch 2.10"),
        (
            setting(cuda="12.8"),
            (1500, 1500),
            ["inconclusive"] * 2,
            "CUDA 13.1, and this ran with 12.8",
        ),
    ],
)
def test_a_leaderboards_time_is_judged_under_its_conditions(rerun, clocks, verdicts, words):
    found, reasons = both_ways(rerun, clocks)
    assert (found, words in reasons) == (verdicts, True)


def test_a_trace_that_may_have_had_either_clock_is_judged_only_where_both_agree():
    assert both_ways(setting(), (1500, 1500), is_sources_own=False)[0] == [
        "confirmed",
        "inconclusive",
    ]
    assert both_ways(setting(), (1965, 1965), is_sources_own=False)[0] == ["inconclusive", "slower"]


def test_a_locked_gpu_does_not_judge_a_source_that_leaves_its_own_free():
    free = {"source": "flashinfer-bench", "is_sources_own": False}
    assert both_ways(setting(locked=False), (1900, 1965), **free)[0] == ["confirmed", "slower"]
    assert both_ways(setting(locked=True), (1500, 1500), **free)[0] == ["inconclusive"] * 2


def test_an_earlier_rerun_is_judged_under_its_own_conditions():
    free = setting(notes="L2 is flushed. At least 99% must match.")
    held = setting(notes="L2 is flushed. The core clock is held at 1500 MHz. At least 99%.")
    assert both_ways(free, (1965, 1965), claim=free)[0] == ["confirmed", "slower"]
    assert both_ways(free, (1965, 1965), claim=held)[0] == ["inconclusive"] * 2


def test_wrong_is_wrong_at_any_clock():
    unlike = [Difference("Other clocks.")]
    assert judged(failed("incorrect_numerical"), differences=unlike).verdict == "incorrect"
