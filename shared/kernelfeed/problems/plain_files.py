"""A solution that is only code, with no solution.json to say how it is built and called."""

import ast
import re
from collections.abc import Mapping

from kernelfeed.problems import python_source
from kernelfeed.problems.definition import Json
from kernelfeed.problems.languages import python_language

CODE_SUFFIXES = (".py", ".cu", ".cpp", ".cc", ".cxx")
UNKNOWN_AUTHOR = "unknown"


def solution(
    name: str,
    definition: str,
    sources: Mapping[str, str],
    function: str,
    *,
    author: str = UNKNOWN_AUTHOR,
    inputs: int | None = None,
) -> Json:
    """The first source is the entry file. `inputs` is how many a definition declares."""
    entry, text = next(iter(sources.items()))
    spec: Json = {"entry_point": f"{entry}::{function}"}
    if not entry.endswith(".py"):
        on_gpu = any(path.endswith(".cu") for path in sources)
        spec["languages"] = ["cuda_cpp" if on_gpu else "cpp"]
        spec["binding"] = "tvm-ffi" if "TVM_FFI_DLL_EXPORT" in text else "torch"
        bound = re.search(rf'\b{function}"?\s*,\s*&?\s*([\w:]+)\s*[,)]', text)
        target = bound[1].rpartition(":")[2] if bound else function
        takes_outputs = bool(re.search(rf"\bvoid\s+{target}\s*\(", text))
    else:
        spec["languages"] = [python_language(sources)]
        takes_outputs = inputs is not None and _required_arguments(text, function) > inputs
    return {
        "name": name,
        "definition": definition,
        "author": author,
        "spec": spec | {"destination_passing_style": takes_outputs},
        "sources": [{"path": path, "content": content} for path, content in sources.items()],
    }


def _required_arguments(text: str, function: str) -> int:
    found = 0
    for node in python_source.parse_or_empty(text).body:
        if isinstance(node, ast.FunctionDef) and node.name == function:
            found = len(node.args.posonlyargs) + len(node.args.args) - len(node.args.defaults)
    return found


def defined_names(path: str, text: str) -> set[str]:
    """Found by pattern, so that a file with a syntax error is still seen to be a solution."""
    if path.endswith(".py"):
        return set(re.findall(r"^(?:def +|class +|(?=\w+ *=))(\w+)", text, re.MULTILINE))
    return set(re.findall(r'(?:\.def\(\s*"|TVM_FFI_DLL_EXPORT_TYPED_FUNC\(\s*)(\w+)', text))


def named_files(path: str, text: str) -> list[str]:
    """The files beside this one that it would import or include, if they were there."""
    if not path.endswith(".py"):
        return re.findall(r'^[ \t]*#[ \t]*include[ \t]*"([^"\n]+)"', text, re.MULTILINE)
    found = []
    for module in sorted(python_source.imports(python_source.parse_or_empty(text))):
        parts = module.split(".")
        for prefix in ("/".join(parts[:count]) for count in range(1, len(parts) + 1)):
            found += [f"{prefix}.py", f"{prefix}/__init__.py"]
    return found
