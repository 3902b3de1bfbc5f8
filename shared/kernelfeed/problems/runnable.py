"""Whether the harness could run a bundle, as far as can be told without running any of it."""

import ast
import math
import warnings
from collections.abc import Mapping
from typing import Literal

from kernelfeed.errors import InvalidError
from kernelfeed.problems.bundle import Bundle
from kernelfeed.problems.definition import Definition, InputSpec, TensorSpec, Workload
from kernelfeed.problems.solution import Solution
from kernelfeed.text import clip

Language = Literal["pytorch", "triton", "cuda"]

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
_LANGUAGES: dict[str, Language] = {
    "pytorch": "pytorch",
    "python": "pytorch",
    "triton": "triton",
    "cuda_cpp": "cuda",
    "cuda": "cuda",
}
_BINDINGS = (None, "torch", "tvm-ffi")


def check_runnable(bundle: Bundle) -> None:
    """Raises `InvalidError`, naming the first fault."""
    definition, solution = bundle.definition, bundle.solution
    _at_most(len(bundle.workloads), MAX_WORKLOADS, "workloads")
    _at_most(len(solution.sources), MAX_SOURCES, "source files")
    _at_most(len(definition.inputs) + len(definition.outputs), MAX_ARGUMENTS, "inputs and outputs")
    language = language_of(solution)
    _check_paths(solution)
    _check_entry_point(solution, language)
    _check_reference(definition)
    _check_signature(definition)
    for number, workload in enumerate(bundle.workloads, 1):
        try:
            _check_workload(definition, workload)
        except InvalidError as error:
            raise InvalidError(error.code, f"Workload {number}: {error}") from None


def language_of(solution: Solution) -> Language:
    for name in solution.spec.languages:
        if name.lower() not in _LANGUAGES:
            raise InvalidError(
                "UNKNOWN_LANGUAGE",
                f"The language {_quoted(name)} cannot be run. Use pytorch, triton or cuda_cpp.",
            )
    languages = {_LANGUAGES[name.lower()] for name in solution.spec.languages}
    if "cuda" in languages and len(languages) > 1:
        raise InvalidError("UNKNOWN_LANGUAGE", "A solution is in Python or in C++, never both.")
    return "triton" if "triton" in languages else languages.pop()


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


def _check_paths(solution: Solution) -> None:
    files: set[tuple[str, ...]] = set()
    for path in (source.path for source in solution.sources):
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


def _check_entry_point(solution: Solution, language: Language) -> None:
    spec = solution.spec
    path, _, function = spec.entry_point.partition("::")
    fault = None
    if path.startswith("/") or ".." in _parts(path):
        raise InvalidError("BAD_PATH", f"The entry point {_quoted(path)} leaves its folder.")
    if not function.isidentifier():
        fault = "is not of the form file::function"
    elif _parts(path) not in {_parts(source.path) for source in solution.sources}:
        fault = "names a file that is not among the sources"
    elif (language == "cuda") == path.endswith(".py"):
        fault = f"is not a {'C++' if language == 'cuda' else 'Python'} file"
    if fault:
        raise InvalidError(
            "BAD_ENTRY_POINT", f"The entry point {_quoted(spec.entry_point)} {fault}."
        )
    if language == "cuda" and spec.binding not in _BINDINGS:
        raise InvalidError(
            "UNKNOWN_LANGUAGE",
            f"The binding {_quoted(spec.binding or '')} cannot be built. Use torch or tvm-ffi.",
        )


def _check_reference(definition: Definition) -> None:
    source = definition.reference or ""
    if not source.strip():
        raise InvalidError("NO_REFERENCE", "The definition has no reference to check against.")
    _at_most(len(source), MAX_REFERENCE_CHARACTERS, "characters of reference")
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source.removeprefix("\ufeff"))
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        cause = clip(str(error)) or "it is nested too deeply"
        raise InvalidError("BAD_REFERENCE", f"The reference is not Python: {cause}.") from None
    defined = {node.name for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)}
    defined |= {
        node.id
        for node in ast.walk(tree)
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
    }
    for name in ("run", definition.custom_inputs_entrypoint):
        if name and name not in defined:
            raise InvalidError("NO_REFERENCE", f"The reference has no function {_quoted(name)}.")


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


def _check_workload(definition: Definition, workload: Workload) -> None:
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
    for name, given in workload.inputs.items():
        if fault := _input_fault(definition, name, given):
            raise InvalidError("BAD_INPUT", f"the input {_quoted(name)} {fault}.")


def _input_fault(definition: Definition, name: str, given: InputSpec) -> str | None:
    if name not in definition.inputs:
        return "is not in the definition"
    if given.type == "scalar" and given.value is None:
        return "is a scalar without a value"
    if given.type == "custom" and not definition.custom_inputs_entrypoint:
        return "is custom, but the definition has no custom_inputs_entrypoint"
    if given.type == "safetensors":
        return "is a safetensors file, which a bundle cannot carry. Make it random or custom"
    return None
