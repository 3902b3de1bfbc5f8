"""A workload as the sandboxed processes need it: every shape worked out, as plain JSON."""

from kernelfeed.harness.child.wire import Message
from kernelfeed.problems.bundle import Bundle
from kernelfeed.problems.definition import InputSpec, TensorSpec, Workload


def case_plan(bundle: Bundle, workload: Workload) -> Message:
    definition = bundle.definition
    axes = definition.resolve_axes(workload)

    def argument(name: str, tensor: TensorSpec) -> Message:
        shape = None if tensor.shape is None else tensor.concrete_shape(axes)
        return {"name": name, "shape": shape, "dtype": tensor.dtype}

    return {
        "axes": axes,
        "op_type": definition.op_type,
        "inputs": [
            argument(name, tensor)
            | workload.inputs.get(name, InputSpec()).model_dump(include={"type", "value"})
            | {"description": tensor.description or ""}
            for name, tensor in definition.inputs.items()
        ],
        "outputs": [argument(name, tensor) for name, tensor in definition.outputs.items()],
        "poison": not bundle.problem_format.zeroes_outputs,
    }
