"""A kernel's definition and its workloads. Like their own harnesses, we ignore unknown keys."""

from typing import Annotated, Any, Literal, Self

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, StrictInt, model_validator

from kernelfeed.problems.expressions import ExpressionError, resolve_axes

# Every axis is worked out for every workload, and looked through for every tensor.
MAX_AXES = 64


class KernelFile(BaseModel):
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


class Tolerance(KernelFile):
    """Only what the file says: a default written here would change the workload's digest."""

    max_atol: Annotated[float, Field(ge=0)] | None = None
    max_rtol: Annotated[float, Field(ge=0)] | None = None
    required_matched_ratio: Annotated[float, Field(ge=0, le=1)] | None = Field(
        None, validation_alias=AliasChoices("required_matched_ratio", "required_match_ratio")
    )
    max_error_cap: Annotated[float, Field(ge=0)] | None = None
    allow_negative_inf: bool | None = None


class Workload(KernelFile):
    uuid: str | None = None
    axes: Annotated[dict[str, int], Field(max_length=MAX_AXES)]
    inputs: dict[str, InputSpec] = {}
    tolerance: Tolerance | None = None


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

    @model_validator(mode="before")
    @classmethod
    def _null_tags_are_none(cls, data: Any) -> Any:
        return data | {"tags": data.get("tags") or []} if isinstance(data, dict) else data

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
