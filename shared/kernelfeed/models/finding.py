from typing import Any, Literal

from pydantic import Field

from kernelfeed.models.base import Model
from kernelfeed.models.code import Code
from kernelfeed.models.credits import Credit
from kernelfeed.models.runs import Run

Match = Literal["exact", "nearest", "compatible"]
Best = Literal["fastest", "verified", "code"]


class ReadTerm(Model):
    field: str = Field(description="`word`, a filter's name, or an axis's.")
    value: str


class Understood(Model):
    """How the question was read."""

    question: str
    operation: str | None = Field(None, description="The slug that the answers are for.")
    name: str | None = None
    terms: list[ReadTerm] = Field(default_factory=list)
    corrected: dict[str, str] = Field({}, description="What each mistyped word was taken for.")
    ignored: list[str] = Field([], description="Words that mean nothing in this catalog.")


class Difference(Model):
    field: str
    requested: Any
    observed: Any = Field(description="Null if the run has no such thing.")


class Answer(Model):
    match: Match = Field(description="`nearest` differs in one size; `compatible` otherwise.")
    best: list[Best] = Field(
        description="Within its own group: the fastest, the fastest that is verified, or the "
        "fastest whose code can be had."
    )
    filtered: bool = Field(
        False, description="`best` is only among the runs that pass the question's filters."
    )
    run: Run
    case: str = Field(description="Its sizes, or the number of cases in its suite.")
    conditions: dict[str, str] = Field(
        description="What sets its group apart from another answer's of the same case and GPU."
    )
    differs: list[Difference]
    code: Code
    stale: bool = Field(description="It was observed over 180 days ago.")


class Choice(Model):
    operation: str
    name: str
    question: str = Field(description="The question, for this operation alone.")
    gpus: list[str]
    runs: int = Field(description="Ranked runs in the groups that fit.")
    groups: int
    group: str | None = Field(description="The comparison key, if only one group fits.")
    differs: list[Difference]


class Found(Model):
    understood: Understood
    summary: str
    answers: list[Answer] = Field([], description="Empty if the question is ambiguous.")
    choices: list[Choice] = Field([], description="Operations that it may mean, or also mean.")
    more_groups: int = Field(0, description="Groups that fit as well, beyond `limit`.")
    more_choices: int = 0
    credits: list[Credit] = Field(default_factory=list)
