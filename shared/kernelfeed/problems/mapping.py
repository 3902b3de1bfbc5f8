"""From a definition and its workloads to operation and workload manifests, and back."""

import hashlib
import json
import math
from collections.abc import Sequence
from typing import Any

from kernelfeed.manifests import (
    OperationSpec,
    Sealed,
    WorkloadCase,
    WorkloadSuite,
    make,
    names,
    present,
)
from kernelfeed.manifests.digests import artifact_reference, canonical_json
from kernelfeed.manifests.operation import Argument, Axis, model_labels
from kernelfeed.problems.definition import (
    AxisSpec,
    Definition,
    InputSpec,
    TensorSpec,
    Tolerance,
    Workload,
)
from kernelfeed.text import clip

COMPARATOR = "sol_execbench_eval"
_SUITE_CORRECTNESS = "Correctness must pass on every case in the SOL evaluation stack."
_UNDECLARED = "undeclared"
_COLLECTION_TAGS = {"L1", "L2", "Quant", "FlashInfer-Bench"}


def nanoseconds(milliseconds: float) -> int:
    """A half rounds up, as in JavaScript. Python's `round` would give other digests."""
    exact = milliseconds * 1e6
    if not math.isfinite(exact):
        raise ValueError(f"{milliseconds} ms is out of range")
    whole = math.floor(exact)
    return whole + (exact - whole >= 0.5)


def operation_slug(definition: Definition) -> str:
    return slug_of(definition.name)


def slug_of(definition_name: str) -> str:
    return names.kebab(definition_name) or f"operation-{short_hash(definition_name)}"


def operation_manifest(definition: Definition) -> Sealed[OperationSpec]:
    metadata = present(
        name=operation_slug(definition),
        title=definition.name,
        description=clip(definition.description, 2000) if definition.description else None,
        labels=model_labels(definition.tags),
    )
    spec = present(
        family=_family(definition),
        axes={name.lower(): _axis(axis) for name, axis in definition.axes.items()},
        inputs=[_argument(name, tensor) for name, tensor in definition.inputs.items()],
        outputs=[_argument(name, tensor) for name, tensor in definition.outputs.items()],
        semantics={"mutation": "none", "determinism": "unspecified"},
        reference={"language": "python"} if definition.reference is not None else None,
    )
    if definition.problem_code:
        # Only running it would tell its tensors, so its text is what says which operation it is.
        text = canonical_json([definition.reference, definition.problem_code.files])
        spec |= {
            "inputs": [{"name": "data", "scalar": {"dtype": _UNDECLARED}}],
            "outputs": [{"name": "output", "scalar": {"dtype": _UNDECLARED}}],
            "reference": {"language": "python", "artifact": artifact_reference(text)},
        }
    return make(OperationSpec, metadata, spec)


def suite_manifest(
    definition: Definition, operation_digest: str, workloads: Sequence[Workload]
) -> Sealed[WorkloadSuite]:
    metadata = {
        "name": f"{operation_slug(definition)}-suite",
        "title": clip(f"SOL workload suite: {definition.name}"),
    }
    spec = {
        "operationSpecDigest": operation_digest,
        "cases": [{"externalId": case_id(case), "axes": _lowered(case.axes)} for case in workloads],
        "aggregation": {"metric": "latency", "statistic": "mean"},
        "correctness": {"comparator": COMPARATOR, "description": _SUITE_CORRECTNESS},
    }
    return make(WorkloadSuite, metadata, spec)


def case_manifest(
    definition: Definition, operation_digest: str, workload: Workload
) -> Sealed[WorkloadCase]:
    if definition.problem_code:
        return _case_of_code(definition, operation_digest, workload)
    axes = definition.resolve_axes(workload)
    tensors, scalars = {}, {}
    for name, tensor in definition.inputs.items():
        given, dtype = workload.inputs.get(name), names.dtype(tensor.dtype)
        if given and given.type == "scalar":
            if given.value is not None and not isinstance(given.value, bool):
                scalars[names.argument_name(name)] = {"dtype": dtype, "value": given.value}
        elif tensor.shape:
            generator = "safetensors" if given and given.type == "safetensors" else "random"
            tensors[names.argument_name(name)] = present(
                shape=tensor.concrete_shape(axes),
                dtype=dtype,
                data=present(generator=generator, **_stored_at(given)) if given else None,
            )
    tolerance = workload.tolerance or Tolerance()
    sizes = ", ".join(f"{name}={value}" for name, value in workload.axes.items())
    metadata = {
        "name": f"{operation_slug(definition)}-{names.kebab(case_id(workload))[:8]}",
        "title": clip(f"{definition.name} · {sizes}"),
    }
    spec = present(
        operationSpecDigest=operation_digest,
        axes=_lowered(workload.axes),
        tensors=tensors,
        scalars=scalars or None,
        correctness=present(
            comparator=COMPARATOR,
            maxAbsoluteError=tolerance.max_atol,
            maxRelativeError=tolerance.max_rtol,
        ),
    )
    return make(WorkloadCase, metadata, spec)


def _stored_at(given: InputSpec) -> dict[str, Any]:
    """Other values make another case: they decide how much work a paged attention does."""
    if not given.digest:
        return {}
    uri = f"kernelindex:artifact/{given.digest}#{given.tensor_key}"
    return {"artifact": {"uri": uri, "digest": given.digest}}


def _case_of_code(
    definition: Definition, operation_digest: str, workload: Workload
) -> Sealed[WorkloadCase]:
    """A manifest holds only numbers, so `case=dense` is `case_dense=1`, and a list is itemised."""
    numbers: dict[str, float] = {}
    for name, value in sorted(workload.parameters.items()):
        if isinstance(value, list):
            parts: dict[str, float] = {f"{name}_{i}": item for i, item in enumerate(value)}
        else:
            parts = {f"{name}_{value}": 1} if isinstance(value, str) else {name: value}
        for part, number in parts.items():
            token = names.argument_name(part)
            while token in numbers:
                token += "_"
            numbers[token] = number
    tolerance = workload.tolerance or Tolerance()
    metadata = {
        "name": f"{operation_slug(definition)}-{short_hash(workload.name)[:8]}",
        "title": clip(f"{definition.name} · {workload.name}"),
    }
    scalars = {n: {"dtype": "fp64", "value": v} for n, v in numbers.items() if type(v) is float}
    spec = present(
        operationSpecDigest=operation_digest,
        axes={name: int(value) for name, value in numbers.items() if name not in scalars},
        tensors={},
        scalars=scalars or None,
        correctness=present(
            comparator="problem_code",
            maxAbsoluteError=tolerance.max_atol,
            maxRelativeError=tolerance.max_rtol,
        ),
    )
    return make(WorkloadCase, metadata, spec)


def case_id(workload: Workload) -> str:
    if workload.uuid:
        return workload.uuid
    ordered = {name: workload.axes[name] for name in sorted(workload.axes, key=_dictionary_order)}
    return short_hash(json.dumps(ordered, separators=(",", ":"), ensure_ascii=False))


def input_dtypes(definition: Definition) -> list[str]:
    return sorted({names.dtype(tensor.dtype) for tensor in definition.inputs.values()})


def _dictionary_order(name: str) -> tuple[str, str]:
    """Case is ignored, `_` comes before digits, and lowercase wins a tie."""
    return name.lower().replace("_", " "), name.swapcase()


def short_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def _family(definition: Definition) -> str:
    topics = (t for t in definition.tags if t not in _COLLECTION_TAGS and t[:6] != "model:")
    return names.kebab(definition.op_type or next(topics, "")) or "uncategorized"


def _lowered(axes: dict[str, int]) -> dict[str, int]:
    return {name.lower(): value for name, value in axes.items()}


def _axis(axis: AxisSpec) -> dict[str, Any]:
    if axis.type == "const":
        return {"role": "constant", "type": "integer", "value": axis.value}
    if axis.type == "expr":
        return {"role": "derived", "type": "integer", "expression": (axis.expression or "").lower()}
    return {"role": "variable", "type": "integer"}


def _argument(name: str, tensor: TensorSpec) -> dict[str, Any]:
    name, dtype = names.argument_name(name), names.dtype(tensor.dtype)
    if not tensor.shape:
        return {"name": name, "scalar": {"dtype": dtype}}
    shape = [int(size) if str(size).isdecimal() else str(size).lower() for size in tensor.shape]
    return {"name": name, "tensor": {"shape": shape, "dtype": dtype}}


def definition_from(operation: OperationSpec) -> Definition:
    """It gives the same workload manifests as the original, but has no reference to run."""
    spec = operation.spec
    return Definition(
        name=operation.metadata.title or operation.metadata.name,
        op_type=spec.family,
        axes={name: _axis_spec(axis) for name, axis in spec.axes.items()},
        inputs={argument.name: _tensor_spec(argument) for argument in spec.inputs},
        outputs={argument.name: _tensor_spec(argument) for argument in spec.outputs},
    )


def in_manifest_spelling(workload: Workload) -> Workload:
    """Such a definition knows its inputs only by the names that manifests give them."""
    inputs = {names.argument_name(name): given for name, given in workload.inputs.items()}
    return workload.model_copy(update={"inputs": inputs})


def _axis_spec(axis: Axis) -> AxisSpec:
    if axis.role == "constant":
        return AxisSpec(type="const", value=axis.value)
    if axis.role == "derived":
        return AxisSpec(type="expr", expression=axis.expression)
    return AxisSpec(type="var")


def _tensor_spec(argument: Argument) -> TensorSpec:
    if argument.tensor:
        return TensorSpec(shape=list(argument.tensor.shape), dtype=argument.tensor.dtype)
    return TensorSpec(dtype=argument.scalar.dtype if argument.scalar else "")
