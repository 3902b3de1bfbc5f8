"""What `kernelfeed bench` finds."""

from typing import Literal

from pydantic import Field, computed_field

from kernelfeed.models.base import Model
from kernelfeed.models.checking import Counterexample, Outcome


class Ratio(Model):
    """A solution's time over another's, from calls made in alternation on the same inputs."""

    ratio: float
    confidence95: tuple[float, float]
    difference: Literal["faster", "slower", "none"] = Field(
        description="`none` where the interval holds 1: no difference was found."
    )
    pairs: int

    def exceeds(self, percent: float) -> bool:
        return self.confidence95[0] > 1 + percent / 100


class BenchCase(Model):
    name: str
    outcome: Outcome
    reason: str | None = None
    median_ns: int | None = Field(None, description="Null unless it passed and was timed.")
    confidence95: tuple[int, int] | None = None
    speedup: float | None = Field(None, description="The reference's time over its own.")
    vs_baseline: Ratio | None = None
    too_slow: bool = Field(False, description="It fails `failIfSlower`.")
    precision: float | None = Field(None, description="Its typical relative error.")
    bytes_per_second: float | None = Field(None, description="Of its inputs and its outputs.")
    counterexample: Counterexample | None = None
    replay_command: str | None = None
    notes: list[str] = Field(default_factory=list)


class BenchSolution(Model):
    name: str
    file: str | None
    is_baseline: bool
    outcome: Outcome = Field(description="The worst of its cases'.")
    cases: list[BenchCase]
    score_ns: int | None = Field(
        None, description="For a GPU MODE problem: all its cases' times, as `rankingBy` says."
    )
    output: str = Field(description="What it printed, with its compiler's errors and tracebacks.")


class BenchReport(Model):
    problem: str
    hardware: str
    device: str
    timer: str
    sandbox: str
    fail_if_slower: float | None
    ranking_by: Literal["geom", "mean", "last"] | None = None
    solutions: list[BenchSolution] = Field(description="The baseline, if there is one, is last.")
    reference_output: str = ""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def passed(self) -> bool:
        """Every case passed, and none is shown to be too slow."""
        cases = (case for solution in self.solutions for case in solution.cases)
        return all(case.outcome == "passed" and not case.too_slow for case in cases)

    def __getitem__(self, name: str) -> BenchSolution:
        return {solution.name: solution for solution in self.solutions}[name]

    def __bool__(self) -> bool:
        """`assert bench(...)` would otherwise hold whatever was found."""
        return self.passed

    def __str__(self) -> str:
        from kernelfeed.display.bench import as_markdown

        return as_markdown(self)
