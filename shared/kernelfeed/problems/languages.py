"""What a solution is written in, and what a worker must have installed to run it.

Both go by what its code uses: most solutions that declare PyTorch import Triton.
"""

import ast
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

from kernelfeed.errors import InvalidError
from kernelfeed.problems import python_source
from kernelfeed.problems.solution import Solution
from kernelfeed.text import clip

Language = Literal[
    "pytorch",
    "triton",
    "helion",
    "tilelang",
    "cute_dsl",
    "cutile",
    "cudnn_frontend",
    "cpp",
    "cuda",
]


@dataclass(frozen=True)
class Package:
    title: str
    install: str
    # How a solution shows that it uses it: the module that it imports, or a header's pattern.
    module: str | None = None
    header: str | None = None


PACKAGES = {
    "helion": Package("Helion", "pip install helion", "helion"),
    "tilelang": Package("TileLang", "pip install tilelang", "tilelang"),
    "cute_dsl": Package("CuTe DSL", "pip install 'nvidia-cutlass-dsl[cu13]'", "cutlass"),
    "cutile": Package("cuTile", "pip install 'cuda-tile[tileiras]'", "cuda.tile"),
    "cudnn_frontend": Package(
        "cuDNN's front end", "pip install nvidia-cudnn-frontend nvidia-cudnn-cu13", "cudnn"
    ),
    "triton": Package("Triton", "pip install triton", "triton"),
    "tvm_ffi": Package("tvm-ffi", "pip install apache-tvm-ffi", "tvm_ffi"),
    "cutlass": Package("CUTLASS", "pip install --no-deps nvidia-cutlass", header="cutlass/|cute/"),
    "cudnn": Package("cuDNN", "pip install nvidia-cudnn-cu13", header="cudnn"),
    "cublas": Package("cuBLAS", "pip install nvidia-cublas", header="cublas"),
    "nvcc": Package("nvcc", "apt install cuda-toolkit-13-0"),
    "cxx": Package("a C++ compiler", "apt install g++"),
    "ninja": Package("ninja", "pip install ninja"),
}

# In order: a solution that uses two is named for the first, which builds on the later ones.
_KERNEL_LANGUAGES: tuple[Language, ...] = (
    "helion",
    "tilelang",
    "cute_dsl",
    "cutile",
    "cudnn_frontend",
    "triton",
)
_PYTHON = {"pytorch", "python", *_KERNEL_LANGUAGES}
_CPP = {"cpp", "cuda", "cuda_cpp", "cutlass", "cudnn", "cublas"}
_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*[<"]([^>"\n]+)', re.MULTILINE)
_CUDA_HEADER = re.compile(r"cu(da|blas|dnn|tlass|te/)")
_LOADERS = {"load", "load_inline"}


def is_cpp(solution: Solution) -> bool:
    """Raises `InvalidError` if what it declares could not be built at its source either."""
    declared = {name.lower() for name in solution.spec.languages}
    if unknown := sorted(declared - _PYTHON - _CPP):
        known = ", ".join(sorted(_PYTHON | _CPP))
        raise InvalidError(
            "UNKNOWN_LANGUAGE", f"The language {clip(unknown[0], 80)!r} is none of {known}."
        )
    if declared & _PYTHON and declared & _CPP:
        raise InvalidError("UNKNOWN_LANGUAGE", "A solution is in Python or in C++, never both.")
    return bool(declared & _CPP)


def language_of(solution: Solution) -> Language:
    if is_cpp(solution):
        return "cuda" if "nvcc" in needs_of(solution) else "cpp"
    declared = {name.lower() for name in solution.spec.languages}
    used = python_language({source.path: source.content for source in solution.sources})
    return "triton" if used == "pytorch" and "triton" in declared else used


def python_language(sources: Mapping[str, str]) -> Language:
    used = _imported(_trees(sources), optional=True)
    # Importing Triton is a habit, and without a kernel it changes nothing.
    if not any(re.search(r"\bjit\b", text) for text in sources.values()):
        used -= {"triton"}
    return next((name for name in _KERNEL_LANGUAGES if name in used), "pytorch")


def needs_of(solution: Solution) -> frozenset[str]:
    """Keys of `PACKAGES`."""
    texts = [source.content for source in solution.sources]
    if is_cpp(solution):
        options = solution.spec.compile_options
        linked = [flag.removeprefix("-l") for flag in (options.ld_flags if options else ())]
        headers = [header for text in texts for header in _INCLUDE.findall(text)]
        on_gpu = any(source.path.endswith(".cu") for source in solution.sources)
        on_gpu |= any(map(_CUDA_HEADER.search, headers))
        on_gpu |= {name.lower() for name in solution.spec.languages} != {"cpp"}
        binding = {"tvm_ffi"} if solution.spec.binding == "tvm-ffi" else set()
        compilers = {"cxx", "nvcc"} if on_gpu else {"cxx"}
        return frozenset(compilers | binding | _included([*headers, *linked]))
    trees = _trees({source.path: source.content for source in solution.sources})
    own = {re.split(r"[/.]", source.path)[0] for source in solution.sources}
    needs = {n for n in _imported(trees, optional=False) if PACKAGES[n].module not in own}
    if any(map(_builds_an_extension, trees)):
        needs |= {"cxx", "ninja"} | _included(h for text in texts for h in _INCLUDE.findall(text))
        if any("__global__" in text for text in texts) or any(map(_passes_cuda, trees)):
            needs.add("nvcc")
    return frozenset(needs)


def lacking(needs: Iterable[str]) -> str:
    """A sentence for a worker that has none of these."""
    packages = [package for name, package in PACKAGES.items() if name in needs]
    titles = " and ".join(package.title for package in packages)
    commands = " && ".join(package.install for package in packages)
    return f"It needs {titles}, which this machine lacks. Run `{commands}`."


def _trees(sources: Mapping[str, str]) -> list[ast.Module]:
    texts = (text for path, text in sources.items() if path.endswith(".py"))
    return list(map(python_source.parse_or_empty, texts))


def _imported(trees: list[ast.Module], *, optional: bool) -> set[str]:
    modules = {f"{m}." for tree in trees for m in python_source.imports(tree, optional=optional)}
    return {
        name
        for name, package in PACKAGES.items()
        if package.module and any(module.startswith(f"{package.module}.") for module in modules)
    }


def _included(headers: Iterable[str]) -> set[str]:
    found = set(headers)
    return {
        name
        for name, package in PACKAGES.items()
        if package.header and any(re.match(package.header, header) for header in found)
    }


def _loader_calls(tree: ast.Module) -> list[ast.Call]:
    calls = (node for node in ast.walk(tree) if isinstance(node, ast.Call))
    return [c for c in calls if getattr(c.func, "id", getattr(c.func, "attr", "")) in _LOADERS]


def _builds_an_extension(tree: ast.Module) -> bool:
    named = any("cpp_extension" in module for module in python_source.imports(tree))
    named |= any(getattr(node, "attr", "") == "cpp_extension" for node in ast.walk(tree))
    return named and bool(_loader_calls(tree))


def _passes_cuda(tree: ast.Module) -> bool:
    keywords = (keyword for call in _loader_calls(tree) for keyword in call.keywords)
    return any(
        keyword.arg in ("cuda_sources", "with_cuda") and getattr(keyword.value, "value", True)
        for keyword in keywords
    )
