"""An operation manifest standing in for the definition that it was made from."""

from kernelfeed.manifests import OperationSpec, names
from kernelfeed.manifests.operation import Argument, Axis
from kernelfeed.problems.definition import AxisSpec, Definition, TensorSpec, Workload


def definition_from(operation: OperationSpec) -> Definition:
    """It gives the same workload manifests as the original, but has no reference to run."""
    spec = operation.spec
    return Definition(
        name=operation.metadata.title or operation.metadata.name,
        op_type=spec.family,
        axes={name: _axis(axis) for name, axis in spec.axes.items()},
        inputs={argument.name: _tensor(argument) for argument in spec.inputs},
        outputs={argument.name: _tensor(argument) for argument in spec.outputs},
    )


def in_manifest_spelling(workload: Workload) -> Workload:
    """Such a definition knows its inputs only by the names that manifests give them."""
    inputs = {names.argument_name(name): given for name, given in workload.inputs.items()}
    return workload.model_copy(update={"inputs": inputs})


def _axis(axis: Axis) -> AxisSpec:
    if axis.role == "constant":
        return AxisSpec(type="const", value=axis.value)
    if axis.role == "derived":
        return AxisSpec(type="expr", expression=axis.expression)
    return AxisSpec(type="var")


def _tensor(argument: Argument) -> TensorSpec:
    if argument.tensor:
        return TensorSpec(shape=list(argument.tensor.shape), dtype=argument.tensor.dtype)
    return TensorSpec(dtype=argument.scalar.dtype if argument.scalar else "")
