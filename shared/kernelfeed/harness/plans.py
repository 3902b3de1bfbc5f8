"""What the sandboxes are told of a bundle."""

from kernelfeed.harness.child.wire import Message
from kernelfeed.problems.bundle import Bundle
from kernelfeed.problems.definition import InputSpec, TensorSpec, Workload
from kernelfeed.problems.runnable import size_in_bytes
from kernelfeed.problems.stored_inputs import tensor_bytes


def adapter_of(bundle: Bundle) -> str:
    definition = bundle.definition
    probs, outputs = definition.inputs.get("probs"), list(definition.outputs.values())
    draws_tokens = probs and probs.shape and len(outputs) == 1 and "int" in outputs[0].dtype
    is_sampling = definition.op_type == "sampling" and draws_tokens and not definition.problem_code
    return "sampling" if is_sampling else bundle.problem_format.adapter


def problem_plan(bundle: Bundle, *, for_kernel: bool) -> Message:
    """A kernel gets the problem's files only where its source lets it import them."""
    definition, code = bundle.definition, bundle.definition.problem_code
    files = {**(code.files if code else {}), "reference.py": definition.reference or ""}
    return {
        "adapter": adapter_of(bundle),
        "files": {} if for_kernel and not code else files,
        "custom_inputs": definition.custom_inputs_entrypoint,
        "parameters": bundle.workloads[0].parameters,
    }


def case_plan(bundle: Bundle, workload: Workload, *, has_last_case: bool = True) -> Message:
    """A problem that is code has no inputs and outputs here. Its reference's first call tells."""
    definition, code = bundle.definition, bundle.definition.problem_code
    inputs, outputs = ({}, {}) if code else (definition.inputs, definition.outputs)
    axes = workload.axes if code else definition.resolve_axes(workload)
    conditions = bundle.problem_format.conditions(definition)
    is_last = has_last_case and workload == bundle.workloads[-1]

    def argument(name: str, tensor: TensorSpec) -> Message:
        shape = None if tensor.shape is None else tensor.concrete_shape(axes)
        return {"name": name, "shape": shape, "dtype": tensor.dtype}

    return {
        "axes": axes,
        "parameters": workload.parameters,
        "tests": code.tests if code else [],
        # A board that ranks by its last benchmark never runs the others.
        "is_in_the_rule": conditions.suite != "last" or is_last,
        "op_type": definition.op_type,
        "inputs": [
            argument(name, tensor)
            | workload.inputs.get(name, InputSpec()).model_dump(include={"type", "value"})
            | {"description": tensor.description or ""}
            for name, tensor in inputs.items()
        ],
        "outputs": [argument(name, tensor) for name, tensor in outputs.items()],
        "input_bytes": size_in_bytes(inputs, axes),
        "output_bytes": size_in_bytes(outputs, axes),
        "poison": not bundle.problem_format.zeroes_outputs,
        "passes_destinations": bundle.solution.build_spec.destination_passing_style,
        "flushes": conditions.flushes,
        "waits": conditions.waits,
    }


def stored_inputs(bundle: Bundle, workload: Workload) -> list[tuple[Message, memoryview]]:
    """Each one's name, dtype and shape, and its values."""
    definition, found = bundle.definition, []
    for name, tensor in () if definition.problem_code else definition.inputs.items():
        given = workload.inputs.get(name)
        if given and given.type == "safetensors":
            shape = tensor.concrete_shape(definition.resolve_axes(workload))
            file = bundle.files[given.digest or ""]
            values = tensor_bytes(file, given.tensor_key or "", shape, tensor.dtype)
            found.append(({"name": name, "dtype": tensor.dtype, "shape": shape}, values))
    return found
