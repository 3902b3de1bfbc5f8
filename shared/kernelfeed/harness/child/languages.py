"""What each language needs done before a solution is loaded: mostly, to get by without a GPU."""

import functools
import importlib
import inspect
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from kernelfeed.harness.child import blame, build, toolchain
from kernelfeed.harness.child.wire import KernelError


def prepare(uses: list[str], architecture: str, *, on_cpu: bool) -> None:
    """`uses` names the solution's language and its packages."""
    if uses != ["pytorch"]:
        toolchain.set_environment(architecture)
    if "ninja" in uses:
        _wrap("torch.utils.cpp_extension", "_jit_compile", _extension(architecture, on_cpu=on_cpu))
    if "tilelang" in uses:
        # It loads its libraries from where it made them, and only `build` may hold any.
        tempfile.tempdir = os.environ["TMPDIR"] = tempfile.mkdtemp(dir=Path.cwd() / "build")
    if not on_cpu:
        return
    if "helion" in uses:
        # It refuses to be interpreted while Triton is.
        os.environ.update(HELION_INTERPRET="1", TRITON_INTERPRET="0")
    if "triton" in uses:
        _wrap("triton", "autotune", _first_config)
    if "cute_dsl" in uses:
        os.environ["CUTE_DSL_ARCH"] = f"sm_{toolchain.variant(architecture)}"
        _wrap("cutlass.cute", "compile", functools.partial(_compile_cute, architecture))


def _wrap(module: str, name: str, wrapper: Callable[..., Any]) -> None:
    owner = importlib.import_module(module)
    setattr(owner, name, functools.partial(wrapper, getattr(owner, name)))


def _first_config(autotune: Callable[..., Any], configs: Any, *rest: Any, **named: Any) -> Any:
    """The interpreter has nothing to time them with."""
    return autotune(list(configs)[:1], *rest, **named)


def _compile_cute(architecture: str, compile_: Callable[..., Any], *rest: Any, **named: Any) -> Any:
    compile_(*rest, **named)
    reason = f"Its first kernel compiles for {architecture}, but running it needs a GPU."
    raise KernelError("incomplete_evidence", reason)


def _extension(architecture: str, *, on_cpu: bool) -> Callable[..., Any]:
    """In place of the step that both `load` and `load_inline` end in."""

    def compile_(original: Callable[..., Any], *rest: Any, **named: Any) -> Any:
        call = inspect.signature(original).bind(*rest, **named)
        given = call.arguments
        sources = [Path(source) for source in given["sources"]]
        cflags, cuda_cflags = (given[f"extra_{name}"] or [] for name in ("cflags", "cuda_cflags"))
        if on_cpu and (given["with_cuda"] or any(file.suffix == ".cu" for file in sources)):
            includes = [Path(folder) for folder in given["extra_include_paths"] or ()]
            ld_flags = given["extra_ldflags"] or []
            made = build.Extension(given["name"], sources, cflags, cuda_cflags, ld_flags, includes)
            build.build(made, Path(given["build_directory"]), architecture, runs=False)
            reason = f"It compiles for {architecture} and links, but running it needs a GPU."
            raise KernelError("incomplete_evidence", reason)
        # Or the compiler's error would be in the log alone, and not in the exception.
        given["verbose"] = False
        try:
            return original(*call.args, **call.kwargs)
        except RuntimeError as error:
            newer = list(map(build.in_new_standard, (cflags, cuda_cflags)))
            said = str(error).partition("Error building extension")[2]
            if newer == [cflags, cuda_cflags] or not blame.is_in_torchs_headers(said):
                raise
        given["extra_cflags"], given["extra_cuda_cflags"] = newer
        return original(*call.args, **call.kwargs)

    return compile_
