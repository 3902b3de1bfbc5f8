"""Whether the harness could run a bundle, as far as can be told without running any of it."""

import math
from collections.abc import Iterable, Mapping

from kernelfeed.errors import InvalidError, UsageError
from kernelfeed.manifests.digests import digest_bytes
from kernelfeed.problems import python_source
from kernelfeed.problems.bundle import Bundle
from kernelfeed.problems.definition import (
    Definition,
    InputSpec,
    ProblemCode,
    TensorSpec,
    Tolerance,
    Workload,
)
from kernelfeed.problems.formats import kernelbench
from kernelfeed.problems.languages import is_cpp
from kernelfeed.problems.solution import Solution
from kernelfeed.problems.stored_inputs import tensor_bytes
from kernelfeed.text import clip

Axes = dict[str, int]

MAX_WORKLOADS = 256
MAX_ARGUMENTS = 256
MAX_DIMENSIONS = 16
MAX_SOURCES = 256
MAX_PATH_BYTES = 240
MAX_REFERENCE_CHARACTERS = 256 << 10
MAX_CASE_BYTES = 64 << 30

ELEMENT_BYTES = {
    "float64": 8,
    "float32": 4,
    "float16": 2,
    "bfloat16": 2,
    "float8_e4m3fn": 1,
    "float8_e5m2": 1,
    "float4_e2m1": 1,
    "float4_e2m1fn_x2": 1,
    "int64": 8,
    "int32": 4,
    "int16": 2,
    "int8": 1,
    "uint8": 1,
    "bool": 1,
}
_BINDINGS = (None, "torch", "tvm-ffi")


def check_runnable(bundle: Bundle) -> None:
    """Raises `InvalidError`, naming the first fault."""
    definition, solution = bundle.definition, bundle.solution
    _at_most(len(bundle.workloads), MAX_WORKLOADS, "workloads")
    _at_most(len(solution.sources), MAX_SOURCES, "source files")
    _at_most(len(definition.inputs) + len(definition.outputs), MAX_ARGUMENTS, "inputs and outputs")
    in_cpp = is_cpp(solution)
    _check_paths(source.path for source in solution.sources)
    _check_entry_point(solution, in_cpp=in_cpp)
    if bundle.problem_format.is_code != (definition.problem_code is not None):
        has = "has" if definition.problem_code else "lacks"
        raise InvalidError(
            "INVALID_BUNDLE",
            f"The definition {has} `problem_code`, so its `format` cannot be {bundle.format}.",
        )
    if definition.problem_code:
        return _check_code(bundle, definition.problem_code)
    _check_reference(bundle)
    _check_signature(definition)
    if any(digest_bytes(content) != name for name, content in bundle.files.items()):
        raise InvalidError(
            "BAD_INPUT", "One of the `files` does not have the digest that names it."
        )
    for number, workload in enumerate(bundle.workloads, 1):
        try:
            _check_workload(bundle, workload)
        except InvalidError as error:
            raise InvalidError(error.code, f"Workload {number}: {error}") from None


def size_in_bytes(tensors: Mapping[str, TensorSpec], axes: dict[str, int]) -> int:
    return sum(math.prod(t.concrete_shape(axes)) * ELEMENT_BYTES[t.dtype] for t in tensors.values())


def _quoted(text: str) -> str:
    return repr(clip(text, 80))


def _at_most(count: int, limit: int, things: str) -> None:
    if count > limit:
        raise InvalidError(
            "BUNDLE_TOO_LARGE", f"{count:,} {things} are more than the {limit:,} allowed."
        )


def _parts(path: str) -> tuple[str, ...]:
    return tuple(part for part in path.split("/") if part not in ("", "."))


def _check_paths(paths: Iterable[str]) -> None:
    files: set[tuple[str, ...]] = set()
    for path in paths:
        parts, fault = _parts(path), None
        if path.startswith("/") or ".." in parts or "\\" in path:
            fault = "leaves the solution's folder. Use a relative path, with / and without .."
        elif not parts or not path.isprintable() or len(path.encode()) > MAX_PATH_BYTES:
            fault = f"is not a file name of 1 to {MAX_PATH_BYTES} printable bytes."
        elif any(parts[: len(other)] == other[: len(parts)] for other in files):
            fault = "clashes with another source's."
        if fault:
            raise InvalidError("BAD_PATH", f"The source path {_quoted(path)} {fault}")
        files.add(parts)


def _check_entry_point(solution: Solution, *, in_cpp: bool) -> None:
    spec = solution.build_spec
    path, _, function = spec.entry_point.partition("::")
    contents, fault = {_parts(source.path): source.content for source in solution.sources}, None
    if path.startswith("/") or ".." in _parts(path):
        raise InvalidError("BAD_PATH", f"The entry point {_quoted(path)} leaves its folder.")
    if not function.isidentifier():
        fault = "is not of the form file::function"
    elif _parts(path) not in contents:
        fault = "names a file that is not among the sources"
    elif in_cpp == path.endswith(".py"):
        fault = f"is not a {'C++' if in_cpp else 'Python'} file"
    elif not contents[_parts(path)]:
        fault = "names a file whose content is empty, and which was not beside the solution"
    if fault:
        raise InvalidError(
            "BAD_ENTRY_POINT", f"The entry point {_quoted(spec.entry_point)} {fault}."
        )
    if in_cpp and spec.binding not in _BINDINGS:
        raise InvalidError(
            "UNKNOWN_LANGUAGE",
            f"The binding {_quoted(spec.binding or '')} cannot be built. Use torch or tvm-ffi.",
        )


def _check_reference(bundle: Bundle) -> None:
    definition, problem_format = bundle.definition, bundle.problem_format
    source = definition.reference or ""
    if not source.strip():
        raise InvalidError("NO_REFERENCE", "The definition has no reference to check against.")
    _at_most(len(source), MAX_REFERENCE_CHARACTERS, "characters of reference")
    try:
        defined = python_source.defined_names(python_source.parse(source))
    except ValueError as error:
        raise InvalidError("BAD_REFERENCE", f"The reference is not Python: {error}.") from None
    wanted = filter(None, (*problem_format.reference_names, definition.custom_inputs_entrypoint))
    if missing := [_quoted(name) for name in wanted if name not in defined]:
        raise InvalidError(
            "NO_REFERENCE",
            f"The reference does not define {' or '.join(missing)}, which a {problem_format.title} "
            "problem needs.",
        )


def _check_code(bundle: Bundle, code: ProblemCode) -> None:
    _at_most(len(code.tests), MAX_WORKLOADS, "tests")
    _at_most(len(code.files), MAX_SOURCES, "files of the problem")
    _check_paths(("reference.py", *code.files))
    _check_reference(bundle)
    if bundle.problem_format is kernelbench.FORMAT:
        workload, *others = bundle.workloads
        if others:
            raise InvalidError("BAD_WORKLOAD", "A KernelBench bundle has one workload.")
        try:
            kernelbench.require_settable(bundle.definition.reference or "", workload.parameters)
        except UsageError as error:
            raise InvalidError("BAD_WORKLOAD", str(error)) from None
    for workload in bundle.workloads:
        _check_tolerance(workload.tolerance or Tolerance())
    if code.gpus > 1:
        raise InvalidError(
            "NEEDS_SEVERAL_GPUS", f"The problem needs {code.gpus} GPUs, and a kernel is run on one."
        )
    if is_cpp(bundle.solution) or bundle.solution.spec.destination_passing_style:
        raise InvalidError(
            "BAD_ENTRY_POINT",
            f"A {bundle.problem_format.title} solution is Python that returns its outputs. It can "
            "build C++ with load_inline.",
        )


def _check_signature(definition: Definition) -> None:
    if not definition.outputs:
        raise InvalidError(
            "NO_OUTPUTS", "The definition has no outputs, so nothing can be checked."
        )
    for name, tensor in (*definition.inputs.items(), *definition.outputs.items()):
        _at_most(len(tensor.shape or ()), MAX_DIMENSIONS, f"dimensions of {_quoted(name)}")
        if tensor.dtype not in ELEMENT_BYTES:
            raise InvalidError(
                "UNKNOWN_DTYPE",
                f"{_quoted(name)} has the dtype {_quoted(tensor.dtype)}, which is not one of "
                f"{', '.join(ELEMENT_BYTES)}.",
            )


def _check_workload(bundle: Bundle, workload: Workload) -> None:
    definition = bundle.definition
    tensors = (*definition.inputs.values(), *definition.outputs.values())
    try:
        axes = definition.resolve_axes(workload)
        sizes = [size for tensor in tensors for size in tensor.concrete_shape(axes)]
    except ValueError as error:
        raise InvalidError("BAD_WORKLOAD", f"{clip(str(error))}.") from None
    if min(sizes, default=0) < 0:
        raise InvalidError("BAD_WORKLOAD", "a tensor has a negative size.")
    for name, axis in definition.axes.items():
        if axis.type == "const" and axes.get(name, axis.value) != axis.value:
            raise InvalidError("BAD_WORKLOAD", f"the axis {_quoted(name)} is always {axis.value}.")
    total = size_in_bytes(definition.inputs, axes) + size_in_bytes(definition.outputs, axes)
    if max([total, *sizes]) > MAX_CASE_BYTES:
        raise InvalidError(
            "BUNDLE_TOO_LARGE",
            f"its tensors take more than the {MAX_CASE_BYTES >> 30} GiB allowed.",
        )
    _check_tolerance(workload.tolerance or Tolerance())
    # An input that the definition lacks is passed over, as its source does.
    for name, tensor in definition.inputs.items():
        if fault := _input_fault(bundle, tensor, workload.inputs.get(name, InputSpec()), axes):
            raise InvalidError("BAD_INPUT", f"the input {_quoted(name)} {fault}.")


def _check_tolerance(tolerance: Tolerance) -> None:
    """A key that was dropped in silence would leave a looser check than its author meant."""
    # Many of SOL-ExecBench's own problems have this one, and its harness ignores it.
    unknown = [key for key in tolerance.model_extra or () if key != "required_match_ratio"]
    if unknown:
        raise InvalidError(
            "BAD_TOLERANCE",
            f"its tolerance has the unknown {'key' if len(unknown) == 1 else 'keys'} "
            f"{clip(', '.join(map(_quoted, unknown)))}. Use {', '.join(Tolerance.model_fields)}.",
        )


def _input_fault(bundle: Bundle, tensor: TensorSpec, given: InputSpec, axes: Axes) -> str | None:
    if given.type == "scalar" and given.value is None:
        return "is a scalar without a value"
    if given.type == "custom" and not bundle.definition.custom_inputs_entrypoint:
        return "is custom, but the definition has no custom_inputs_entrypoint"
    if given.type != "safetensors":
        return None
    path = repr(clip(given.path or "", 300))
    if given.digest not in bundle.files:
        return (
            f"is stored in {path}, which did not come with the bundle. Put that file in the "
            "problem's folder, and name the folder as the bundle"
        )
    try:
        file = bundle.files[given.digest]
        tensor_bytes(file, given.tensor_key or "", tensor.concrete_shape(axes), tensor.dtype)
    except ValueError as error:
        return f"is stored in {path}, which {error}"
    return None
