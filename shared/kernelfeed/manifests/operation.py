"""What is computed."""

from collections.abc import Iterable
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from kernelfeed.manifests.fields import (
    ArtifactRef,
    Envelope,
    Integer,
    Natural,
    Slug,
    Strict,
    Text2000,
    Token,
)
from kernelfeed.manifests.names import kebab


class Axis(Strict):
    role: Literal["variable", "constant", "derived"]
    type: Literal["integer"]
    value: Integer | None = None
    minimum: Integer | None = None
    maximum: Integer | None = None
    expression: Annotated[str, Field(pattern=r"^[a-z0-9_+\-*%/() ]+$", max_length=200)] | None = (
        None
    )

    @model_validator(mode="after")
    def _role_is_backed(self) -> Self:
        if self.role == "constant" and self.value is None:
            raise ValueError("a constant axis needs a value")
        if self.role == "derived" and self.expression is None:
            raise ValueError("a derived axis needs an expression")
        return self


class TensorType(Strict):
    shape: Annotated[list[Natural | Token], Field(min_length=1)]
    dtype: Token
    layout: Literal["row_major", "col_major", "contiguous", "strided"] | None = None


class ScalarType(Strict):
    dtype: Token


class Argument(Strict):
    name: Token
    tensor: TensorType | None = None
    scalar: ScalarType | None = None

    @model_validator(mode="after")
    def _is_one_thing(self) -> Self:
        if (self.tensor is None) == (self.scalar is None):
            raise ValueError("an argument is either a tensor or a scalar")
        return self


class Semantics(Strict):
    expression: Text2000 | None = None
    mutation: Literal["none", "in_place", "destination"]
    determinism: Literal["deterministic", "nondeterministic", "unspecified"]


class Reference(Strict):
    language: Token
    artifact: ArtifactRef | None = None


class Signature(Strict):
    family: Slug
    axes: dict[Token, Axis]
    inputs: Annotated[list[Argument], Field(min_length=1)]
    outputs: Annotated[list[Argument], Field(min_length=1)]
    semantics: Semantics
    reference: Reference | None = None


class OperationSpec(Envelope):
    kind: Literal["OperationSpec"]
    spec: Signature


def model_labels(tags: Iterable[str]) -> dict[str, str] | None:
    """The format has no place for `model:` tags, so they travel as labels, outside the digest."""
    models = {kebab(tag.removeprefix("model:")) for tag in tags if tag.startswith("model:")}
    return {f"model_{n}": model for n, model in enumerate(sorted(models - {""}), 1)} or None


def models_of(operation: OperationSpec) -> list[str]:
    labels = operation.metadata.labels or {}
    return [kebab(value) for name, value in labels.items() if name.startswith("model_")]
