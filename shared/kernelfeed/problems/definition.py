"""A kernel's definition and its workloads. Like their own harnesses, we ignore unknown keys."""

from collections.abc import Mapping
from operator import not_
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, StrictInt, model_validator

from kernelfeed.problems.expressions import ExpressionError, resolve_axes
from kernelfeed.text import clip

# Every axis is worked out for every workload, and looked through for every tensor.
MAX_AXES = 64

Json = dict[str, Any]
Value = bool | int | float | str | list[int]
Arguments = Annotated[dict[str, Value], Field(max_length=MAX_AXES)]


class KernelFile(BaseModel):
    """Newer fields are not written while empty, so a request has one digest in every release."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)


class AxisSpec(KernelFile):
    type: Literal["const", "var", "expr"]
    value: int | None = None
    expression: str | None = None
    description: str | None = None

    @model_validator(mode="after")
    def _type_is_backed(self) -> Self:
        if self.type == "const" and self.value is None:
            raise ValueError("a const axis needs a value")
        if self.type == "expr" and not self.expression:
            raise ValueError("an expr axis needs an expression")
        return self


class TensorSpec(KernelFile):
    shape: list[str | StrictInt] | None = None
    dtype: str
    description: str | None = None

    def concrete_shape(self, axes: dict[str, int]) -> list[int]:
        sizes, axes = [], {name.lower(): value for name, value in axes.items()}
        for dimension in self.shape or ():
            if isinstance(dimension, int) or dimension.isdecimal():
                sizes.append(int(dimension))
            elif dimension.lower() in axes:
                sizes.append(axes[dimension.lower()])
            else:
                raise ExpressionError(f"axis {dimension} has no value")
        return sizes


class InputSpec(KernelFile):
    type: Literal["random", "scalar", "safetensors", "custom"] = "random"
    value: bool | int | float | None = None
    path: str | None = None
    tensor_key: str | None = None
    digest: str | None = Field(
        None, exclude_if=not_, description="Of its safetensors file, among the `files`."
    )


class Tolerance(KernelFile):
    """Only what the file says: a default written here would change the workload's digest."""

    # Kept, so that a rerun can refuse them by name. A trace that has them is still a result.
    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, bool | float | str | None] = Field(init=False)

    max_atol: Annotated[float, Field(ge=0)] | None = None
    max_rtol: Annotated[float, Field(ge=0)] | None = None
    required_matched_ratio: Annotated[float, Field(ge=0, le=1)] | None = None
    max_error_cap: Annotated[float, Field(ge=0)] | None = None
    allow_negative_inf: bool | None = None


class Workload(KernelFile):
    uuid: str | None = None
    axes: Annotated[dict[str, int], Field(max_length=MAX_AXES)]
    inputs: dict[str, InputSpec] = {}
    tolerance: Tolerance | None = None
    arguments: Arguments | None = Field(
        None,
        exclude_if=not_,
        description="For a problem that is code: its parameters that are not whole numbers.",
    )

    @property
    def parameters(self) -> dict[str, Value]:
        return {**self.axes, **(self.arguments or {})}

    @property
    def name(self) -> str:
        return case_name(self.parameters)


def case_name(parameters: Mapping[str, Value]) -> str:
    pairs = (f"{name}={str(value).replace(', ', ',')}" for name, value in parameters.items())
    return clip(", ".join(pairs) or "its one size")


class ProblemCode(KernelFile):
    """The rest of a problem that declares no tensors, and makes its inputs with its own code."""

    files: dict[str, str] = Field({}, description="By name, what its reference imports.")
    tests: list[Arguments] = Field([], description="Untimed cases that a solution must pass too.")
    ranking_by: Literal["last", "mean", "geom"] = "mean"
    gpus: Annotated[int, Field(ge=1)] = 1


class Definition(KernelFile):
    name: Annotated[str, Field(min_length=1, max_length=200)]
    op_type: str | None = None
    description: str | None = None
    tags: list[str] = []
    axes: Annotated[dict[str, AxisSpec], Field(max_length=MAX_AXES)]
    inputs: dict[str, TensorSpec]
    outputs: dict[str, TensorSpec]
    reference: str | None = None
    custom_inputs_entrypoint: str | None = None
    problem_code: ProblemCode | None = Field(None, exclude_if=not_)

    @model_validator(mode="before")
    @classmethod
    def _one_spelling(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        # FlashInfer-Bench's name for `op_type` in 2025.
        older = {"op_type": data["type"]} if isinstance(data.get("type"), str) else {}
        return older | data | {"tags": data.get("tags") or []}

    def resolve_axes(self, workload: Workload) -> dict[str, int]:
        """The value of every axis in this workload: given, constant and derived.

        Case is ignored, as in manifests: real definitions declare `B` and then write `b * 2`.
        """
        known, expressions = {}, {}
        for name, axis in self.axes.items():
            if axis.type == "const" and axis.value is not None:
                known[name.lower()] = axis.value
            elif axis.type == "expr" and axis.expression:
                expressions[name.lower()] = axis.expression.lower()
        known |= {name.lower(): value for name, value in workload.axes.items()}
        values = resolve_axes(known, expressions)
        spellings = {name.lower(): name for name in (*workload.axes, *self.axes)}
        return {spellings[name]: value for name, value in values.items()}
