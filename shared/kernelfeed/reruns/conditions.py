"""How a rerun's timing differed from a claim's, and which verdicts that rules out."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from kernelfeed.harness.measurement import HARNESS_NAME, MATCHING, CaseMeasurement
from kernelfeed.manifests.environment import Environment, Software
from kernelfeed.manifests.protocol import Protocol
from kernelfeed.problems.rule import Conditions
from kernelfeed.text import clip

# A locked clock still reads a step or two off now and then.
_CLOCK_LEEWAY = 0.03
_VERSION = re.compile(r"(\d+)\.(\d+)")


@dataclass(frozen=True, slots=True)
class Setting:
    """Where and how a time was taken."""

    protocol: Protocol
    environment: Environment


@dataclass(frozen=True, slots=True)
class Difference:
    sentence: str
    # It could make the rerun faster than the claim's own run was, or slower.
    flatters: bool = True
    penalizes: bool = True


def differences(
    claim: Setting,
    rerun: Setting,
    source: Conditions,
    cases: Sequence[CaseMeasurement],
    *,
    is_sources_own: bool,
) -> list[Difference]:
    """`is_sources_own` says that the source's machines made the claim, and not just its harness."""
    is_ours = claim.protocol.harness.name == HARNESS_NAME
    on_gpu = rerun.protocol.measurement.timer != "perf_counter"
    found: list[Difference] = []
    if on_gpu and is_ours:
        found += _from_an_earlier_rerun(claim.protocol, rerun.protocol)
    elif on_gpu:
        found += _clocks(rerun, source, cases, is_sources_own=is_sources_own)
    usual = {"torch": source.torch, "CUDA": source.cuda} if is_sources_own else {}
    theirs = usual | _versions(claim.environment.software)
    return found + list(_software(theirs, _versions(rerun.environment.software)))


def timer_of(claim: Setting, source: Conditions) -> str:
    """Another source's manifests say less of its timer than we know from its code."""
    is_ours = claim.protocol.harness.name == HARNESS_NAME
    return claim.protocol.measurement.timer if is_ours else source.timer


def _from_an_earlier_rerun(claim: Protocol, rerun: Protocol) -> Iterator[Difference]:
    def timing(protocol: Protocol) -> str:
        notes = protocol.comparability and protocol.comparability.notes
        return (notes or "").partition(MATCHING)[0]

    if timing(claim) != timing(rerun):
        yield Difference(f"For the claim: {clip(timing(claim))} Here: {clip(timing(rerun))}")


def _clocks(
    rerun: Setting, source: Conditions, cases: Sequence[CaseMeasurement], *, is_sources_own: bool
) -> Iterator[Difference]:
    words = re.split(r"[^A-Z0-9]+", rerun.environment.hardware.product.upper())
    locked = next((mhz for name, mhz in source.locked_mhz.items() if name in words), None)
    readings = [reading for case in cases for reading in case.clocks_mhz or ()]
    low, high = min(readings, default=0), max(readings, default=0)
    here = f"{low} MHz" if low == high else f"{low} to {high} MHz"
    if locked is None:
        if rerun.protocol.device_policy and rerun.protocol.device_policy.clocks_locked:
            yield Difference(f"This GPU's core clock is held at {here}, and its source's is not.")
        return
    remedy = f"Lock it with `nvidia-smi --lock-gpu-clocks={locked}`."
    too_fast, too_slow = high > locked * (1 + _CLOCK_LEEWAY), low < locked * (1 - _CLOCK_LEEWAY)
    if not readings:
        yield Difference(f"Its source locks the core clock at {locked} MHz, and ours is unknown.")
    elif too_fast or too_slow:
        # Somebody who ran the source's harness may have left the clock free, as we did.
        yield Difference(
            f"Its source locks the core clock at {locked} MHz, and this ran at {here}. {remedy}",
            penalizes=is_sources_own or too_slow,
        )
    elif not is_sources_own:
        sentence = f"This ran at {here}, and the claim does not say whether its clock was locked."
        yield Difference(sentence, flatters=False)


def _versions(software: Software) -> dict[str, str | None]:
    framework, libraries = software.framework, software.libraries or {}
    found = {
        "torch": framework.version if framework and "torch" in framework.name else None,
        "CUDA": software.cuda_toolkit,
        "Triton": libraries.get("triton"),
    }
    return {name: version for name, version in found.items() if version}


def _software(claim: dict[str, str | None], rerun: dict[str, str | None]) -> Iterator[Difference]:
    """Any release may lose a kernel its speed. One of another major version may give it some."""
    for name, version in claim.items():
        theirs, ours = (_VERSION.match(each or "") for each in (version, rerun.get(name)))
        if theirs and ours and theirs[0] != ours[0]:
            sentence = f"The claim was made with {name} {theirs[0]}, and this ran with {ours[0]}."
            yield Difference(sentence, flatters=theirs[1] != ours[1])
