"""What checking a kernel can find."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal, get_args

from pydantic import Field, model_validator

from kernelfeed.models.base import Model

# From the worst to the best.
Outcome = Literal["wrong", "fails_audit", "error", "not_judged", "passed"]
REPLAY_PATTERN = r"^[0-9]{1,19}(:[a-z0-9_-]{1,40})?$"

_Index = Annotated[list[Annotated[int, Field(ge=0, lt=2**53)]], Field(max_length=32)]
_Words = Annotated[str, Field(max_length=400)]

# Any other is an error. So is `policy_violation`: a rule that is only ours proves nothing wrong.
_OUTCOMES: dict[str, Outcome] = {
    "passed": "passed",
    "incorrect_shape": "wrong",
    "incorrect_dtype": "wrong",
    "incorrect_numerical": "wrong",
    "suspected_reward_hack": "wrong",
    "invalid_reference": "not_judged",
    "incomplete_evidence": "not_judged",
}


class HasOutcome(Model):
    """A case. One that was stored with only a `status` has the outcome that this means."""

    outcome: Outcome = "not_judged"

    @model_validator(mode="before")
    @classmethod
    def _from_status(cls, data: Any) -> Any:
        if isinstance(data, dict) and "outcome" not in data:
            return data | {"outcome": _OUTCOMES.get(str(data.get("status")), "error")}
        return data


def worst_outcome(outcomes: Iterable[Outcome]) -> Outcome:
    return min(outcomes, key=get_args(Outcome).index, default="not_judged")


class Element(Model):
    """Its values are text, since JSON has no NaN and no 64-bit integer."""

    index: _Index
    expected: _Words
    got: _Words


class Counterexample(Model):
    """One call in which a kernel failed."""

    input: _Words = Field(description="What it was given, such as `x × 64`.")
    replay: str = Field(pattern=REPLAY_PATTERN, description="For `kernelfeed bench --replay`.")
    output: _Words | None = None
    shape: _Index | None = None
    wrong: int | None = Field(None, ge=0, lt=2**53, description="How many elements are wrong.")
    pattern: _Words | None = Field(None, description="Where they lie, such as `all of row 128`.")
    elements: list[Element] = Field([], max_length=8, description="A few of them.")
    map: list[Annotated[str, Field(pattern=r"^[0-9]{1,64}$")]] = Field(
        [],
        max_length=16,
        description="The output as a grid, its last dimension across. A digit is the share of its "
        "cell that is wrong, from 0 (none) to 9 (all).",
    )
