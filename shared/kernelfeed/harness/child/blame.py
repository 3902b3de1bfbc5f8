"""Whether a failure is the code's, or comes from this machine being unlike its author's.

The second is never an error. It is not a pass either, so a kernel gains nothing by faking one.
"""

import difflib
import linecache
import re
import traceback
from pathlib import Path
from types import ModuleType

import torch

from kernelfeed.harness.child.wire import KernelError

_ERROR_LINE = re.compile(r"^.*(?:error|fatal|cannot find -l|undefined reference).*$", re.I | re.M)
_MISSING_FILE = re.compile(r"fatal error: (\S+): No such file|cannot find -l(\w+)")
# NVIDIA's libraries by how their headers and files start, and the packages that have them.
_LIBRARIES = {
    "cublas": "nvidia-cublas",
    "cusparse": "nvidia-cusparse",
    "cusolver": "nvidia-cusolver",
    "curand": "nvidia-curand",
    "cufft": "nvidia-cufft",
    "nvrtc": "nvidia-cuda-nvrtc",
    "cudnn_frontend": "nvidia-cudnn-frontend",
    "cudnn": "nvidia-cudnn-cu13",
}
_THEIRS = r"(?:at|c10|torch|cub|thrust|cutlass|cute|cuda|nvcuda|tvm|cudnn_frontend)\b"
_OTHER_VERSION = re.compile(
    "|".join(
        (
            rf'(?:namespace|class) "{_THEIRS}[^"]*" has no member',
            rf"is not a member of .{_THEIRS}",
            rf"(?:class|struct) {_THEIRS}.* has no member named",
            r'identifier "(?:cu[A-Z]|cu(?:da|blas|dnn)[A-Z]|CU[A-Z]*_|__nv_)\w*" is undefined',
            rf"fatal error: (?:ATen/|THC/|{_THEIRS}/|cuda_)\S*: No such file",
            r"Unsupported gpu architecture|unsupported GNU version|requires PTX ISA",
            r"not supported on \.target|no kernel image is available",
            r"undefined symbol: _ZNK?(?:2at|3c10|5torch)",
        )
    )
)
_NAMES_A_GPU = re.compile(r"cuda|\bgpu|nvidia|active driver", re.IGNORECASE)
_INSTALLED = re.compile(r"/(?:site|dist)-packages/(\w+)")
_FRAMEWORKS = ("torch", "triton", "cutlass", "cuda", "cudnn", "tilelang", "helion", "tvm_ffi")


def first_error(said: str) -> str:
    return found[0].strip() if (found := _ERROR_LINE.search(said)) else "see the log."


def is_in_torchs_headers(said: str) -> bool:
    return first_error(said).startswith(str(Path(torch.__file__).parent))


def of_build(said: str) -> KernelError:
    """From what a compiler or a linker printed."""
    line = first_error(said)
    missing = _MISSING_FILE.search(line)
    name = (missing[1] or missing[2]) if missing else ""
    if package := next((p for start, p in _LIBRARIES.items() if name.startswith(start)), None):
        # torch's own CUDA headers include all three.
        packages = list(_LIBRARIES.values())[:3] if is_in_torchs_headers(said) else [package]
        return _ours(f"This machine lacks {name}. Run `pip install {' '.join(packages)}`.")
    # With a solution's own line above it, an error in a header is that of a template's user.
    is_theirs = is_in_torchs_headers(said) and not re.search("required from|instantiation", said)
    if is_theirs or _OTHER_VERSION.search(line):
        return _ours(f"It did not build with {_versions()}, and may with others: {line}")
    return KernelError("compile_error", f"It did not build: {line}")


def of_exception(error: BaseException, *, on_cpu: bool) -> KernelError | None:
    """None if it is the code's own fault."""
    said = f"{type(error).__name__}: {error}"
    if "Error building extension" in said:
        return of_build(said.partition("Error building extension")[2])
    if isinstance(error, ImportError) and (error.name or "").partition(".")[0] in _FRAMEWORKS:
        return _ours(f"It uses what this machine's version of {error.name} lacks: {said}")
    if isinstance(error, ModuleNotFoundError) and error.name and not _is_its_own(error.name):
        return _ours(f"It imports {error.name}, which this machine lacks. Install its package.")
    if package := _being_imported(error):
        return _ours(f"This machine's {package} cannot be imported. Try another version: {said}")
    if isinstance(error, AttributeError) and _is_from_another_version(error):
        return _ours(f"It uses what this machine's version lacks ({_versions()}): {said}")
    if _OTHER_VERSION.search(said):
        return _ours(f"It was written for another GPU, or other versions than ours: {said}")
    if on_cpu and _NAMES_A_GPU.search(f"{said} {_statement(error)}"):
        return _ours(f"It needs a GPU: on a CPU it raised {said.partition('. ')[0]}")
    # Triton and the other languages wrap what a kernel's body raised in an error of their own.
    is_wrapper = type(error).__module__.partition(".")[0] in _FRAMEWORKS
    return of_exception(error.__cause__, on_cpu=on_cpu) if is_wrapper and error.__cause__ else None


def _ours(reason: str) -> KernelError:
    return KernelError("incomplete_evidence", reason)


def _versions() -> str:
    return f"torch {torch.__version__} and this CUDA toolkit"


def _is_its_own(module: str) -> bool:
    return module.startswith("kernelfeed_solution")


def _being_imported(error: BaseException) -> str | None:
    """The installed package whose own top level raised it."""
    frames = (f for f in traceback.extract_tb(error.__traceback__) if f.name == "<module>")
    return next((found[1] for f in frames if (found := _INSTALLED.search(f.filename))), None)


def _is_from_another_version(error: AttributeError) -> bool:
    """A name that is nearly one of the module's is a slip of the pen."""
    owner = getattr(error.obj, "__name__", "") if isinstance(error.obj, ModuleType) else ""
    is_slip = difflib.get_close_matches(error.name or "", dir(error.obj), 1, 0.85)
    return owner.partition(".")[0] in _FRAMEWORKS and not is_slip


def _statement(error: BaseException) -> str:
    """What an assertion asserted, since its message seldom says."""
    frames = traceback.extract_tb(error.__traceback__)
    if not frames or not isinstance(error, AssertionError):
        return ""
    return linecache.getline(frames[-1].filename, frames[-1].lineno or 0)
