"""What the harness is asked to do with a bundle, and what it makes of it."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import Field

from kernelfeed.errors import UsageError
from kernelfeed.manifests.run import Latency, Status
from kernelfeed.models.base import Model
from kernelfeed.models.checking import REPLAY_PATTERN, Counterexample, HasOutcome
from kernelfeed.problems.rule import Conditions

HARNESS_NAME = "Kernelfeed"

# In a reason, what follows this was worded by a problem's own code, which may be private.
QUOTING = " It says: "
# In a protocol's notes, what comes before this is about timing. Stored digests cover the words.
MATCHING = " At least "


@dataclass(frozen=True)
class Checks:
    timed: bool = True
    audit: bool = True
    # A counterexample's `replay`. Its input is tried first.
    replay: str | None = None
    # In alternation, it takes part in the first rounds only.
    briefly: bool = False
    # False if some cases were chosen, and the problem's last is not among them.
    has_last_case: bool = True

    def __post_init__(self) -> None:
        if self.replay is not None and not re.fullmatch(REPLAY_PATTERN, self.replay):
            raise UsageError(
                "BAD_REPLAY", f"A replay is SEED or SEED:PROBE, as printed, not {self.replay!r}."
            )


EVERY_CHECK = Checks()


class CaseMeasurement(HasOutcome):
    status: Status
    reason: str | None = Field(None, description="Why it did not pass, or what else failed.")
    counterexample: Counterexample | None = None
    notes: list[Annotated[str, Field(max_length=400)]] = Field([], max_length=20)
    audited: bool = Field(False, description="The audit was among its checks.")
    precision: float | None = Field(None, description="Its typical relative error.")
    latency: Latency | None = Field(None, description="Absent unless it passed and was timed.")
    samples_ns: list[int] = Field(default_factory=list)
    clocks_mhz: tuple[int, int] | None = Field(
        None, description="The GPU's lowest and highest core clock while it was timed."
    )
    bytes_moved: int | None = Field(None, description="The size of its inputs and outputs.")
    max_absolute_error: float | None = None
    max_relative_error: float | None = None
    matched_ratio: float | None = None
    implausible: bool = Field(False, description="Faster than the hardware could move its bytes.")


def held_clock(cases: Sequence[CaseMeasurement], highest_mhz: int | None) -> int | None:
    """A clock that never moved, and stayed under what the GPU can reach, was locked there."""
    readings = {reading for case in cases for reading in case.clocks_mhz or ()}
    if len(readings) != 1 or highest_mhz is None:
        return None
    return clock if (clock := readings.pop()) < highest_mhz else None


class Measurement(Model):
    protocol: dict[str, Any] = Field(description="A BenchmarkProtocol manifest.")
    environment: dict[str, Any] = Field(description="An ExecutionEnvironment manifest.")
    sandbox: str
    cases: list[CaseMeasurement] = Field(description="One for each workload, in their order.")
    log: str
    conditions: Conditions | None = Field(None, description="Those of its problem's source.")


@dataclass(frozen=True)
class Attempt:
    """One of several solutions that ran in alternation."""

    cases: list[CaseMeasurement]
    # By case, and without waits for a core. Where two solutions passed, theirs pair off.
    samples: list[list[int]]
    output: str
    reference_output: str


# Whether to stop timing a case, given each solution's samples, and the seconds spent on each.
IsEnough = Callable[[Sequence[Sequence[int]], float], bool]
