"""An operation as the sources' tables write it, and the manifests of it and of its cases."""

import re
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, ConfigDict

from kernelfeed.manifests import OperationSpec, Sealed, WorkloadCase, make, present
from kernelfeed.manifests.fields import MAX_INTEGER
from kernelfeed.manifests.operation import model_labels
from kernelfeed.problems.expressions import resolve_axes
from kernelfeed.text import clip

_ARGUMENT = re.compile(r"(\w+): (\w+)(?:\[(.+)\])? ?(\w+)?")
# The comparator of a case whose outputs nobody checked.
NOT_ASSERTED = "not_asserted"


class Signature(BaseModel):
    """An argument reads `a: bf16[m, k] row_major`; a scalar has no shape."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    name: str
    title: str
    family: str
    # Such as `model:deepseek-r1`.
    tags: list[str] = []
    variables: list[str]
    constants: dict[str, int] = {}
    derived: dict[str, str] = {}
    inputs: list[str]
    outputs: list[str]

    def manifest(self, reference: dict[str, Any] | None = None) -> Sealed[OperationSpec]:
        axes: dict[str, dict[str, Any]] = {name: {"role": "variable"} for name in self.variables}
        axes |= {name: {"role": "constant", "value": v} for name, v in self.constants.items()}
        axes |= {name: {"role": "derived", "expression": e} for name, e in self.derived.items()}
        spec = present(
            family=self.family,
            axes={name: axis | {"type": "integer"} for name, axis in axes.items()},
            inputs=[_argument(text) for text in self.inputs],
            outputs=[_argument(text) for text in self.outputs],
            semantics={"mutation": "none", "determinism": "unspecified"},
            reference=reference,
        )
        metadata = present(name=self.name, title=clip(self.title), labels=model_labels(self.tags))
        return make(OperationSpec, metadata, spec)


def case_of(
    operation: Sealed[OperationSpec],
    axes: Mapping[str, int],
    comparator: str,
    *,
    scalars: dict[str, Any] | None = None,
    dtype: str | None = None,
) -> Sealed[WorkloadCase]:
    """`dtype` is what the operation's `float` stands for."""
    spec, metadata = operation.manifest.spec, operation.manifest.metadata
    known = {name: axis.value for name, axis in spec.axes.items() if axis.value is not None}
    derived = {name: axis.expression for name, axis in spec.axes.items() if axis.expression}
    sizes = resolve_axes(known | dict(axes), derived)
    tensors = {}
    for argument in spec.inputs:
        if tensor := argument.tensor:
            if missing := [d for d in tensor.shape if isinstance(d, str) and d not in sizes]:
                raise ValueError(f"the case gives no {missing[0]}")
            tensors[argument.name] = {
                "shape": [sizes[d] if isinstance(d, str) else d for d in tensor.shape],
                "dtype": dtype if dtype and tensor.dtype == "float" else tensor.dtype,
            }
    named = ", ".join(filter(None, [*(f"{name}={size}" for name, size in axes.items()), dtype]))
    return make(
        WorkloadCase,
        {"name": f"{metadata.name}-case", "title": clip(f"{metadata.title} · {named}")},
        present(
            operationSpecDigest=operation.digest,
            axes=dict(axes),
            tensors=tensors,
            scalars=scalars or None,
            correctness={"comparator": comparator},
        ),
    )


def is_size(value: object) -> bool:
    return type(value) is int and 0 < value <= MAX_INTEGER


def _argument(text: str) -> dict[str, Any]:
    if not (found := _ARGUMENT.fullmatch(text)):
        raise ValueError(f"{clip(text, 60)!r} is not an argument such as 'a: bf16[m, k]'")
    name, dtype, shape, layout = found.groups()
    if shape is None:
        return {"name": name, "scalar": {"dtype": dtype}}
    sizes = [int(size) if size.isdecimal() else size for size in shape.split(", ")]
    return {"name": name, "tensor": present(shape=sizes, dtype=dtype, layout=layout)}
