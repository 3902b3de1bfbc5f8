"""What a measurement says of a claim. Doubt never counts against the claimant."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from kernelfeed.catalog.gpus import same_product
from kernelfeed.harness.measurement import CaseMeasurement
from kernelfeed.manifests.run import Latency
from kernelfeed.models.checking import worst_outcome
from kernelfeed.models.reruns import Verdict
from kernelfeed.problems.rule import SUITES
from kernelfeed.reruns.conditions import Difference
from kernelfeed.text import format_measurement

DEFAULT_TOLERANCE = 0.10
# An interval wider than this part of its median settles nothing that it straddles.
NOISE_LIMIT = 0.25
# CUDA events also time the launch, which may add this much to a kernel's own time.
EVENT_OVERHEAD_NS = 10_000


@dataclass(frozen=True, slots=True)
class Claim:
    hardware: str
    # None unless the run passed and has a latency.
    nanoseconds: float | None
    # The top of its own confidence interval, if it has one.
    high: float | None = None
    # The code that ran is known to be the code that made the claim.
    is_source: bool = True
    timer: str = "cupti"


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


class Judgement(NamedTuple):
    verdict: Verdict
    reason: str
    measured_ns: float | None


def judge(
    claim: Claim | None,
    cases: Sequence[CaseMeasurement],
    *,
    hardware: str,
    timer: str,
    suite: str = "geom",
    differences: Sequence[Difference] = (),
    tolerance: float = DEFAULT_TOLERANCE,
) -> Judgement:
    latencies = [case.latency for case in cases if case.outcome == "passed" and case.latency]
    measured = _suite_estimate(latencies, suite) if len(latencies) == len(cases) else None
    value = measured.value if measured else None
    described = _describe(cases, value, suite)
    if claim is None:
        return Judgement("measured", described, value)
    if doubt := _cannot_be_judged(claim, hardware):
        return Judgement("inconclusive", f"{doubt} {described}", value)
    if wrong := [case for case in cases if case.outcome == "wrong"]:
        return Judgement("incorrect", _failures(wrong, len(cases)), value)
    if measured is None:
        return Judgement("inconclusive", described, value)
    if any(case.implausible for case in cases):
        return Judgement("inconclusive", "It ran faster than the hardware's limit allows.", value)
    if timer == "cuda_events":
        measured = measured._replace(low=_suite_estimate(latencies, suite, -EVENT_OVERHEAD_NS).low)
    verdict, reason = _compare(claim, measured, timer, tolerance)
    if verdict == "confirmed" and timer == "cupti" and claim.timer != "cupti":
        launched = _suite_estimate(latencies, suite, EVENT_OVERHEAD_NS)
        if _compare(claim, launched, timer, tolerance)[0] != "confirmed":
            name = claim.timer.replace("_", " ").replace("cuda", "CUDA")
            sentence = f"Its source's timer ({name}) counts the launch too, and CUPTI does not."
            differences = [*differences, Difference(sentence)]
    bearing = [d for d in differences if (d.flatters if verdict == "confirmed" else d.penalizes)]
    if bearing:
        return Judgement("inconclusive", " ".join([reason, *(d.sentence for d in bearing)]), value)
    return Judgement(verdict, reason, value)


def _cannot_be_judged(claim: Claim, hardware: str) -> str | None:
    if not same_product(claim.hardware, hardware):
        return f"The claim is for {claim.hardware}, and this ran on {hardware}."
    if not claim.is_source:
        return "No admin has vouched that this bundle is the run's code."
    if claim.nanoseconds is None:
        return "The run claims no time for a correct kernel."
    return None


def _compare(claim: Claim, measured: Estimate, timer: str, tolerance: float) -> tuple[Verdict, str]:
    assert claim.nanoseconds is not None
    figures = f"It took {_time(measured.value)}, against a claim of {_time(claim.nanoseconds)}."
    limit = claim.nanoseconds * (1 + tolerance)
    noisy = measured.high - measured.value > measured.value * NOISE_LIMIT
    if measured.high <= limit or (measured.value <= limit and not noisy):
        return "confirmed", figures
    if measured.low > max(claim.nanoseconds, claim.high or 0) * (1 + tolerance):
        return "slower", figures
    if "event" in timer and measured.value > limit:
        return "inconclusive", f"{figures} CUDA events cannot settle a difference so small."
    return "inconclusive", f"{figures} The samples are too noisy to settle it."


def _suite_estimate(latencies: Sequence[Latency], suite: str, added: float = 0) -> Estimate:
    columns, (_, combine) = zip(*map(_estimate, latencies), strict=True), SUITES[suite]
    return Estimate(*(round(combine([max(1, x + added) for x in column])) for column in columns))


def _estimate(latency: Latency) -> Estimate:
    """A busy machine slows most samples at once, which the median's interval does not show.

    So the low bound reaches down to the fastest of them.
    """
    value = latency.median if latency.median is not None else latency.mean or 0
    interval = latency.confidence95 or [value]
    return Estimate(value, min(*interval, latency.minimum or value), max(interval))


def _describe(cases: Sequence[CaseMeasurement], value: float | None, suite: str) -> str:
    if failed := [case for case in cases if case.outcome != "passed"]:
        return _failures(failed, len(cases))
    if value is None:
        return "It passed, but could not be timed here."
    over = f", as {SUITES[suite][0]} of {len(cases)} cases" if len(cases) > 1 else ""
    return f"It passed, and took {_time(value)}{over}."


def _failures(failed: Sequence[CaseMeasurement], total: int) -> str:
    worst = worst_outcome(case.outcome for case in failed)
    alike = [case for case in failed if case.outcome == worst]
    which = "It" if total == 1 else f"{len(alike)} of {total} cases"
    what = {"fails_audit": "failed the audit", "not_judged": "could not be judged"}.get(
        worst, f"did not pass ({alike[0].status})"
    )
    return f"{which} {what}" + (f": {alike[0].reason}" if alike[0].reason else ".")


def _time(nanoseconds: float) -> str:
    return format_measurement(nanoseconds, "ns")
